// The CPU's knobs: the one place that names them, lists their values and constrains them.
#include "kernels/cpu/option_space.h"

#include <algorithm>

#include "kernels/cpu/limits.h"

namespace tuneyard::cpu {
namespace {

void bind_order(Knobs& knobs, const std::string& prefix, LoopOrder& order,
                const std::vector<int>& axes, size_t loops) {
  knobs.choice(prefix + "outer", order.outer, axis_choices("natural", axes, 3), loops >= 3);
  knobs.choice(prefix + "inner", order.inner, axis_choices("natural", axes, 2), loops >= 2);
}

void bind_tasks(Knobs& knobs, StageSchedule& schedule, const Stage& stage,
                const std::string& prefix, const Run& run, const Target& target) {
  knobs.number(prefix + "threads", schedule.threads, doublings(1, target.threads), !run.empty());
  const bool threaded = !run.empty() && schedule.threads > 1;
  knobs.number(prefix + "tasks", schedule.tasks_per_thread, {1, 2, 4, 8}, threaded);
  knobs.choice(prefix + "spread", schedule.spread_axis,
               axis_choices("balanced", stage.parallel_axes(), 2), threaded);
  if (const int axis = stage.longest_reduced_axis(); axis != kNoAxis) {
    // The partial results have to stay small.
    const int64_t outputs = product(stage.output_shape());
    const int64_t most = std::min<int64_t>(
        {stage.extents[axis], 4 * int64_t{target.threads}, kMaxPackedBytes / 8 / outputs});
    knobs.number(prefix + "split", schedule.splits, doublings(1, std::max<int64_t>(most, 1)),
                 run.size() == 1);
  }
}

void bind_loops(Knobs& knobs, StageSchedule& schedule, const Stage& stage,
                const std::string& prefix, const Target& target) {
  const bool live = schedule.fusion.placement == Placement::Separate;
  const std::vector<int> axes = stage.long_axes();
  knobs.choice(prefix + "vector", schedule.vector_axis, axis_choices("none", axes), live);
  knobs.number(prefix + "vector_bits", schedule.vector_bits, doublings(128, target.isa.vector_bits),
               live && schedule.vector_axis != kNoAxis);
  knobs.choice(prefix + "reduce_inner", schedule.reduce_inner,
               axis_choices("natural", stage.reduced_axes(), 2),
               live && schedule.vector_axis < stage.rank);

  std::vector<int> tileable;
  size_t tiled = 0;
  for (const int axis : axes) {
    const int64_t extent = stage.extents[axis];
    Shape counts = register_counts();
    std::erase_if(counts, [&](int64_t count) {
      return count > std::min<int64_t>(extent, target.isa.vector_registers);
    });
    knobs.number(knobs.name("{}a{}.registers", prefix, axis), schedule.registers[axis], counts,
                 live && (axis < stage.rank || axis == innermost_reduced_axis(stage, schedule)));
    if (axis >= stage.rank && axis != stage.longest_reduced_axis()) continue;
    knobs.number(knobs.name("{}a{}.tile", prefix, axis), schedule.tiles[axis],
                 tile_sizes(8, extent), live);
    tileable.push_back(axis);
    tiled += schedule.tiles[axis] < extent ? 1 : 0;
  }
  bind_order(knobs, prefix + "tile_", schedule.tile_order, tileable, live ? tiled : 0);
  bind_order(knobs, prefix, schedule.register_order, stage.parallel_axes(),
             live ? stage.parallel_axes().size() : 0);

  const Shape tile = register_tile(stage, schedule);
  const auto is_ragged = [&](int axis) {
    return stage.extents[axis] > tile[axis] && stage.extents[axis] % tile[axis] != 0;
  };
  knobs.choice(prefix + "remainder", schedule.remainder,
               {{"shorten", Remainder::Shorten}, {"overlap", Remainder::Overlap}},
               live && std::ranges::any_of(stage.parallel_axes(), is_ragged));
  if (stage.reduction) knobs.number(prefix + "unroll", schedule.unroll, {1, 2, 4, 8, 16}, live);
  for (size_t i = 0; i < stage.operands.size(); ++i) {
    knobs.choice(knobs.name("{}pack{}", prefix, i), schedule.packing[i],
                 {{"none", Packing::None},
                  {"panel", Packing::Panel},
                  {"tile", Packing::Tile},
                  {"whole", Packing::Whole}},
                 live);
  }
}

std::optional<Violation> violation_of(const Knobs& knobs, const Schedule& whole,
                                      const Fusion& fusion, const Target& target) {
  const Fused fused = fusion.apply(whole.fusion_choices());
  for (const Run& run : fused.runs) {
    for (const int index : run) {
      const Stage& stage = fused.pipeline.stages[index];
      const StageSchedule& schedule = whole.stages[index];
      std::vector<const void*> sides;
      for (const int64_t& side : schedule.registers) sides.push_back(&side);
      if (registers_used(stage, schedule) > target.isa.vector_registers) {
        return Violation{fmt::format("the tile needs more than this CPU's {} registers",
                                     target.isa.vector_registers),
                         knobs.parameters_of(sides)};
      }
      if (!compiles_quickly(stage, schedule, fused.pipeline.buffers)) {
        sides.push_back(&schedule.unroll);
        if (registers_used(stage, schedule) * schedule.unroll == 1) sides = {&schedule.vector_axis};
        return Violation{"the unrolled code would be too large", knobs.parameters_of(sides)};
      }
      for (int i = 0; i < count_of(stage.operands); ++i) {
        if (packed_bytes(stage, schedule, i) <= kMaxPackedBytes) continue;
        return Violation{"the packed operand would be too large",
                         knobs.parameters_of({&schedule.packing[i]})};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

KnobSpace<Schedule> option_space(const Fusion& fusion, const Target& target) {
  const auto bind = [&](Knobs& knobs, Schedule& schedule) {
    const std::vector<Run> led = bind_fusion(knobs, fusion, schedule);
    for (int index = 0; index < fusion.stage_count(); ++index) {
      const Stage& stage = fusion.pipeline().stages[index];
      const std::string prefix = fmt::format("s{}.", index);
      bind_tasks(knobs, schedule.stages[index], stage, prefix, led[index], target);
      bind_loops(knobs, schedule.stages[index], stage, prefix, target);
    }
  };
  const auto check = [&](const Knobs& knobs, const Schedule& schedule) {
    return violation_of(knobs, schedule, fusion, target);
  };
  return {Schedule::naive(fusion), bind, check, suggest_schedules(fusion, target)};
}

}  // namespace tuneyard::cpu
