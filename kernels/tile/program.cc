#include "kernels/tile/program.h"

#include <algorithm>
#include <numeric>

namespace tuneyard::tile {
namespace {

template <typename Statements, typename Pointer>
void collect_operations(Statements& block, std::vector<Pointer>& found) {
  for (auto& statement : block) {
    if (auto* loop = std::get_if<Loop>(&statement.what)) {
      collect_operations(loop->body, found);
    } else {
      found.push_back(&std::get<Operation>(statement.what));
    }
  }
}

}  // namespace

bool Operation::updates() const {
  return std::ranges::any_of(reads(),
                             [&](const ExprPtr& read) { return read->id == stage.buffer; });
}

std::vector<ExprPtr> Operation::reads() const {
  std::vector<ExprPtr> all = reads_in(stage.value);
  if (!stage.epilogue) return all;
  for (const ExprPtr& read : reads_in(stage.epilogue)) {
    if (read->id != kReductionResult) all.push_back(read);
  }
  return all;
}

int64_t Launch::tasks() const {
  Shape parts(dims.size());
  std::ranges::transform(dims, parts.begin(), &Dim::parts);
  return product(parts);
}

bool Launch::is_lone() const {
  return body.size() == 1 && !sweep && std::holds_alternative<Operation>(body[0].what);
}

Operation& Launch::first() { return *operations_in(body).front(); }

const Operation& Launch::first() const { return *operations_in(body).front(); }

int Program::add_buffer(const std::string& name, ScalarType type, const Shape& shape) {
  buffers.push_back({name, type, shape, dense_strides(shape)});
  tensors.push_back(0);
  return count_of(buffers) - 1;
}

Launch lone_launch(Stage stage, int schedule) {
  Launch launch;
  std::vector<int> dims(stage.extents.size());
  std::iota(dims.begin(), dims.end(), 0);
  for (const int64_t extent : stage.extents) launch.dims.push_back({extent});
  launch.body.push_back({Operation{std::move(stage), std::move(dims), schedule}});
  return launch;
}

Launch joined_launch(const Fusion& fusion, const Fused& fused, const Run& run, const Shape& tiles) {
  Launch launch;
  for (const int index : run) {
    const Stage& stage = fused.pipeline.stages[index];
    Operation operation{stage, std::vector(stage.extents.size(), kNoDim), index};
    const std::vector<int>& axes = fusion.info(index).shared_axes;
    for (int dim = 0; dim < count_of(axes); ++dim) {
      operation.dims[axes[dim]] = dim;
      if (index == run[0])
        launch.dims.push_back({stage.extents[axes[dim]], tiles[dim], tiles[dim]});
    }
    launch.body.push_back({std::move(operation)});
  }
  return launch;
}

Program empty_program(const Pipeline& pipeline) {
  return {.buffers = pipeline.buffers,
          .tensors = pipeline.tensors,
          .input_count = pipeline.input_count,
          .argument_count = pipeline.argument_count,
          .varying = pipeline.varying};
}

Program make_program(const Fusion& fusion, const std::vector<FusionChoice>& choices,
                     const std::vector<Shape>& shared_tiles) {
  const Fused fused = fusion.apply(choices);
  Program program = empty_program(fused.pipeline);
  for (const Run& run : fused.runs) {
    program.launches.push_back(
        run.size() == 1
            ? lone_launch(fused.pipeline.stages[run[0]], run[0])
            : joined_launch(fusion, fused, run, shared_tiles[fusion.info(run[0]).group]));
  }
  return program;
}

std::vector<Operation*> operations_in(Block& block) {
  std::vector<Operation*> found;
  collect_operations(block, found);
  return found;
}

std::vector<const Operation*> operations_in(const Block& block) {
  std::vector<const Operation*> found;
  collect_operations(block, found);
  return found;
}

std::vector<const Operation*> operations_in(const Statement& statement) {
  if (const auto* loop = std::get_if<Loop>(&statement.what)) return operations_in(loop->body);
  return {&std::get<Operation>(statement.what)};
}

Shape tile_of(const Launch& launch, const Operation& operation) {
  Shape tile = operation.stage.extents;
  for (size_t axis = 0; axis < tile.size(); ++axis) {
    if (const int dim = operation.dims[axis]; dim != kNoDim)
      tile[axis] = std::min(tile[axis], launch.dims[dim].block);
  }
  return tile;
}

TensorInfo tile_of(const Program& program, const Launch& launch, int buffer) {
  const Local& local = launch.locals.at(buffer);
  TensorInfo tile = program.buffers[buffer];
  for (size_t i = 0; i < local.dims.size(); ++i) {
    if (local.dims[i] != kNoDim) tile.shape[i] = launch.dims[local.dims[i]].block;
  }
  Shape outer = tile.shape;
  const int64_t inner = local.fastest < 0 ? 1 : std::exchange(outer[local.fastest], 1);
  tile.strides = dense_strides(outer);
  for (int64_t& stride : tile.strides) stride *= inner;
  if (local.fastest >= 0) tile.strides[local.fastest] = 1;
  return tile;
}

Blocks share_of(const Launch& launch, int dim) {
  const Dim& cut = launch.dims[dim];
  if (cut.parts() == 1) return {make_int32(0), make_int32(cut.blocks())};
  const int64_t count = cut.span / cut.block;
  const ExprPtr end = expr_of((Affine::variable(dim) + 1) * count);
  return {
      expr_of(Affine::variable(dim) * count),
      cut.blocks() % count == 0 ? end : make_operation(Op::Min, {end, make_int32(cut.blocks())})};
}

Blocks blocks_of(const Launch& launch, const Loop& loop) {
  return loop.begin ? Blocks{loop.begin, loop.end} : share_of(launch, loop.dims[0]);
}

Block::iterator sweep_loop(Launch& launch) {
  return std::ranges::find_if(launch.body, [](const Statement& statement) {
    return std::holds_alternative<Loop>(statement.what);
  });
}

}  // namespace tuneyard::tile
