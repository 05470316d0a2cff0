#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/gpu/codegen.h"
#include "kernels/gpu/stage_nest.h"

namespace tuneyard::gpu {
namespace {

/// HIP counts a launch's threads in 32 bits. With more windows than this, blocks take several.
constexpr int64_t kMostBlocks = int64_t{1} << 21;

/// The most that any sum of an address's terms can come to, with room for tiles that overhang.
double reach_of_addresses(const Stage& stage, const std::vector<TensorInfo>& buffers) {
  auto most = real(std::max(product({stage.extents.begin() + stage.rank, stage.extents.end()}),
                            product(buffers[stage.buffer].shape)));
  const auto weigh = [&](const ExprPtr& read) {
    if (read->op != Op::Read || read->id == kReductionResult) return;
    const TensorInfo& buffer = buffers[read->id];
    double sum = 0;
    for (size_t i = 0; i < read->args.size(); ++i) {
      const Affine form = as_affine(read->args[i]).value_or(0);
      auto size = real(buffer.shape[i] + std::abs(form.constant));
      for (const auto& [axis, factor] : form.terms)
        size += std::fabs(real(factor)) * real(stage.extents[axis]);
      sum += size * real(std::max<int64_t>(std::abs(buffer.strides[i]), 1));
    }
    most = std::max(most, sum);
  };
  for_each_node(stage.value, weigh);
  if (stage.epilogue) for_each_node(stage.epilogue, weigh);
  return 2 * most;
}

/// 32-bit addresses take half the registers and fewer instructions.
ScalarType index_type_for(const Pipeline& pipeline) {
  const auto fits = [&](const Stage& stage) {
    return reach_of_addresses(stage, pipeline.buffers) < INT32_MAX;
  };
  return std::ranges::all_of(pipeline.stages, fits) ? ScalarType::Int32 : ScalarType::Int64;
}

/// For the stage that adds up the parts of a split reduction.
StageSchedule combining_schedule(const Stage& stage) {
  StageSchedule schedule = StageSchedule::naive(stage);
  schedule.threads.back() = std::clamp<int64_t>(256 / product(schedule.threads), 1, 256);
  schedule.unroll = 8;
  schedule.read_only = true;
  return schedule;
}

class Scheduler {
 public:
  Scheduler(const Lowered& lowered, const Schedule& schedule)
      : lowered_(lowered),
        schedule_(schedule),
        fused_(lowered.fusion.apply(schedule.fusion_choices())),
        pipeline_(fused_.pipeline),
        buffers_(lowered.buffers),
        builder_(index_type_for(pipeline_)) {}

  nest::Nest run() {
    for (int id = 0; id < count_of(buffers_); ++id) add_buffer(id, pipeline_.tensors[id]);
    for (const Run& run : fused_.runs) {
      const LaunchPlan plan = plan_launch(lowered_, fused_, run, schedule_);
      const Stage& first = pipeline_.stages[run[0]];
      if (run.size() > 1) {
        build_joined(run, plan);
      } else if (plan.stages[0].splits > 1) {
        build_split(first, schedule_.stages[run[0]], plan.stages[0]);
      } else {
        build_alone(first, schedule_.stages[run[0]], plan.stages[0], first.target(buffers_));
      }
    }
    return builder_.finish();
  }

 private:
  void add_buffer(int id, int tensor) {
    const TensorInfo& info = buffers_[id];
    nest::Buffer buffer{info.type, nest::Storage::Scratch, round_up(info.bytes(), kVectorBytes)};
    if (id < pipeline_.argument_count) {
      buffer = {info.type,
                id < pipeline_.input_count ? nest::Storage::Input : nest::Storage::Output,
                info.bytes()};
    }
    layouts_[id] = {builder_.add_buffer(buffer), tensor, info.shape, info.strides};
  }

  /// A launch over the windows of `stage`. `body` gets each one's number along each axis, and
  /// whether the block takes several.
  void launch(const Stage& stage, const StageSchedule& schedule, const StagePlan& plan,
              int64_t threads,
              const std::function<void(Block&, const std::vector<Affine>&, bool)>& body) {
    const Shape counts = window_counts(stage, plan);
    std::vector<int> order(counts.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int axis) {
      return std::pair(axis < stage.rank, axis == schedule.grid_inner);
    });
    Shape radices;
    for (const int axis : order) radices.push_back(counts[axis]);
    const int64_t total = product(counts);
    const int64_t blocks = std::min(ceil_div(total, schedule.windows_per_block), kMostBlocks);
    const int64_t turns = ceil_div(total, blocks);

