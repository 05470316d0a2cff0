#include <algorithm>
#include <deque>

#include "kernels/cpu/codegen.h"
#include "kernels/cpu/cost_model.h"
#include "kernels/cpu/stage_nest.h"

namespace tuneyard::cpu {
namespace {

class Scheduler {
 public:
  Scheduler(const Fusion& fusion, const Schedule& schedule, const Target& target)
      : fusion_(fusion),
        schedule_(schedule),
        target_(target),
        fused_(fusion.apply(schedule.fusion_choices())),
        pipeline_(fused_.pipeline) {}

  nest::Nest run() {
    for (int id = 0; id < count_of(pipeline_.buffers); ++id) {
      const TensorInfo& buffer = pipeline_.buffers[id];
      nest::Storage storage =
          id < pipeline_.input_count ? nest::Storage::Input : nest::Storage::Output;
      if (id >= pipeline_.argument_count) storage = nest::Storage::Scratch;
      layouts_[id] = {{builder_.add_buffer({buffer.type, storage, buffer.bytes()}),
                       pipeline_.tensors[id], buffer.shape, buffer.strides}};
    }
    for (const Run& each : fused_.runs) {
      const StageSchedule& first = schedule_.stages[each[0]];
      const Stage& stage = pipeline_.stages[each[0]];
      if (each.size() > 1) {
        build_shared(each);
      } else if (first.splits > 1) {
        build_split(stage, first);
      } else {
        build_alone(stage, first);
      }
    }
    return builder_.finish();
  }

 private:
  static int threads_of(const StageSchedule& schedule) {
    return static_cast<int>(schedule.threads);
  }
  static int64_t tasks_of(const StageSchedule& schedule) {
    return schedule.threads == 1 ? 1 : schedule.threads * schedule.tasks_per_thread;
  }

  StageNest lone_nest(const Stage& stage, const StageSchedule& schedule) {
    StageNest nest(builder_, layouts_, stage, schedule, Shape(stage.extents.size()),
                   target_.isa.vector_bits);
    nest.pack_ahead(threads_of(schedule));
    return nest;
  }

  static TaskGrid lone_grid(const Stage& stage, const StageSchedule& schedule, int64_t tasks) {
    Shape grains = register_tile(stage, schedule);
    std::fill(grains.begin() + stage.rank, grains.end(), 0);
    return {stage.extents, grains, tasks, schedule.spread_axis};
  }

  void build_alone(const Stage& stage, const StageSchedule& schedule) {
    StageNest nest = lone_nest(stage, schedule);
    const TaskGrid grid = lone_grid(stage, schedule, tasks_of(schedule));
    builder_.phase(grid.count(), threads_of(schedule), [&](const Affine& task) {
      nest.build(grid.box_of(builder_, task), stage.target(pipeline_.buffers));
    });
  }

  /// Each part of the reduction goes to a buffer of its own, and a second stage combines them.
  void build_split(const Stage& stage, const StageSchedule& schedule) {
    const int axis = stage.longest_reduced_axis();
    TaskGrid grid = lone_grid(stage, schedule, ceil_div(tasks_of(schedule), schedule.splits));
    grid.cut(axis, round_up(ceil_div(stage.extents[axis], schedule.splits),
                            register_tile(stage, schedule)[axis]));

    Shape shape = stage.output_shape();
    const int64_t spacing = round_up(product(shape), 16);  // Threads do not share a cache line.
    Shape strides = dense_strides(shape);
    shape.push_back(grid.parts(axis));
    strides.push_back(spacing);
    const TensorInfo parts{.type = stage.value->type, .shape = shape, .strides = strides};
    const int id = unused_id(layouts_);
    layouts_[id] = {
        {.buffer = builder_.add_buffer({parts.type, nest::Storage::Scratch, parts.bytes()}),
         .strides = strides}};

    Stage partial = stage;
    partial.epilogue = nullptr;
    StageNest nest = lone_nest(partial, schedule);
    const std::vector<ExprPtr> subscripts = stage.target(pipeline_.buffers)->args;
    builder_.phase(grid.count(), threads_of(schedule), [&](const Affine& task) {
      layouts_[id].offset = grid.part_of(builder_, task, axis) * spacing;
      nest.build(grid.box_of(builder_, task), make_read(id, parts.type, subscripts));
    });
    layouts_[id].offset = 0;

    const Stage combine = combining_stage(stage, id, grid.parts(axis));
    std::vector<TensorInfo> buffers = pipeline_.buffers;
    buffers.resize(id + 1, parts);
    Target few = target_;
    few.threads = threads_of(schedule);
    build_alone(combine, rank_schedules(combine, buffers, combine.extents, few).front().schedule);
  }

