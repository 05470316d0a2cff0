// The CPU's knobs: the one place that names them, lists their values and constrains them.
#include "kernels/cpu/option_space.h"

#include <algorithm>

#include "kernels/cpu/codegen.h"
#include "kernels/cpu/limits.h"
#include "kernels/cpu/pairs.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/streams.h"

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

void bind_loops(Knobs& knobs, StageSchedule& schedule, const Stage& stage, const StageRole& role,
                const Target& target, bool has_large_buffer) {
  const std::string& prefix = role.prefix;
  const bool live = role.is_live;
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
    if (role.is_in_sweep || (axis >= stage.rank && axis != stage.longest_reduced_axis())) continue;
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
  if (!role.is_in_sweep) {
    knobs.choice(prefix + "remainder", schedule.remainder,
                 {{"shorten", Remainder::Shorten}, {"overlap", Remainder::Overlap}},
                 live && std::ranges::any_of(stage.parallel_axes(), is_ragged));
  }
  if (!role.is_in_sweep && has_large_buffer)
    knobs.flag(prefix + "prefetch", schedule.prefetches, live && schedule.vector_axis < stage.rank);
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

void bind_pairs(Knobs& knobs, StageSchedule& schedule, const StageRole& role, int axis) {
  if (axis == kNoAxis) return;
  const auto is_packed = [](Packing each) { return each != Packing::None; };
  knobs.flag(role.prefix + "pairs", schedule.has_pairs,
             role.is_live && schedule.vector_axis == axis &&
                 std::ranges::none_of(schedule.packing, is_packed));
}

void bind_sweep(Knobs& knobs, SweepSchedule& sweep, int number, const Target& target) {
  knobs.number(knobs.name("w{}.threads", number), sweep.threads, doublings(1, target.threads),
               sweep.is_used);
  knobs.number(knobs.name("w{}.tasks", number), sweep.tasks_per_thread, {1, 2, 4, 8, 16, 32},
               sweep.is_used && sweep.threads > 1);
  if (sweep.blocks.size() == 1) return;
  const bool has_rows = product({sweep.blocks.begin(), sweep.blocks.end() - 1}) > 1;
  knobs.flag(knobs.name("w{}.rows_innermost", number), sweep.has_rows_innermost,
             sweep.is_used && has_rows);
}

/// One option for all stages, so that a planner can set it for a kernel that it knows nothing of.
void bind_nontemporal(Knobs& knobs, Schedule& schedule, const std::vector<StageRole>& roles,
                      const Lowered& lowered) {
  bool is_live = false;
  for (size_t i = 0; i < roles.size(); ++i)
    is_live |= roles[i].is_live && !roles[i].is_in_sweep &&
               schedule.stages[i].vector_axis >= lowered.stages[i].rank;
  knobs.flag(kNontemporal, schedule.stages[0].is_nontemporal, is_live);
  // A sweep's keys and values are what the caches should keep.
  for (size_t i = 1; i < roles.size(); ++i)
    schedule.stages[i].is_nontemporal = schedule.stages[0].is_nontemporal && !roles[i].is_in_sweep;
}

bool has_stores_to_stream(const Lowered& lowered) {
  const Pipeline& pipeline = lowered.fusion.pipeline();
  return std::ranges::any_of(pipeline.stages, [&](const Stage& stage) {
    return stage.buffer < pipeline.argument_count &&
           may_stream_stores(pipeline.buffers[stage.buffer], lowered.target.isa);
  });
}

std::optional<Violation> violation_in(const Knobs& knobs, const Stage& stage,
                                      const StageSchedule& schedule,
                                      const std::vector<TensorInfo>& buffers,
                                      const Lowered& lowered) {
  const Target& target = lowered.target;
  std::vector<const void*> sides;
  for (const int64_t& side : schedule.registers) sides.push_back(&side);
  if (registers_used(stage, schedule) > target.isa.vector_registers) {
    return Violation{fmt::format("the tile needs more than this CPU's {} registers",
                                 target.isa.vector_registers),
                     knobs.parameters_of(sides)};
  }
  if (!compiles_quickly(stage, schedule, buffers) ||
      !leftovers_compile_quickly(stage, schedule, buffers, lowered.online.base.varying)) {
    sides.push_back(&schedule.unroll);
    if (registers_used(stage, schedule) * schedule.unroll == 1) sides = {&schedule.vector_axis};
    return Violation{"the unrolled code would be too large", knobs.parameters_of(sides)};
  }
  for (int i = 0; i < count_of(stage.operands); ++i) {
    if (packed_bytes(stage, schedule, i) <= kMaxPackedBytes) continue;
    return Violation{"the packed operand would be too large",
                     knobs.parameters_of({&schedule.packing[i]})};
  }
  return std::nullopt;
}

std::optional<Violation> violation_in_sweep(const Knobs& knobs, const Schedule& whole, int number,
                                            const Lowered& lowered) {
  const SweepSchedule& sweep = whole.sweeps[number];
  const tile::Program program = sweep_alone(lowered, number, sweep);
  const tile::Launch& launch = program.launches[0];
  const std::vector<TensorInfo> buffers = buffers_in(program, launch);
  for (const auto& local : launch.locals) {
    if (buffers[local.first].bytes() <= kMaxPackedBytes / 16) continue;
    std::vector<const void*> blocks;
    for (const int64_t& block : sweep.blocks) blocks.push_back(&block);
    return Violation{"the blocks would be too large", knobs.parameters_of(blocks)};
  }
  for (const tile::Operation* operation : operations_in(launch.body)) {
    if (operation->schedule == tile::kNoSchedule) continue;
    const StageSchedule& schedule = whole.stages[operation->schedule];
    if (auto found = violation_in(knobs, operation->stage, schedule, buffers, lowered))
      return found;
  }
  return std::nullopt;
}

std::optional<Violation> violation_of(const Knobs& knobs, const Schedule& whole,
                                      const Lowered& lowered) {
  const Fused fused = lowered.fusion.apply(whole.fusion_choices(lowered.online));
  for (const Run& run : fused.runs) {
    for (const int index : run) {
      if (auto found = violation_in(knobs, fused.pipeline.stages[index], whole.stages[index],
                                    fused.pipeline.buffers, lowered))
        return found;
    }
  }
  for (int number = 0; number < count_of(whole.sweeps); ++number) {
    if (!whole.sweeps[number].is_used) continue;
    if (auto found = violation_in_sweep(knobs, whole, number, lowered)) return found;
  }
  return std::nullopt;
}

}  // namespace

