#include "kernels/cpu/option_space.h"

#include <algorithm>
#include <array>

#include "kernels/cpu/default_schedule.h"
#include "kernels/cpu/limits.h"

namespace tuneyard::cpu {
namespace {

/// The powers of two below `most`, and `most`.
Shape doublings(int64_t least, int64_t most) {
  Shape values;
  for (int64_t value = least; value < most; value *= 2) values.push_back(value);
  values.push_back(most);
  return values;
}

/// From `least`, in steps of about one and a half, up to the whole extent.
Shape tile_sizes(int64_t least, int64_t extent) {
  Shape values = doublings(least, extent);
  for (int64_t value = 3 * std::max<int64_t>(least, 2); value < extent; value *= 2)
    values.push_back(value);
  std::ranges::sort(values);
  return values;
}

std::vector<std::pair<std::string, int>> axis_choices(const std::string& none,
                                                      const std::vector<int>& axes,
                                                      size_t fewest = 1) {
  std::vector<std::pair<std::string, int>> choices{{none, kNoAxis}};
  if (axes.size() < fewest) return choices;
  for (const int axis : axes) choices.emplace_back(fmt::format("a{}", axis), axis);
  return choices;
}

void bind_order(Knobs& knobs, const std::string& prefix, LoopOrder& order,
                const std::vector<int>& axes, size_t loops) {
  knobs.choice(prefix + "outer", order.outer, axis_choices("natural", axes, 3), loops >= 3);
  knobs.choice(prefix + "inner", order.inner, axis_choices("natural", axes, 2), loops >= 2);
}

}  // namespace

OptionSpace::OptionSpace(const Fusion& fusion, const Target& target)
    : fusion_(fusion), target_(target) {
  const auto read = [&](Schedule schedule) {
    Knobs knobs;
    bind(knobs, schedule);
    return knobs;
  };
  const Knobs naive = read(Schedule::naive(fusion));
  space_.parameters = naive.parameters();
  space_.naive = naive.point();
  space_.constraints = [this](const Point& point) { return violation_at(point); };
  space_.relevance = [this](const Point& point) {
    Knobs knobs(point);
    Schedule schedule = Schedule::naive(fusion_);
    bind(knobs, schedule);
    return knobs.relevance();
  };
  for (const Schedule& schedule : suggest_schedules(fusion, target)) {
    // Rounding to the listed values can tip a suggestion over a limit.
    Point point = read(schedule).point();
    while (const auto violation = violation_at(point)) {
      const auto moved = std::ranges::find_if(violation->parameters,
                                              [&](int i) { return point[i] != space_.naive[i]; });
      invariant(moved != violation->parameters.end(), "naive values break a constraint");
      point[*moved] = space_.naive[*moved];
    }
    space_.suggestions.push_back(point);
    space_.suggestions.back() = space_.canonical(point);
  }
}

Schedule OptionSpace::schedule_at(const Point& point) const {
  Knobs knobs(point);
  Schedule schedule = Schedule::naive(fusion_);
  bind(knobs, schedule);
  return schedule;
}

void OptionSpace::bind(Knobs& knobs, Schedule& schedule) const {
  bind_fusion(knobs, schedule);
  const std::vector<Run> runs = fusion_.runs(schedule.fusion_choices());
  for (int index = 0; index < fusion_.stage_count(); ++index) {
    const auto led = std::ranges::find(runs, index, [](const Run& run) { return run.front(); });
    StageSchedule& stage = schedule.stages[index];
    bind_tasks(knobs, stage, index, led == runs.end() ? Run{} : *led);
    bind_loops(knobs, stage, index, stage.fusion.placement == Placement::Separate);
  }
}

void OptionSpace::bind_fusion(Knobs& knobs, Schedule& schedule) const {
  constexpr std::array kPlacementNames{"separate", "epilogue", "inline"};
  int live_before = 0;
  bool shares = false;
  for (int index = 0; index < fusion_.stage_count(); ++index) {
    const StageFreedom& freedom = fusion_.freedom(index);
    FusionChoice& choice = schedule.stages[index].fusion;
    std::vector<std::pair<std::string, Placement>> placements;
    placements.reserve(freedom.placements.size());
    for (const Placement each : freedom.placements)
      placements.emplace_back(kPlacementNames.at(static_cast<size_t>(each)), each);
    knobs.choice(fmt::format("s{}.place", index), choice.placement, placements, true);

    const bool live = choice.placement == Placement::Separate;
    if (index > 0 && fusion_.freedom(index - 1).group == freedom.group) {
      knobs.flag(fmt::format("s{}.join", index), choice.joins, live && live_before > 0);
      shares = shares || (choice.joins && live && live_before > 0);
    }
    live_before += live ? 1 : 0;
    if (index + 1 < fusion_.stage_count() && fusion_.freedom(index + 1).group == freedom.group)
      continue;
    for (size_t i = 0; i < freedom.shared_axes.size(); ++i) {
      const int64_t extent = fusion_.pipeline().stages[index].extents[freedom.shared_axes[i]];
      knobs.number(fmt::format("g{}.a{}.tile", freedom.group, freedom.shared_axes[i]),
                   schedule.shared_tiles[freedom.group][i], tile_sizes(1, extent), shares);
    }
    live_before = 0;
    shares = false;
  }
}

void OptionSpace::bind_tasks(Knobs& knobs, StageSchedule& schedule, int index,
                             const Run& run) const {
  const Stage& stage = fusion_.pipeline().stages[index];
  const std::string prefix = fmt::format("s{}.", index);
  knobs.number(prefix + "threads", schedule.threads, doublings(1, target_.threads), !run.empty());
  const bool threaded = !run.empty() && schedule.threads > 1;
  knobs.number(prefix + "tasks", schedule.tasks_per_thread, {1, 2, 4, 8}, threaded);
  knobs.choice(prefix + "spread", schedule.spread_axis,
               axis_choices("balanced", stage.parallel_axes(), 2), threaded);
  if (const int axis = longest_reduced_axis(stage); axis != kNoAxis) {
    // The partial results have to stay small.
    const int64_t outputs = product({stage.extents.begin(), stage.extents.begin() + stage.rank});
    const int64_t most = std::min<int64_t>(
        {stage.extents[axis], 4 * int64_t{target_.threads}, kMaxPackedBytes / 8 / outputs});
    knobs.number(prefix + "split", schedule.splits, doublings(1, std::max<int64_t>(most, 1)),
                 run.size() == 1);
  }
}

void OptionSpace::bind_loops(Knobs& knobs, StageSchedule& schedule, int index, bool live) const {
  const Stage& stage = fusion_.pipeline().stages[index];
  const std::string prefix = fmt::format("s{}.", index);
  const std::vector<int> axes = stage.long_axes(0, stage.axis_count());
  knobs.choice(prefix + "vector", schedule.vector_axis, axis_choices("none", axes), live);
  knobs.number(prefix + "vector_bits", schedule.vector_bits,
               doublings(128, target_.isa.vector_bits), live && schedule.vector_axis != kNoAxis);
  knobs.choice(prefix + "reduce_inner", schedule.reduce_inner,
               axis_choices("natural", stage.reduced_axes(), 2),
               live && schedule.vector_axis < stage.rank);

  std::vector<int> tileable;
  size_t tiled = 0;
  for (const int axis : axes) {
    const int64_t extent = stage.extents[axis];
    Shape counts = register_counts();
    std::erase_if(counts, [&](int64_t count) {
      return count > std::min<int64_t>(extent, target_.isa.vector_registers);
    });
    knobs.number(fmt::format("{}a{}.registers", prefix, axis), schedule.registers[axis], counts,
                 live && (axis < stage.rank || axis == innermost_reduced_axis(stage, schedule)));
    if (axis >= stage.rank && axis != longest_reduced_axis(stage)) continue;
    knobs.number(fmt::format("{}a{}.tile", prefix, axis), schedule.tiles[axis],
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
    knobs.choice(fmt::format("{}pack{}", prefix, i), schedule.packing[i],
                 {{"none", Packing::None},
                  {"panel", Packing::Panel},
                  {"tile", Packing::Tile},
                  {"whole", Packing::Whole}},
                 live);
  }
}

std::optional<Violation> OptionSpace::violation_at(const Point& point) const {
  Knobs knobs(point);
  Schedule whole = Schedule::naive(fusion_);
  bind(knobs, whole);
  const Fused fused = fusion_.apply(whole.fusion_choices());
  for (const Run& run : fused.runs) {
    for (const int index : run) {
      const Stage& stage = fused.pipeline.stages[index];
      const StageSchedule& schedule = whole.stages[index];
      std::vector<const void*> sides;
      for (const int64_t& side : schedule.registers) sides.push_back(&side);
      if (registers_used(stage, schedule) > target_.isa.vector_registers) {
        return Violation{fmt::format("the tile needs more than this CPU's {} registers",
                                     target_.isa.vector_registers),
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

}  // namespace tuneyard::cpu
