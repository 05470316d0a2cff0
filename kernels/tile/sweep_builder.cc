#include "kernels/tile/sweep_builder.h"

#include <algorithm>
#include <numeric>

namespace tuneyard::tile {
namespace {

std::vector<int> indices_from(int first, int count) {
  std::vector<int> indices(count);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

}  // namespace

SweepBuilder::SweepBuilder(Program& target, const Shape& rows, int64_t length) : program(target) {
  for (const int64_t extent : rows) launch.dims.push_back({extent});
  launch.dims.push_back({length});
  launch.sweep = Sweep{.dim = count_of(rows)};
}

int64_t SweepBuilder::extent_of(int index, const Shape& width) const {
  return index <= swept() ? launch.dims[index].extent : width[index - swept() - 1];
}

ExprPtr SweepBuilder::local(const std::string& name, ScalarType type,
                            const std::vector<int>& indices, const Shape& width) {
  Shape shape;
  Local place;
  std::vector<ExprPtr> subscripts;
  for (const int index : indices) {
    shape.push_back(extent_of(index, width));
    place.dims.push_back(index <= swept() ? index : kNoDim);
    subscripts.push_back(make_index(index));
  }
  const int buffer = program.add_buffer(name, type, shape);
  launch.locals[buffer] = std::move(place);
  return make_read(buffer, type, std::move(subscripts));
}

ExprPtr SweepBuilder::row_local(const std::string& name, ScalarType type, const Shape& width) {
  std::vector<int> indices = indices_from(0, swept());
  for (const int index : indices_from(swept() + 1, count_of(width))) indices.push_back(index);
  return local(name, type, indices, width);
}

ExprPtr SweepBuilder::block_local(const std::string& name, ScalarType type) {
  return local(name, type, indices_from(0, swept() + 1), {});
}

ExprPtr SweepBuilder::scalar_local(const std::string& name, ScalarType type) {
  return local(name, type, {}, {});
}

Operation SweepBuilder::operation(const ExprPtr& target, const std::vector<int>& reduced,
                                  const Shape& width, Stage stage) const {
  std::vector<int> indices = indices_from(0, swept() + 1 + count_of(width));
  std::vector<ExprPtr> axes(indices.size());
  std::erase_if(indices, [&](int index) { return !target->uses(index); });
  stage.rank = count_of(indices);
  indices.insert(indices.end(), reduced.begin(), reduced.end());
  std::vector<int> dims;
  for (const int index : indices) {
    axes[index] = make_index(count_of(dims));
    stage.extents.push_back(extent_of(index, width));
    dims.push_back(index <= swept() ? index : kNoDim);
  }
  stage.buffer = target->id;
  if (!launch.locals.contains(target->id)) stage.subscripts = substitute(target, axes)->args;
  stage.value = substitute(stage.value, axes);
  if (stage.epilogue) stage.epilogue = substitute(stage.epilogue, axes);
  return {std::move(stage), std::move(dims)};
}

Operation SweepBuilder::assign(const ExprPtr& target, const ExprPtr& value,
                               const Shape& width) const {
  return operation(target, {}, width, {.value = value});
}

Operation SweepBuilder::reduce(const ExprPtr& target, Op op, const ExprPtr& term,
                               const Shape& width, const ExprPtr& epilogue) const {
  std::vector<int> reduced = indices_from(swept(), 1 + count_of(width));
  std::erase_if(reduced, [&](int index) { return target->uses(index); });
  return operation(target, reduced, width, {.reduction = op, .value = term, .epilogue = epilogue});
}

Operation SweepBuilder::reduce_rows(const ExprPtr& target, Op op, const ExprPtr& term) const {
  if (swept() == 0) return assign(target, term);
  return operation(target, indices_from(0, swept()), {}, {.reduction = op, .value = term});
}

ExprPtr SweepBuilder::result_of(const ExprPtr& target) {
  return make_read(kReductionResult, target->type, target->args);
}

void SweepBuilder::carry(const ExprPtr& local, const ExprPtr& initial, const Shape& width) {
  launch.body.push_back({assign(local, initial, width)});
}

ExprPtr SweepBuilder::part_of(const ExprPtr& carried) {
  if (!parts_.contains(carried->id)) {
    const TensorInfo whole = program.buffers[carried->id];
    parts_[carried->id] = program.add_buffer(whole.name + "_parts", whole.type, {});
  }
  std::vector<ExprPtr> subscripts = carried->args;
  subscripts.push_back(make_index(swept()));
  return make_read(parts_[carried->id], carried->type, std::move(subscripts));
}

void SweepBuilder::merge(const ExprPtr& carried, Op op, const ExprPtr& term, const Shape& width) {
  Operation merging = reduce(carried, op, term, width);
  merging.dims.back() = kNoDim;
  launch.sweep->merges.push_back({std::move(merging), parts_.at(carried->id)});
}

}  // namespace tuneyard::tile
