#include "kernels/gpu/lowered.h"

#include <algorithm>

#include "ir/affine.h"
#include "kernels/schedule.h"

namespace tuneyard::gpu {
namespace {

/// Staging pays for what is used again, and for what neighbouring threads would read far apart.
bool is_operand(const Pipeline& pipeline, const Stage& stage, const ExprPtr& read) {
  const auto is_affine = [](const ExprPtr& subscript) { return as_affine(subscript).has_value(); };
  const std::vector<int> outputs = stage.parallel_axes();
  if (has_checks(stage.value) || outputs.empty() || !std::ranges::all_of(read->args, is_affine))
    return false;
  const Shape& strides = pipeline.buffers[read->id].strides;
  const auto is_contiguous = [&](int axis) { return stride_along(read, axis, strides) == 1; };
  const bool is_across = read->uses(outputs.back()) && !is_contiguous(outputs.back()) &&
                         std::ranges::any_of(outputs, is_contiguous);
  return stage.reuses(read) || is_across;
}

}  // namespace

Lowered::Lowered(const Kernel& kernel, Target gpu)
    : target(std::move(gpu)),
      fusion(target.has_tf32() ? kernel : tile::without_tf32(kernel), is_operand),
      online(fusion, is_operand),
      stages(scheduled_stages(online)),
      buffers(online.base.buffers) {
  const auto narrow_result = [&](const Stage& stage) {
    if (!stage.reduction && stage.buffer >= fusion.pipeline().argument_count)
      buffers[stage.buffer].type = narrowest_type(stage.value, buffers);
  };
  std::ranges::for_each(fusion.pipeline().stages, narrow_result);
  for (const tile::OnlineLaunch& each : online.all) {
    for (const tile::Operation* operation : operations_in(each.launch.body)) {
      // Only a block's values are written once, and are large.
      if (std::ranges::count(operation->dims, each.launch.sweep->dim) > 0)
        narrow_result(operation->stage);
    }
  }
  for (const Stage& stage : stages) {
    auto& found = contractions.emplace_back(tile::contraction_of(stage, buffers));
    const bool has_units =
        found && (found->is_tf32
                      ? target.is_nvidia()
                      : is_16_bit_float(found->type) && target.multiplies_matrices_of(found->type));
    if (!has_units) found.reset();
  }
  online.base.buffers = buffers;
  online.base.has_tasks_by_call = true;
}

}  // namespace tuneyard::gpu
