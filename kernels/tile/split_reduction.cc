#include <algorithm>

#include "kernels/tile/passes.h"

namespace tuneyard::tile {
namespace {

/// With a last dimension for the part. Tasks do not share a cache line.
void shape_parts(TensorInfo& parts, const Shape& shape, int64_t count) {
  parts.shape = shape;
  parts.strides = dense_strides(shape);
  parts.shape.push_back(count);
  parts.strides.push_back(round_up(product(shape), 16));
}

Launch split_operation(Program& program, Launch& launch, int dim) {
  Operation& partial = launch.first();
  Stage& stage = partial.stage;
  const int64_t count = launch.dims[dim].parts();
  const int parts = program.add_buffer("parts", stage.value->type, {});
  shape_parts(program.buffers[parts], stage.output_shape(), count);
  Launch total = lone_launch(combining_stage(stage, parts, count));
  total.first().combined = launch.dims[dim];
  stage.buffer = parts;
  stage.subscripts.clear();
  stage.epilogue = nullptr;
  partial.part = dim;
  return total;
}

Launch split_sweep(Program& program, Launch& launch, int dim) {
  const int64_t count = launch.dims[dim].parts();
  Launch total = launch;
  total.dims[dim].span = total.dims[dim].extent;
  total.body.erase(total.body.begin(), std::next(sweep_loop(total)));
  launch.body.erase(std::next(sweep_loop(launch)), launch.body.end());
  Block merges;
  for (auto [merge, parts] : launch.sweep->merges) {
    const Shape shape = merge.stage.output_shape();
    shape_parts(program.buffers[parts], shape, count);
    Operation save{{.buffer = parts, .extents = shape, .rank = merge.stage.rank},
                   {merge.dims.begin(), merge.dims.end() - 1}};
    save.stage.value = merge.stage.target(program.buffers);
    save.part = dim;
    launch.body.push_back({std::move(save)});
    merge.stage.extents.back() = count;
    merge.combined = launch.dims[dim];
    merges.push_back({std::move(merge)});
  }
  total.body.insert(total.body.begin(), merges.begin(), merges.end());
  total.sweep->unmasked.clear();
  for (Launch* each : {&launch, &total}) {
    std::set<int> written;
    for (const Operation* operation : operations_in(each->body))
      written.insert(operation->stage.buffer);
    if (const auto& test = each->sweep->masked_terms_count; test && each == &launch)
      written.insert(test->stage.buffer);
    std::erase_if(each->locals, [&](const auto& local) { return !written.contains(local.first); });
  }
  return total;
}

}  // namespace

void split_reduction(Program& program, int index, int dim, int64_t span) {
  Launch& launch = program.launches[index];
  const int64_t extent = launch.dims[dim].extent;
  if (span >= extent) return;
  // A part may not be empty, and their count must not pass for an extent that varies.
  if (!program.has_tasks_by_call &&
      (program.varying.contains(extent) || program.varying.contains(ceil_div(extent, span))))
    return;
  launch.dims[dim].span = span;
  launch.dims[dim].block = std::min(launch.dims[dim].block, span);
  Launch total =
      launch.sweep ? split_sweep(program, launch, dim) : split_operation(program, launch, dim);
  program.launches.insert(program.launches.begin() + index + 1, std::move(total));
}

}  // namespace tuneyard::tile