  void build_shared(const Run& run) {
    const StageSchedule& first = schedule_.stages[run[0]];
    const Shape& tiles = schedule_.shared_tiles[fusion_.info(run[0]).group];
    const std::vector<int>& lead_axes = fusion_.info(run[0]).shared_axes;
    Shape extents;
    for (const int axis : lead_axes) extents.push_back(pipeline_.stages[run[0]].extents[axis]);

    std::deque<StageNest> nests;
    for (const int index : run) nests.push_back(member_nest(run, index, tiles));
    for (StageNest& nest : nests) nest.pack_ahead(threads_of(first));

    const auto spread = std::ranges::find(lead_axes, first.spread_axis);
    const TaskGrid grid(
        extents, tiles, tasks_of(first),
        spread == lead_axes.end() ? 0 : static_cast<int>(spread - lead_axes.begin()));
    const std::function<void(int, const Box&)> descend = [&](int depth, const Box& shared) {
      if (depth < count_of(tiles)) {
        for_each_piece(builder_, shared, depth, tiles[depth],
                       [&](const Box& piece) { descend(depth + 1, piece); });
        return;
      }
      for (size_t i = 0; i < run.size(); ++i) build_member(run[i], nests[i], shared);
    };
    builder_.phase(grid.count(), threads_of(first),
                   [&](const Affine& task) { descend(0, grid.box_of(builder_, task)); });
  }

  StageNest member_nest(const Run& run, int index, const Shape& tiles) {
    const Stage& stage = pipeline_.stages[index];
    const std::vector<int>& axes = fusion_.info(index).shared_axes;
    Shape shared_tile(stage.extents.size());
    for (size_t i = 0; i < axes.size(); ++i) shared_tile[axes[i]] = tiles[i];

    if (fused_.stays_within(run, index)) {
      TensorInfo one_tile = pipeline_.buffers[stage.buffer];
      for (size_t i = 0; i < axes.size(); ++i) one_tile.shape[axes[i]] = tiles[i];
      one_tile.strides = dense_strides(one_tile.shape);
      Layout& layout = layouts_[stage.buffer];
      layout.strides = one_tile.strides;
      builder_.buffer(layout.buffer) = {one_tile.type, nest::Storage::Private, one_tile.bytes()};
    }
    // What the run itself makes does not exist beforehand.
    StageSchedule schedule = schedule_.stages[index];
    for (size_t i = 0; i < stage.operands.size(); ++i) {
      for (const ExprPtr& read : reads_in(stage.operands[i])) {
        const auto makes_it = [&](int other) { return pipeline_.stages[other].buffer == read->id; };
        if (std::ranges::any_of(run, makes_it))
          schedule.packing[i] = std::min(schedule.packing[i], Packing::Tile);
      }
    }
    return {builder_, layouts_, stage, schedule, shared_tile, target_.isa.vector_bits};
  }

  void build_member(int index, StageNest& nest, const Box& shared) {
    const Stage& stage = pipeline_.stages[index];
    const std::vector<int>& axes = fusion_.info(index).shared_axes;
    Layout& layout = layouts_[stage.buffer];
    Box box = whole_box(stage.extents);
    for (size_t i = 0; i < axes.size(); ++i) {
      box[axes[i]] = shared[i];
      if (builder_.buffer(layout.buffer).storage == nest::Storage::Private) {
        layout.offset += shared[i].begin * -layout.strides[axes[i]];
      }
    }
    nest.build(box, stage.target(pipeline_.buffers));
  }

  const Fusion& fusion_;
  const Schedule& schedule_;
  const Target& target_;
  const Fused fused_;
  const Pipeline& pipeline_;
  nest::NestBuilder builder_;
  Layouts layouts_;
};

}  // namespace

nest::Nest build_nest(const Fusion& fusion, const Schedule& schedule, const Target& target) {
  return Scheduler(fusion, schedule, target).run();
}

}  // namespace tuneyard::cpu
