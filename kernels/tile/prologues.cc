#include <algorithm>

#include "ir/functions.h"
#include "kernels/tile/online.h"
#include "kernels/tile/passes.h"

namespace tuneyard::tile {
namespace {

/// The operation that fills a new local with `factor`, which becomes a read of that.
Operation copy_of(Program& program, Launch& launch, const Operation& user, ExprPtr& factor) {
  Operation copy;
  std::vector<ExprPtr> subscripts;
  std::vector<ExprPtr> renamed(user.dims.size(), make_int32(0));
  for (const int axis : user.stage.long_axes()) {
    if (!factor->uses(axis)) continue;
    renamed[axis] = make_index(copy.stage.rank++);
    subscripts.push_back(make_index(axis));
    copy.stage.extents.push_back(user.stage.extents[axis]);
    copy.dims.push_back(user.dims[axis]);
  }
  copy.stage.value = substitute(factor, renamed);
  copy.stage.buffer = program.add_buffer("factor", factor->type, copy.stage.extents);
  launch.locals[copy.stage.buffer] = {copy.dims};
  factor = make_read(copy.stage.buffer, factor->type, std::move(subscripts));
  return copy;
}

}  // namespace

void hoist_prologues(Program& program, Launch& launch) {
  Block prologues;
  for (Operation* operation : operations_in(std::get<Loop>(sweep_loop(launch)->what).body)) {
    Stage& stage = operation->stage;
    const auto swept = std::ranges::find(operation->dims, launch.sweep->dim);
    const auto axis = static_cast<int>(swept - operation->dims.begin());
    if (axis >= stage.rank || stage.reduction != Op::Add || stage.value->op != Op::Multiply ||
        product({stage.extents.begin() + stage.rank, stage.extents.end()}) > kWidestCarried)
      continue;
    std::vector<ExprPtr> factors = stage.value->args;
    for (ExprPtr& factor : factors) {
      // The product has to see that it may round.
      const bool rounds = is_call(*factor, "tf32");
      ExprPtr inner = rounds ? factor->args[0] : factor;
      if (inner->uses(axis) || inner->indices == 0) continue;
      const ExprPtr original = inner;
      prologues.push_back({copy_of(program, launch, *operation, inner)});
      const auto is_replaced = [&](const ExprPtr& operand) {
        return std::ranges::any_of(reads_in(original),
                                   [&](const ExprPtr& read) { return same(read, operand); });
      };
      std::ranges::replace_if(stage.operands, is_replaced, inner);
      factor = rounds ? with_args(factor, {inner}) : inner;
    }
    stage.value = with_args(stage.value, std::move(factors));
  }
  launch.body.insert(launch.body.begin(), prologues.begin(), prologues.end());
}

}  // namespace tuneyard::tile
