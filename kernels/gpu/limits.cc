#include "kernels/gpu/limits.h"

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace tuneyard::gpu {
namespace {

void collect_reads(const ExprPtr& expr, const std::vector<StagedTile>& staged,
                   std::vector<ExprPtr>& reads) {
  const auto is_it = [&](const ExprPtr& other) { return same(other, expr); };
  if (std::ranges::any_of(staged, is_it, &StagedTile::operand)) return;
  if (expr->op == Op::Read && expr->id != kReductionResult && std::ranges::none_of(reads, is_it))
    reads.push_back(expr);
  for (const ExprPtr& arg : expr->args) collect_reads(arg, staged, reads);
}

using Fields = std::vector<const void*>;

template <typename... Lists>
Fields each_of(const Lists&... lists) {
  Fields fields;
  (std::ranges::for_each(lists, [&](const auto& field) { fields.push_back(&field); }), ...);
  return fields;
}

Fields operator+(Fields a, const Fields& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Fields thread_fields(const StageSchedule& schedule) {
  return schedule.matrix ? each_of(schedule.warps) : each_of(schedule.threads);
}

Fields tile_fields(const StageSchedule& schedule) {
  return schedule.matrix ? each_of(schedule.fragments) + Fields{&schedule.depth}
                         : each_of(schedule.registers, schedule.steps);
}

Fields every_field(const StageSchedule& schedule) {
  return each_of(schedule.threads, schedule.registers, schedule.staging) +
         Fields{&schedule.matrix, &schedule.fusion.joins, &schedule.is_async};
}

}  // namespace

double over_axes(const ExprPtr& expr, const Shape& counts) {
  double total = 1;
  for (int axis = 0; axis < count_of(counts); ++axis) {
    if (expr->uses(axis)) total *= real(counts[axis]);
  }
  return total;
}

std::vector<ExprPtr> unstaged_reads(const ExprPtr& expr, const std::vector<StagedTile>& staged) {
  std::vector<ExprPtr> reads;
  collect_reads(expr, staged, reads);
  return reads;
}

ThreadUsage usage_of(const Stage& stage, const StagePlan& plan) {
  constexpr double kCap = 1e12;
  const double words = bytes_of(stage.value->type) > 4 ? 2 : 1;
  const double places = real(product(plan.registers));
  const double unrolled = real(std::min(plan.unroll, product(plan.steps)));
  double held = real(plan.results) * words;
  double passing = 24;
  double per_step = 0;
  double code = places * unrolled * (plan.matrix ? 4 : real(stage.value->size)) +
                real(plan.results) * (real(stage.epilogue ? stage.epilogue->size : 1) +
                                      4 * std::log2(real(plan.reducers)));
  for (const StagedTile& tile : plan.staged) {
    const double turns = std::ceil(real(product(tile.runs())) / real(plan.thread_count));
    const double waiting = plan.copies_directly ? 1 : real(std::max<int64_t>(plan.ahead, 1));
    if (!plan.copies_directly || tile.element->op != Op::Read)
      held += waiting * turns * real(ceil_div(tile.run * bytes_of(tile.type), 4));
    passing += 3 * turns + (tile.element->op == Op::Read ? 0 : turns * real(tile.run));
    per_step +=
        (plan.matrix ? 2 * bytes_of(tile.type) : words) * over_axes(tile.operand, plan.registers);
    code += turns * real(tile.run * (tile.element->size + 4));
  }
  for (const ExprPtr& read : unstaged_reads(stage.value, plan.staged))
    passing += (words + 0.5) * over_axes(read, plan.registers) * unrolled;
  if (!plan.copies_directly) code *= real(std::max<int64_t>(plan.ahead, 1));
  const auto whole = [&](double value) { return static_cast<int64_t>(std::min(value, kCap)); };
  return {whole(held), whole(held + passing + 2 * per_step),
          whole(held + passing + std::max(2.0, plan.matrix ? 2 : unrolled) * per_step),
          whole(code)};
}

bool compiles_quickly(const Stage& stage, const StagePlan& plan) {
  constexpr int64_t kMostCode = 6000;
  const bool is_plain = product(plan.registers) * plan.unroll == 1 && plan.staged.empty();
  return is_plain || usage_of(stage, plan).code <= kMostCode;
}

std::optional<Violation> violation_of(const Lowered& lowered, const Schedule& schedule,
                                      const Knobs& knobs, const Point& naive) {
  const Target& target = lowered.target;
  const auto [program, plans] = plan_program(lowered, schedule);
  const StageSchedule no_options;
  for (size_t number = 0; number < plans.size(); ++number) {
    const tile::Launch& tiles = program.launches[number];
    const LaunchPlan& launch = plans[number];
    const std::vector<const tile::Operation*> operations = operations_in(tiles.body);
    const auto options_of = [&](size_t i) -> const StageSchedule& {
      const int index = operations[i]->schedule;
      return index == tile::kNoSchedule ? no_options : schedule.stages[index];
    };
    const SweepSchedule* sweep = tiles.sweep ? &schedule.sweeps[tiles.sweep->number] : nullptr;
    // Sizes are to blame as long as any can shrink, and only then the choices around them.
    const auto blame = [&](std::string reason, const Fields& sizes) {
      Fields all = sweep == nullptr ? Fields() : each_of(sweep->blocks) + Fields{&sweep->threads};
      for (size_t i = 0; i < operations.size(); ++i) all = all + every_field(options_of(i));
      Violation violation{std::move(reason)};
      for (const Fields& fields :
           {sizes, all, Fields{sweep == nullptr ? nullptr : &sweep->is_used}}) {
        violation.parameters = knobs.parameters_of(fields);
        const auto is_naive = [&](int i) { return knobs.point()[i] == naive[i]; };
        if (!std::ranges::all_of(violation.parameters, is_naive)) break;
      }
      return violation;
    };
    for (size_t i = 0; i < operations.size(); ++i) {
      if (launch.stages[i].thread_count <= target.block_threads) continue;
      return blame(fmt::format("a block of this GPU has at most {} threads", target.block_threads),
                   thread_fields(options_of(i)));
    }
    Fields occupancy;
    for (size_t i = 0; i < operations.size() && occupancy.empty(); ++i) {
      if (&options_of(i) != &no_options) occupancy = {&options_of(i).min_blocks};
    }
    const int64_t min_blocks = launch.lead.min_blocks;
    if (min_blocks > 1 && min_blocks * launch.threads(target) > target.block_threads)
      return blame("so many blocks of this size need not fit on a multiprocessor", occupancy);
    const int64_t registers = Target::registers_for(min_blocks * launch.threads(target));
    for (size_t i = 0; i < operations.size(); ++i) {
      const Stage& stage = operations[i]->stage;
      const StageSchedule& chosen = options_of(i);
      const StagePlan& plan = launch.stages[i];
      if (launch.resident_bytes + plan.shared_bytes() > target.shared_bytes) {
        return blame(fmt::format("a block of this GPU has only {} of shared memory",
                                 format_bytes(target.shared_bytes)),
                     tile_fields(chosen) + thread_fields(chosen) +
                         Fields{&chosen.double_buffer, &chosen.stages} +
                         (sweep == nullptr ? Fields() : each_of(sweep->blocks)));
      }
      if (usage_of(stage, plan).held_registers > registers * 3 / 4) {
        return blame(fmt::format("the tile needs more than a thread's {} registers", registers),
                     tile_fields(chosen) + occupancy + Fields{&chosen.stages});
      }
      if (!compiles_quickly(stage, plan))
        return blame("the unrolled code would be too large",
                     tile_fields(chosen) + Fields{&chosen.unroll, &chosen.stages});
    }
  }
  return std::nullopt;
}

}  // namespace tuneyard::gpu
