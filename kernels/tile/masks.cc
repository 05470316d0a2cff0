// Bounds for a sweep's loop, from the conditions on indices that mask its terms.
#include <algorithm>

#include "ir/interval.h"
#include "kernels/tile/passes.h"

namespace tuneyard::tile {
namespace {

ExprPtr extreme_of(Op op, const ExprPtr& a, const ExprPtr& b) {
  return same(a, b) ? a : make_operation(op, {a, b});
}

class BlockSolver {
 public:
  explicit BlockSolver(const Launch& launch) : dims_(launch.dims), swept_(launch.sweep->dim) {
    for (const Dim& dim : dims_) numbers_.ranges.push_back({0, dim.blocks()});
    numbers_.ranges[swept_].end = dims_[swept_].parts();
  }

  /// Those of `within` in which each fact is at least 0 for some element, or else for all.
  std::optional<Blocks> solve(const std::vector<Affine>& facts, bool for_all, Blocks within) const {
    for (const Affine& fact : facts) {
      Affine rest = fact.constant;
      for (const auto& [dim, factor] : fact.terms) {
        const Dim& cut = dims_[dim];
        if ((factor > 0) != for_all) rest += factor * (std::min(cut.block, cut.extent) - 1);
        if (dim != swept_ && cut.blocks() > 1) rest += Affine::variable(dim) * (factor * cut.block);
      }
      const int64_t step = fact.coefficient(swept_) * dims_[swept_].block;
      const Interval room = numbers_.interval(rest);
      if (step == 0 || std::max(-room.low, room.high) + 2 * Wide{std::abs(step)} > INT32_MAX)
        return std::nullopt;
      if (step < 0) {
        within.end = least(within.end, quotient(rest - step, -step));
      } else {
        within.begin = greatest(within.begin, quotient(rest * -1 + (step - 1), step));
      }
    }
    return within;
  }

  ExprPtr least(const ExprPtr& a, const ExprPtr& b) const {
    if (is_at_most(a, b)) return a;
    return is_at_most(b, a) ? b : extreme_of(Op::Min, a, b);
  }

  ExprPtr greatest(const ExprPtr& a, const ExprPtr& b) const {
    if (is_at_most(b, a)) return a;
    return is_at_most(a, b) ? b : extreme_of(Op::Max, a, b);
  }

  /// Whether that can be proved.
  bool is_at_most(const ExprPtr& a, const ExprPtr& b) const {
    const auto x = as_affine(a);
    const auto y = as_affine(b);
    if (x && y) return numbers_.interval(*y - *x).low >= 0;
    return same(a, b) || numbers_.interval(a).high <= numbers_.interval(b).low;
  }

 private:
  /// Rounded down.
  static ExprPtr quotient(Affine value, int64_t divisor) {
    const auto divides = [&](const auto& term) { return term.second % divisor == 0; };
    if (!std::ranges::all_of(value.terms, divides))
      return make_operation(Op::Divide, {expr_of(value), make_int32(divisor)});
    for (auto& term : value.terms) term.second /= divisor;
    value.constant = floor_div(value.constant, divisor);
    return expr_of(value);
  }

