#include "kernels/triton/rereads.h"

#include <algorithm>

namespace tuneyard::triton {
namespace {

/// Whether no two turns of `operation` read the same element, as far as their indices tell.
bool is_streamed(const tile::Operation& operation, const ExprPtr& read) {
  const std::vector<int> axes = operation.stage.long_axes();
  return !read->may_fault && std::ranges::all_of(axes, [&](int axis) { return read->uses(axis); });
}

}  // namespace

Rereads rereads_of(const tile::Launch& launch) {
  // By buffer, and then by pass. The loops of a sweep share its blocks out, so they are one pass.
  std::map<int, std::map<int, std::vector<const tile::Operation*>>> readers;
  int pass = 0;
  for (const tile::Statement& statement : launch.body) {
    ++pass;
    const bool is_sweep = launch.sweep && std::holds_alternative<tile::Loop>(statement.what);
    for (const tile::Operation* operation : operations_in(statement)) {
      for (const ExprPtr& read : operation->reads()) {
        if (!launch.locals.contains(read->id) && is_streamed(*operation, read))
          readers[read->id][is_sweep ? 0 : pass].push_back(operation);
      }
    }
  }
  Rereads found;
  for (const auto& [buffer, passes] : readers) {
    if (passes.size() < 2) continue;
    for (const auto& [number, operations] : passes) {
      for (const tile::Operation* each : operations)
        found[{each, buffer}] = number != passes.rbegin()->first;
    }
  }
  return found;
}

}  // namespace tuneyard::triton
