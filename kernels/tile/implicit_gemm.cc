#include <algorithm>

#include "ir/limits.h"
#include "kernels/tile/contraction.h"
#include "kernels/tile/passes.h"

namespace tuneyard::tile {
namespace {

/// The last of `axes` comes to run over all of them, and the others are left with 1.
void flatten_axes(Stage& stage, const Program& program, const std::vector<int>& axes) {
  Shape extents;
  for (const int axis : axes) extents.push_back(stage.extents[axis]);
  if (axes.size() < 2 || product(extents) > kMaxExtent) return;
  const auto varies = [&](int64_t extent) { return program.varying.contains(extent); };
  if (std::ranges::any_of(extents, varies) || varies(product(extents))) return;
  std::vector<ExprPtr> indices = first_indices(stage.axis_count());
  const Shape strides = dense_strides(extents);
  for (size_t i = 0; i < axes.size(); ++i) {
    ExprPtr index = make_index(axes.back());
    if (strides[i] > 1) index = make_operation(Op::Divide, {index, make_int32(strides[i])});
    if (i > 0) index = make_operation(Op::Modulo, {index, make_int32(extents[i])});
    indices[axes[i]] = index;
    stage.extents[axes[i]] = 1;
  }
  stage.extents[axes.back()] = product(extents);
  stage.subscripts = substitute(stage.target(program.buffers), indices)->args;
  stage.value = substitute(stage.value, indices);
  if (stage.epilogue) stage.epilogue = substitute(stage.epilogue, indices);
}

/// Whether tiles of `size` would waste over a tenth of their work.
bool is_wasteful(int64_t extent, int64_t size) { return 10 * round_up(extent, size) > 11 * extent; }

}  // namespace

void flatten_to_gemm(const Program& program, Launch& launch) {
  if (!launch.is_lone()) return;
  Stage stage = launch.first().stage;
  const std::optional<Contraction> found = contraction_of(stage, program.buffers);
  if (!found) return;
  const std::array<ExprPtr, 2> factors = *factors_of(stage);
  for (const int side : {0, 1}) {
    const int own = side == 0 ? found->row_factor : 1 - found->row_factor;
    std::vector<int> axes = stage.parallel_axes();
    std::erase_if(axes, [&](int axis) { return factors[1 - own]->uses(axis); });
    std::erase_if(axes, [&](int axis) { return !factors[own]->uses(axis); });
    if (is_wasteful(stage.extents[found->sides[side]], 128)) flatten_axes(stage, program, axes);
  }
  if (is_wasteful(stage.extents[found->depth], 16))
    flatten_axes(stage, program, stage.reduced_axes());
  launch = lone_launch(std::move(stage), launch.first().schedule);
}

}  // namespace tuneyard::tile