  const std::vector<Dim>& dims_;
  int swept_;
  KnownBounds numbers_;
};

/// Takes the masks out of `operation`, and adds what must hold for that, in the dims' indices.
void unmask(Operation& operation, int swept, std::vector<Affine>& facts) {
  KnownBounds anywhere;
  for (const int64_t extent : operation.stage.extents) anywhere.ranges.push_back({0, extent});
  const auto change = [&](const ExprPtr& node) {
    if (node->op != Op::Select) return node;
    const ExprPtr& taken = node->args[1];
    const ExprPtr& otherwise = node->args[2];
    // Of two constants, as in a mask that is added, the lesser one masks.
    const bool outcome = std::pair(taken->size, taken->value.real) >=
                         std::pair(otherwise->size, otherwise->value.real);
    KnownBounds inside = anywhere;
    if (!inside.assume(node->args[0], outcome)) return node;
    std::vector<Affine> needed;
    for (const Affine& fact : inside.facts) {
      Affine& in_dims = needed.emplace_back(fact.constant);
      for (const auto& [axis, factor] : fact.terms) {
        if (operation.dims[axis] == kNoDim || operation.dims[axis] > swept) return node;
        in_dims += Affine::variable(operation.dims[axis]) * factor;
      }
      if (in_dims.coefficient(swept) == 0) return node;
    }
    for (const Affine& fact : needed) {
      if (std::ranges::count(facts, fact) == 0) facts.push_back(fact);
    }
    return outcome ? taken : otherwise;
  };
  operation.stage.value = rewrite(operation.stage.value, change);
  if (operation.stage.epilogue)
    operation.stage.epilogue = rewrite(operation.stage.epilogue, change);
}

void add_loop(Block& block, Loop loop, const Blocks& blocks, const BlockSolver& solver) {
  if (solver.is_at_most(blocks.end, blocks.begin)) return;
  loop.begin = blocks.begin;
  loop.end = blocks.end;
  block.push_back({std::move(loop)});
}

}  // namespace

void skip_masked_blocks(Launch& launch) {
  const Sweep& sweep = *launch.sweep;
  if (sweep.unmasked.empty() || launch.dims[sweep.dim].blocks() == 1) return;
  const BlockSolver solver(launch);
  const Blocks share = share_of(launch, sweep.dim);
  const std::optional<Blocks> live = solver.solve(sweep.unmasked, false, share);
  if (!live || (same(live->begin, share.begin) && same(live->end, share.end))) return;
  const auto place = sweep_loop(launch);
  Loop& loop = std::get<Loop>(place->what);
  loop.begin = live->begin;
  loop.end = live->end;
  if (!sweep.masked_terms_count) return;

  const ExprPtr counts = make_read(sweep.masked_terms_count->stage.buffer, ScalarType::Int32, {});
  Block rest{{*sweep.masked_terms_count}};
  const ExprPtr begin = solver.least(live->begin, share.end);
  for (const Blocks& masked :
       {Blocks{share.begin, begin}, Blocks{solver.greatest(live->end, begin), share.end}}) {
    if (solver.is_at_most(masked.end, masked.begin)) continue;
    add_loop(rest, loop, {masked.begin, make_operation(Op::Multiply, {masked.end, counts})},
             solver);
  }
  launch.body.insert(std::next(place), rest.begin(), rest.end());
}

void peel_interior(Launch& launch, const VaryingExtents& varying) {
  const auto place = sweep_loop(launch);
  const int swept = launch.sweep->dim;
  const Dim& dim = launch.dims[swept];
  if (place == launch.body.end() || dim.blocks() == 1) return;
  const Loop border = std::get<Loop>(place->what);
  Loop interior = border;
  interior.has_whole_blocks = true;
  std::vector<Affine> facts;
  for (Operation* operation : operations_in(interior.body)) unmask(*operation, swept, facts);
  const bool varies = varying.contains(dim.extent);
  if (!varies && dim.extent % dim.block != 0)
    facts.push_back(dim.extent - 1 - Affine::variable(swept));
  const BlockSolver solver(launch);
  const Blocks all = blocks_of(launch, border);
  std::optional<Blocks> plain = solver.solve(facts, true, all);
  if ((facts.empty() && !varies) || !plain) return;
  if (varies) {
    const ExprPtr whole_blocks =
        make_operation(Op::Divide, {extent_in_call(varying, dim.extent), make_int32(dim.block)});
    plain->end = extreme_of(Op::Min, plain->end, whole_blocks);
  }
  const ExprPtr begin =
      same(plain->begin, all.begin) ? all.begin : solver.least(plain->begin, all.end);
  const ExprPtr end = solver.greatest(plain->end, begin);
  Block loops;
  add_loop(loops, border, {all.begin, begin}, solver);
  add_loop(loops, interior, {begin, end}, solver);
  add_loop(loops, border, {end, all.end}, solver);
  launch.body.insert(launch.body.erase(place), loops.begin(), loops.end());
}

}  // namespace tuneyard::tile
