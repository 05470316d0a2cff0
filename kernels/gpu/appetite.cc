#include "kernels/gpu/appetite.h"

#include <algorithm>
#include <cmath>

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

Appetite appetite_of(const Stage& stage, const StagePlan& plan) {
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
    held += turns * real(ceil_div(tile.run * bytes_of(tile.type), 4));
    passing += 3 * turns + (tile.element->op == Op::Read ? 0 : turns * real(tile.run));
    per_step += (plan.matrix ? 4 : words) * over_axes(tile.operand, plan.registers);
    code += turns * real(tile.run * (tile.element->size + 4));
  }
  for (const ExprPtr& read : unstaged_reads(stage.value, plan.staged))
    passing += (words + 0.5) * over_axes(read, plan.registers) * unrolled;
  const auto whole = [&](double value) { return static_cast<int64_t>(std::min(value, kCap)); };
  return {whole(held), whole(held + passing + 2 * per_step),
          whole(held + passing + std::max(2.0, plan.matrix ? 2 : unrolled) * per_step),
          whole(code)};
}

}  // namespace tuneyard::gpu
