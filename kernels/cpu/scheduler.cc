// Turns a tile program into a nest: a phase for each launch, and a StageNest for each operation.
#include <algorithm>
#include <map>

#include "kernels/cpu/codegen.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/stage_nest.h"

namespace tuneyard::cpu {
namespace {

class Scheduler {
 public:
  Scheduler(const tile::Program& program, const Schedule& schedule, const Target& target)
      : program_(program),
        schedule_(schedule),
        target_(target),
        builder_(ScalarType::Int64, program.varying) {}

  nest::Nest run() {
    for (int id = 0; id < count_of(program_.buffers); ++id) {
      const TensorInfo& buffer = program_.buffers[id];
      nest::Storage storage =
          id < program_.input_count ? nest::Storage::Input : nest::Storage::Output;
      if (id >= program_.argument_count) storage = nest::Storage::Scratch;
      nest::Buffer held{buffer.type, storage, buffer.bytes()};
      held.has_streaming_stores =
          storage == nest::Storage::Output && may_stream_stores(buffer, target_.isa) &&
          std::ranges::any_of(schedule_.stages, &StageSchedule::streams_stores);
      layouts_[id] = {
          {builder_.add_buffer(held), program_.tensors[id], buffer.shape, buffer.strides}};
      layouts_[id].varying_strides = buffer.varying_strides;
    }
    for (const tile::Launch& launch : program_.launches) build(launch);
    return builder_.finish();
  }

 private:
  void build(const tile::Launch& launch) {
    launch_ = &launch;
    const std::vector<TensorInfo> buffers = buffers_in(program_, launch);
    for (const auto& [id, local] : launch.locals) {
      layouts_[id].strides = buffers[id].strides;
      builder_.buffer(id) = {buffers[id].type, nest::Storage::Private, buffers[id].bytes()};
    }
    const std::vector<const tile::Operation*> operations = operations_in(launch.body);
    std::set<int> written;
    for (const tile::Operation* each : operations) written.insert(each->stage.buffer);
    const auto threads = static_cast<int>(launch.workers);
    for (const tile::Operation* each : operations)
      nests_.emplace(each, nest_for(*each, buffers, written));
    for (const tile::Operation* each : operations) nests_.at(each).pack_ahead(threads);

    Shape extents;
    Shape spans;
    Shape grains;
    for (const tile::Dim& dim : launch.dims) {
      extents.push_back(dim.extent);
      spans.push_back(dim.span);
      grains.push_back(dim.block);
    }
    if (launch.is_lone()) grains = nests_.at(operations[0]).register_tile_shape();
    const TaskGrid grid(extents, spans);
    builder_.phase(grid.count(), threads, [&](const Affine& task) {
      part_of_ = [&](int dim) { return grid.part_of(builder_, task, dim); };
      grid.with_box(builder_, task, grains, [&](const Box& box) { build(launch.body, box); });
    });
  }

  StageNest nest_for(const tile::Operation& operation, const std::vector<TensorInfo>& buffers,
                     const std::set<int>& written) {
    const Stage& stage = operation.stage;
    StageSchedule schedule =
        operation.schedule == tile::kNoSchedule
            ? plain_schedule(stage, buffers, tile_of(*launch_, operation), target_)
            : schedule_.stages[operation.schedule];
    // What the launch itself makes does not exist beforehand.
    for (size_t i = 0; i < stage.operands.size(); ++i) {
      for (const ExprPtr& read : reads_in(stage.operands[i])) {
        if (written.contains(read->id))
          schedule.packing[i] = std::min(schedule.packing[i], Packing::Tile);
      }
    }
    if (launch_->sweep) schedule.tiles = stage.extents;
    if (operation.updates()) schedule.remainder = Remainder::Shorten;
    Shape blocks(stage.extents.size());
    for (size_t axis = 0; axis < blocks.size() && !launch_->is_lone(); ++axis) {
      if (const int dim = operation.dims[axis]; dim != tile::kNoDim)
        blocks[axis] = launch_->dims[dim].block;
    }
    return {builder_, layouts_, stage, schedule, blocks, target_.isa.vector_bits};
  }

  /// `box` is by dim.
  void build(const tile::Block& block, const Box& box) {
    for (const tile::Statement& statement : block)
      std::visit([&](const auto& each) { build(each, box); }, statement.what);
  }

  void build(const tile::Loop& loop, const Box& box, size_t depth = 0) {
    if (depth == loop.dims.size()) return build(loop.body, box);
    const int dim = loop.dims[depth];
    const tile::Dim& cut = launch_->dims[dim];
    const BoxBody deeper = [&](const Box& piece) { build(loop, piece, depth + 1); };
    if (!launch_->sweep || dim != launch_->sweep->dim)
      return for_each_piece(builder_, box, dim, cut.block, deeper);
    std::vector<Affine> numbers;
    numbers.reserve(dim + 1);
    for (int row = 0; row < dim; ++row)
      numbers.push_back(builder_.combine(Op::Divide, box[row].begin, launch_->dims[row].block));
    numbers.push_back(part_of_(dim));
    const auto read = [&](int buffer) { return builder_.load(buffer, 0, 1, 1); };
    const tile::Blocks blocks = blocks_of(*launch_, loop);
    const Affine begin = builder_.evaluate(blocks.begin, numbers, read);
    const Affine end = builder_.evaluate(blocks.end, numbers, read);
    for_each_piece_between(builder_, box, dim, cut.extent, cut.block, begin, end, deeper);
  }

  void build(const tile::Operation& operation, const Box& blocks) {
    const Stage& stage = operation.stage;
    Layout& layout = layouts_[stage.buffer];
    const bool is_local = launch_->locals.contains(stage.buffer);
    layout.offset = 0;
    Box box(stage.extents.size());
    for (int axis = 0; axis < stage.axis_count(); ++axis) {
      if (operation.dims[axis] == tile::kNoDim) {
        box[axis] = whole_axis(builder_, stage.extents[axis]);
        continue;
      }
      box[axis] = blocks[operation.dims[axis]];
      if (is_local && axis < stage.rank) layout.offset += box[axis].begin * -layout.strides[axis];
    }
    if (operation.part != tile::kNoDim)
      layout.offset = part_of_(operation.part) * layout.strides.back();
    nests_.at(&operation).build(box, stage.target(program_.buffers));
    if (!is_local) layout.offset = 0;
  }

  const tile::Program& program_;
  const Schedule& schedule_;
  const Target& target_;
  nest::NestBuilder builder_;
  Layouts layouts_;
  const tile::Launch* launch_ = nullptr;
  std::map<const tile::Operation*, StageNest> nests_;
  std::function<Affine(int dim)> part_of_;  // For the task that is being built.
};

}  // namespace

nest::Nest build_nest(const tile::Program& program, const Schedule& schedule,
                      const Target& target) {
  return Scheduler(program, schedule, target).run();
}

}  // namespace tuneyard::cpu
