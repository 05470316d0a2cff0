// Triton's knobs, and their limits.
#include <algorithm>

#include "kernels/triton/schedule.h"
#include "support/text.h"

namespace tuneyard::triton {
namespace {

void bind_launch(Knobs& knobs, const Lowered& lowered, int index, LaunchSchedule& schedule) {
  const Outline& outline = lowered.outlines[index];
  const tile::Launch& launch = lowered.program.launches[index];
  const auto name = [&](std::string_view what) { return knobs.name("t{}.{}", index, what); };
  bool loops = false;
  int64_t tasks = 1;
  int cut = 0;
  for (int dim = 0; dim < count_of(outline.blocks); ++dim) {
    knobs.number(knobs.name("t{}.d{}.block", index, dim), schedule.blocks[dim], outline.blocks[dim],
                 true);
    const int64_t count = ceil_div(launch.dims[dim].extent, schedule.blocks[dim]);
    const bool is_in_grid = dim < count_of(outline.grid);
    if (is_in_grid) tasks = product({tasks, count});
    cut += is_in_grid && count > 1 ? 1 : 0;
    loops = loops || (!is_in_grid && count > 1);
  }
  knobs.number(name("warps"), schedule.warps, doublings(1, outline.has_dots ? 8 : 16), true);
  if (outline.split_dim != tile::kNoDim) {
    knobs.number(name("split"), schedule.splits, outline.splits,
                 schedule.blocks[outline.split_dim] < launch.dims[outline.split_dim].extent);
  }
  if (outline.reread_bytes > 0) knobs.flag(name("keep_rows"), schedule.keeps_rows, true);
  if (!outline.has_dots) return;
  knobs.number(name("stages"), schedule.stages,
               lowered.target.is_nvidia() ? Shape{1, 2, 3, 4, 5, 6} : Shape{1, 2, 3}, loops);
  if (outline.has_descriptors) knobs.flag(name("descriptors"), schedule.uses_descriptors, true);
  if (launch.sweep && launch.sweep->unmasked.empty()) return;
  knobs.number(name("group"), schedule.group, doublings(1, 16), cut > 1);
  if (launch.sweep) return;
  knobs.flag(name("persistent"), schedule.is_persistent, tasks > lowered.target.multiprocessors);
}

Schedule naive_schedule(const Lowered& lowered) {
  Schedule schedule;
  for (const Outline& outline : lowered.outlines) {
    Shape& blocks = schedule.emplace_back().blocks;
    for (const Shape& values : outline.blocks) blocks.push_back(values[0]);
  }
  return schedule;
}

}  // namespace

std::string broken_limit(const Lowered& lowered, int index, const LaunchSchedule& schedule) {
  const gpu::Target& target = lowered.target;
  tile::Launch launch = lowered.program.launches[index];
  for (size_t dim = 0; dim < launch.dims.size(); ++dim)
    launch.dims[dim].block = schedule.blocks[dim];
  const int64_t threads = schedule.warps * target.warp;
  if (threads > target.block_threads)
    return fmt::format("a block of this GPU has at most {} threads", target.block_threads);
  int64_t shared_bytes = 0;
  int64_t accumulators = 0;
  for (const tile::Operation* operation : operations_in(std::as_const(launch.body))) {
    const auto block = [&](int axis) { return block_of(launch, *operation, axis); };
    const auto dot = dot_of(lowered.program, launch, *operation);
    if (!dot) {
      Shape sides;
      for (const int axis : operation->stage.long_axes()) sides.push_back(block(axis));
      // A long expression is unrolled for each element of a thread.
      const int64_t most = std::clamp<int64_t>(8000 / operation->stage.value->size, 1, 128);
      if (product(sides) > most * threads) return "a tile needs too many registers of each thread";
      continue;
    }
    const auto [rows, columns] = dot->sides;
    accumulators += block(rows) * block(columns);
    const std::array<ExprPtr, 2> factors = *tile::factors_of(operation->stage);
    for (const int side : {0, 1}) {
      const ExprPtr& factor = factors[side == 0 ? dot->row_factor : 1 - dot->row_factor];
      const auto is_held = [&](const ExprPtr& read) { return launch.locals.contains(read->id); };
      const int64_t elements = block(dot->sides[side]) * block(dot->depth);
      // AMD's pipeline has its last stage in registers.
      const int64_t copies = std::max<int64_t>(schedule.stages - (target.is_nvidia() ? 0 : 1), 1);
      shared_bytes += elements * bytes_of(dot->type) *
                      (std::ranges::all_of(reads_in(factor), is_held) ? 1 : copies);
      const bool has_units = dot->is_tf32 || is_16_bit_float(dot->type) || !target.is_nvidia();
      if (elements > 128 * threads ||
          (!has_units && block(rows) * block(columns) * block(dot->depth) > 4096 * threads))
        return "a tile needs too many registers of each thread";
    }
    if (schedule.uses_descriptors && schedule.is_persistent)
      shared_bytes += block(rows) * block(columns) *
                      bytes_of(lowered.program.buffers[operation->stage.buffer].type);
  }
  if (accumulators > 128 * threads) return "a tile needs too many registers of each thread";
  if (shared_bytes > target.shared_bytes - (target.is_nvidia() ? 1024 : 0)) {
    return fmt::format("a block of this GPU has only {} of shared memory",
                       format_bytes(target.shared_bytes));
  }
  return "";
}

std::unique_ptr<KnobSpace<Schedule>> option_space(const Lowered& lowered,
                                                  const gpu::Lowered* typical) {
  Schedule naive = naive_schedule(lowered);
  for (int index = 0; index < count_of(naive); ++index) {
    if (!broken_limit(lowered, index, naive[index]).empty()) return nullptr;
  }
  const auto bind = [&](Knobs& knobs, Schedule& schedule) {
    for (int index = 0; index < count_of(schedule); ++index)
      bind_launch(knobs, lowered, index, schedule[index]);
  };
  const std::vector<Schedule> suggestions = typical != nullptr
                                                ? suggest_for_typical(lowered, Lowered(*typical))
                                                : suggest_schedules(lowered);
  const auto check = [&, usual = suggestions.front()](
                         const Knobs& knobs, const Schedule& schedule) -> std::optional<Violation> {
    for (int index = 0; index < count_of(schedule); ++index) {
      const LaunchSchedule& own = schedule[index];
      // As they will be once the point is canonical.
      LaunchSchedule effective = own;
      if (knobs.is_idle(&own.stages)) effective.stages = usual[index].stages;
      if (knobs.is_idle(&own.is_persistent)) effective.is_persistent = usual[index].is_persistent;
      std::string reason = broken_limit(lowered, index, effective);
      if (reason.empty()) continue;
      std::vector<const void*> fields{&own.stages, &own.is_persistent};
      for (const int64_t& block : own.blocks) fields.push_back(&block);
      fields.push_back(&own.warps);
      return Violation{std::move(reason), knobs.parameters_of(fields)};
    }
    return std::nullopt;
  };
  return std::make_unique<KnobSpace<Schedule>>(std::move(naive), bind, check, suggestions);
}

}  // namespace tuneyard::triton
