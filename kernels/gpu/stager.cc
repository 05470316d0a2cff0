#include "kernels/gpu/stager.h"

#include <algorithm>

#include "kernels/gpu/evaluator.h"

namespace tuneyard::gpu {

Stager::Stager(Block& block, const StagePlan& plan, const std::vector<Window>& windows)
    : block_(block), plan_(plan), windows_(windows) {
  const int axes = count_of(windows);
  for (const StagedTile& tile : plan.staged) {
    const int id = block.layouts.rbegin()->first + 1;
    nest::BufferLayout& layout = block.layouts[id];
    layout.buffer = block.take_shared(tile.type, plan.copies * tile.bytes());
    std::vector<ExprPtr> subscripts;
    for (int axis = 0; axis < axes; ++axis) {
      if (tile.stride_along(axis) == 0) continue;
      subscripts.push_back(make_index(axes + axis));
      layout.strides.push_back(tile.stride_along(axis));
    }
    reads_.push_back(make_read(id, tile.type, std::move(subscripts)));
  }
  read_from(0);
}

ExprPtr Stager::redirect(const ExprPtr& expr) const {
  for (size_t i = 0; i < reads_.size(); ++i) {
    if (same(expr, plan_.staged[i].operand)) return reads_[i];
  }
  std::vector<ExprPtr> args = expr->args;
  for (ExprPtr& arg : args) arg = redirect(arg);
  return with_args(expr, std::move(args));
}

void Stager::read_from(const Affine& copy) {
  for (size_t i = 0; i < reads_.size(); ++i) {
    const StagedTile& tile = plan_.staged[i];
    Affine& offset = block_.layouts.at(reads_[i]->id).offset = copy * tile.elements;
    for (const StagedTile::Dimension& each : tile.dimensions) offset += -each.lowest * each.stride;
  }
}

// Places that no element needs are filled from one that exists, which saves a branch.
Affine Stager::source_index(const StagedTile& tile, int dimension,
                            const std::vector<Affine>& corner, const Affine& position) {
  const StagedTile::Dimension& along = tile.dimensions[dimension];
  const auto into_tensor = [&](const Affine& index) {
    const int64_t extent = block_.layouts.at(tile.element->id).shape[dimension];
    return block_.indexer.clamp(index, block_.indexer.extent_in_call(extent));
  };
  if (const int axis = along.axis(); axis != kNoAxis) {
    const Affine index = windows_[axis].origin +
                         block_.indexer.clamp(corner[axis] + position, windows_[axis].length);
    // A guarded box may be within its tensor at the widest sizes, and run past it at others.
    const bool may_overrun =
        tile.element != tile.operand && tile.operand->guarded &&
        block_.builder.varies(block_.layouts.at(tile.element->id).shape[dimension]);
    return may_overrun ? into_tensor(index) : index;
  }
  Affine index = position + along.form.constant + along.lowest;
  for (const auto& [axis, factor] : along.form.terms)
    index += (windows_[axis].origin + corner[axis]) * factor;
  return into_tensor(index);
}

std::vector<Memory::Element> Stager::fetch(const StagedTile& tile,
                                           const std::vector<Affine>& corner) {
  const int rank = count_of(tile.dimensions);
  Shape runs(rank, 1);
  if (!tile.order.empty()) runs[tile.order.back()] = tile.run;
  Evaluator evaluator(block_, runs, tile.run);
  const Shape counts = tile.runs();
  std::vector<Memory::Element> elements;
  for (int64_t first = 0; first < product(counts); first += block_.threads) {
    const std::vector<Affine> digits = block_.indexer.digits(block_.thread + first, counts);
    std::vector<Affine> position(rank);
    for (size_t i = 0; i < digits.size(); ++i)
      position[tile.order[i]] = digits[i] * runs[tile.order[i]];
    for (int64_t step = 0; step < tile.run; ++step) {
      if (step > 0) position[tile.order.back()] += 1;
      Memory::Element& element = elements.emplace_back();
      Location location;
      for (int i = 0; i < rank; ++i) {
        location.indices.push_back(source_index(tile, i, corner, position[i]));
        element.address += position[i] * tile.dimensions[i].stride;
      }
      element.value = evaluator.evaluate_for(tile.type, tile.element, location);
      block_.indexer.require_below(block_.thread + first, product(counts), element.stored);
      // A matrix instruction cannot leave out the terms beyond the end.
      if (const int depth = plan_.matrix ? plan_.matrix->depth : kNoAxis; depth != kNoAxis) {
        block_.indexer.require_below(corner[depth] + position[depth], windows_[depth].length,
                                     element.nonzero);
      }
    }
  }
  return elements;
}

Stager::Prefetched Stager::fetch(const std::vector<Affine>& corner) {
  Prefetched prefetched;
  for (int i = 0; i < count_of(plan_.staged); ++i) {
    const StagedTile& tile = plan_.staged[i];
    prefetched.push_back(block_.memory.coalesce(layout(i).buffer, fetch(tile, corner), tile.run));
    for (Memory::PendingStore& each : prefetched.back()) each.address = place_of(i, each.address);
  }
  return prefetched;
}

Affine Stager::place_of(int tile, const Affine& address) const {
  constexpr int64_t kPiece = kVectorBytes / 2;
  const int64_t pieces = plan_.staged[tile].swizzled;
  if (pieces == 0) return address;
  // The pattern repeats, so that most constants stay outside it.
  const int64_t period = 8 * pieces;
  const auto [piece, within] = block_.indexer.divide(address, kPiece);
  const auto [repeats, rest] = block_.indexer.divide(piece, period);
  const nest::Register moved = block_.builder.define({.code = nest::Code::Swizzle,
                                                      .type = {block_.builder.index_type()},
                                                      .number = pieces,
                                                      .address = rest});
  return (repeats * period + Affine::variable(moved)) * kPiece + within;
}

void Stager::start_copy(const std::vector<Affine>& corner, const Affine& copy) {
  const Prefetched prefetched = fetch(corner);
  for (int i = 0; i < count_of(prefetched); ++i)
    block_.memory.store_async(layout(i).buffer, prefetched[i], copy * plan_.staged[i].elements);
}

Stager::Prefetched Stager::fetch_to_keep(const std::vector<Affine>& corner) {
  Prefetched prefetched = fetch(corner);
  for (std::vector<Memory::PendingStore>& stores : prefetched) {
    for (Memory::PendingStore& pending : stores)
      pending.value = block_.builder.variable(pending.value);
  }
  return prefetched;
}

void Stager::refetch(const Prefetched& kept, const std::vector<Affine>& corner) {
  const Prefetched prefetched = fetch(corner);
  for (size_t i = 0; i < prefetched.size(); ++i) {
    invariant(std::ranges::equal(prefetched[i], kept[i], {}, &Memory::PendingStore::count,
                                 &Memory::PendingStore::count),
              "two chunks come in different stores");
    for (size_t j = 0; j < prefetched[i].size(); ++j)
      block_.builder.assign(kept[i][j].value, prefetched[i][j].value);
  }
}

void Stager::deliver(const Prefetched& prefetched, const Affine& copy) {
  for (int i = 0; i < count_of(prefetched); ++i)
    block_.memory.store(layout(i).buffer, prefetched[i], copy * plan_.staged[i].elements);
}

}  // namespace tuneyard::gpu
