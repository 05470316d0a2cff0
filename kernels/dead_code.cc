#include "kernels/dead_code.h"

#include <ranges>

#include "support/overloaded.h"

namespace tuneyard::nest {
namespace {

// A definition comes before its uses, so one pass from the end is enough.
void sweep(Block& block, std::vector<bool>& used) {
  const auto use = [&](const Affine& value) {
    for (const auto& term : value.terms) used[term.first] = true;
  };
  const auto visit = Overloaded{[&](Define& define) {
                                  for (const Register arg : define.operation.args) used[arg] = true;
                                  use(define.operation.address);
                                },
                                [&](Assign& assign) { used[assign.value] = true; },
                                [&](Store& store) {
                                  used[store.value] = true;
                                  if (store.fewer != kNone) used[store.fewer] = true;
                                  use(store.address);
                                },
                                [&](Copy& copy) {
                                  if (copy.condition != kNone) used[copy.condition] = true;
                                  use(copy.address);
                                  use(copy.from);
                                },
                                [&](Prefetch& prefetch) { use(prefetch.address); },
                                [&](Loop& loop) {
                                  sweep(loop.body, used);
                                  use(loop.begin);
                                  use(loop.end);
                                },
                                [&](Branch& branch) {
                                  sweep(branch.otherwise, used);
                                  sweep(branch.taken, used);
                                  used[branch.condition] = true;
                                },
                                [](Barrier) {}};
  const auto is_dead = [&](const Statement& statement) {
    const auto* define = std::get_if<Define>(&statement.what);
    return define != nullptr && !used[define->result];
  };
  for (Statement& each : std::views::reverse(block)) {
    if (!is_dead(each)) std::visit(visit, each.what);
  }
  std::erase_if(block, is_dead);
}

}  // namespace

void remove_dead_code(Nest& nest) {
  std::vector<bool> used(nest.registers.size());
  for (Phase& phase : nest.phases) sweep(phase.body, used);
}

}  // namespace tuneyard::nest