KnobSpace<Schedule> option_space(const Lowered& lowered, const std::vector<Schedule>& suggestions) {
  const bool has_streams = may_stream(lowered.fusion.pipeline());
  std::vector<bool> has_large;
  has_large.reserve(lowered.stages.size());
  for (const Stage& stage : lowered.stages)
    has_large.push_back(has_much_to_prefetch(stage, lowered.online.base.buffers));
  const bool has_stores = has_stores_to_stream(lowered);
  const auto bind = [&, has_streams, has_stores, has_large](Knobs& knobs, Schedule& schedule) {
    const std::vector<StageRole> roles = bind_structure(knobs, lowered.online, schedule);
    for (size_t index = 0; index < roles.size(); ++index) {
      const StageRole& role = roles[index];
      const Stage& stage = lowered.stages[index];
      if (!role.is_in_sweep)
        bind_tasks(knobs, schedule.stages[index], stage, role.prefix, role.run, lowered.target);
      bind_loops(knobs, schedule.stages[index], stage, role, lowered.target, has_large[index]);
      if (!role.is_in_sweep)
        bind_pairs(knobs, schedule.stages[index], role,
                   pair_axis(stage, lowered.online.base.buffers));
    }
    for (int number = 0; number < count_of(schedule.sweeps); ++number)
      bind_sweep(knobs, schedule.sweeps[number], number, lowered.target);
    if (has_streams) bind_nontemporal(knobs, schedule, roles, lowered);
    if (has_stores) knobs.flag("streaming_stores", schedule.stages[0].streams_stores, true);
  };
  const auto check = [&](const Knobs& knobs, const Schedule& schedule) {
    return violation_of(knobs, schedule, lowered);
  };
  return {Schedule::naive(lowered.online), bind, check, suggestions};
}

}  // namespace tuneyard::cpu