    builder_.launch({blocks, static_cast<int>(threads), static_cast<int>(schedule.min_blocks),
                     schedule.read_only},
                    [&](const Affine& number, const Affine& thread) {
                      Block block{lowered_.target, builder_, layouts_, thread, threads};
                      block.indexer.declare(number, blocks);
                      block.indexer.declare(thread, threads);
                      block.indexer.loop(turns, 1, [&](const Affine& turn) {
                        const Affine window = number + turn * blocks;
                        Conditions exists;
                        block.indexer.require_below(window, total, exists);
                        builder_.branch(exists, [&] {
                          const std::vector<Affine> digits = block.indexer.digits(window, radices);
                          std::vector<Affine> place(digits.size());
                          for (size_t i = 0; i < order.size(); ++i) place[order[i]] = digits[i];
                          body(block, place, turns > 1);
                        });
                      });
                    });
  }

  static std::vector<Window> windows_at(Block& block, const Stage& stage, const StagePlan& plan,
                                        const std::vector<Affine>& place) {
    std::vector<Window> windows(place.size());
    for (size_t axis = 0; axis < place.size(); ++axis)
      windows[axis] = block.indexer.window(place[axis], plan.window[axis], stage.extents[axis]);
    return windows;
  }

  /// With splits, `target` has a further dimension for the part.
  void build_alone(const Stage& stage, const StageSchedule& schedule, const StagePlan& plan,
                   const ExprPtr& target) {
    launch(stage, schedule, plan, round_up(plan.thread_count, lowered_.target.warp),
           [&](Block& block, const std::vector<Affine>& place, bool is_repeated) {
             nest::BufferLayout& layout = layouts_.at(target->id);
             if (plan.splits > 1)
               layout.offset = place[stage.longest_reduced_axis()] * layout.strides.back();
             build_stage(block, stage, plan, windows_at(block, stage, plan, place), target,
                         is_repeated);
             layout.offset = 0;
           });
  }

  // The parts go to memory and are added in a fixed order. Atomic additions would save a launch,
  // but the result would differ from call to call.
  void build_split(const Stage& stage, const StageSchedule& schedule, const StagePlan& plan) {
    Shape shape = stage.output_shape();
    Shape strides = dense_strides(shape);
    strides.push_back(round_up(product(shape), kVectorBytes));
    shape.push_back(plan.splits);
    const int id = layouts_.rbegin()->first + 1;
    buffers_.resize(id + 1, {.type = stage.value->type, .shape = shape, .strides = strides});
    add_buffer(id, 0);

    Stage partial = stage;
    partial.epilogue = nullptr;
    const std::vector<ExprPtr> subscripts = stage.target(buffers_)->args;
    build_alone(partial, schedule, plan, make_read(id, stage.value->type, subscripts));

    const Stage total = combining_stage(stage, id, plan.splits);
    const StageSchedule simple = combining_schedule(total);
    build_alone(total, simple,
                plan_stage(total, simple, {}, buffers_, lone_window(total), lowered_.target),
                total.target(buffers_));
  }

  void build_joined(const Run& run, const LaunchPlan& plan) {
    const std::vector<int>& lead_axes = lowered_.fusion.info(run[0]).shared_axes;
    launch(pipeline_.stages[run[0]], schedule_.stages[run[0]], plan.stages[0],
           plan.threads(lowered_.target),
           [&](Block& block, const std::vector<Affine>& lead_place, bool is_repeated) {
             for (size_t i = 0; i < run.size(); ++i) {
               const Stage& stage = pipeline_.stages[run[i]];
               const std::vector<int>& axes = lowered_.fusion.info(run[i]).shared_axes;
               std::vector<Affine> place(stage.extents.size());
               for (size_t j = 0; j < axes.size(); ++j) place[axes[j]] = lead_place[lead_axes[j]];
               const std::vector<Window> windows = windows_at(block, stage, plan.stages[i], place);
               if (const auto& part = plan.layout.resident[i])
                 keep_in_block(block, stage, *part, windows);
               if (i > 0 || is_repeated) builder_.barrier();
               build_stage(block, stage, plan.stages[i], windows, stage.target(buffers_), false);
             }
           });
  }

  void keep_in_block(Block& block, const Stage& stage, const TensorInfo& part,
                     const std::vector<Window>& windows) {
    nest::BufferLayout& layout = layouts_.at(stage.buffer);
    layout.buffer = block.take_shared(part.type, part.bytes());
    layout.strides = part.strides;
    for (int axis = 0; axis < stage.rank; ++axis)
      layout.offset += windows[axis].origin * -part.strides[axis];
  }

  const Lowered& lowered_;
  const Schedule& schedule_;
  const Fused fused_;
  const Pipeline& pipeline_;
  std::vector<TensorInfo> buffers_;
  nest::NestBuilder builder_;
  std::map<int, nest::BufferLayout> layouts_;
};

}  // namespace

nest::Nest build_nest(const Lowered& lowered, const Schedule& schedule) {
  return Scheduler(lowered, schedule).run();
}

}  // namespace tuneyard::gpu
