// A maximum, and sums of terms that have a factor exp(x - maximum), in one sweep (Milakov and
// Gimelshein, 2018). Each block takes the maximum so far, and rescales the sums before it.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "ir/functions.h"
#include "ir/interval.h"
#include "kernels/tile/contraction.h"
#include "kernels/tile/sweep_builder.h"

namespace tuneyard::tile {
namespace {

bool is_rounding(const ExprPtr& expr) {
  return expr->op == Op::RoundToFloat16 || expr->op == Op::RoundToBFloat16;
}

bool is_minus_infinity(const ExprPtr& expr) { return constant_value(expr) == -HUGE_VAL; }

/// A term that is `fill` wherever `condition` does not have the value `outcome`.
struct Mask {
  ExprPtr condition;
  bool outcome = true;
  ExprPtr unmasked;
  ExprPtr fill;
};

std::optional<Mask> mask_of(const ExprPtr& term) {
  if (is_rounding(term)) {
    std::optional<Mask> inner = mask_of(term->args[0]);
    if (!inner) return std::nullopt;
    inner->unmasked = with_args(term, {inner->unmasked});
    inner->fill = with_args(term, {inner->fill});
    return inner;
  }
  for (int i = 0; i < 2 && term->op == Op::Add; ++i) {
    if (auto added = mask_of(term->args[i]); added && is_minus_infinity(added->fill))
      return Mask{added->condition, added->outcome, term, added->fill};
  }
  if (term->op != Op::Select) return std::nullopt;
  const std::optional<double> taken = constant_value(term->args[1]);
  const std::optional<double> otherwise = constant_value(term->args[2]);
  if (!taken && !otherwise) return std::nullopt;
  const bool outcome = otherwise && (!taken || *taken > *otherwise);
  if (!(*(outcome ? otherwise : taken) < HUGE_VAL)) return std::nullopt;
  return Mask{term->args[0], outcome, term->args[outcome ? 1 : 2], term->args[outcome ? 2 : 1]};
}

/// exp(c * (x - maximum)) for a constant c above 0, as one of the sums has it.
struct Exponential {
  ExprPtr call;
  ExprPtr difference;
  double factor = 1;  ///< c, for powers of two.

  ExprPtr of(const ExprPtr& x, const ExprPtr& maximum) const {
    const ExprPtr below = make_operation(Op::Subtract, {x, maximum});
    if (call->type != ScalarType::Float32 || factor < 0x1p-64 || factor > 0x1p64)
      return replace(call, difference, below);
    // One multiplication, and on a GPU one instruction more.
    const ExprPtr scale = make_constant(call->type, {.real = round_to(factor, call->type)});
    return make_expr({.op = Op::Call,
                      .type = call->type,
                      .id = *function_named("exp2"),
                      .args = {make_operation(Op::Multiply, {below, scale})},
                      .is_weight = true});
  }
};

struct RescaledSum {
  DependentSum sum;  ///< Without the factors that wait for the end.
  Exponential exponential;
  std::optional<double> floor;  ///< Below which the kernel does not let the maximum go.
  bool is_guarded = false;      ///< Its terms are 0 where the maximum's are masked.
  std::vector<std::pair<Op, ExprPtr>> late_factors;
};

class OnlineSoftmax final : public Recurrence {
 public:
  OnlineSoftmax(SweepBuilder& builder, int first, const ExprPtr& term)
      : builder_(builder), first_(first), term_(term), mask_(mask_of(term)) {
    for (const Dim& dim : builder.launch.dims) bounds_.ranges.push_back({0, dim.extent});
  }

  bool accept(const DependentSum& sum, const Dependence& depends) override {
    depends_ = &depends;
    RescaledSum found{sum};
    found.sum.term = linear_part(sum.term, false, found);
    if (!found.sum.term || (!sums_.empty() && found.floor != sums_[0].floor)) return false;
    // A row with nothing but minus infinity gives NaN, unless it has no term at all.
    if (found.is_guarded && !found.floor && is_minus_infinity(mask_->fill) && !leaves_a_term())
      return false;
    sums_.push_back(std::move(found));
    return true;
  }

  std::vector<ExprPtr> build(const std::function<ExprPtr(const ExprPtr&)>& change) override {
    const ScalarType type = term_->type;
    const ExprPtr score = score_of(change(term_));
    top_ = builder_.row_local("top", type);
    builder_.carry(top_, describe_mask());
    const ExprPtr before = builder_.row_local("before", type);
    add(builder_.assign(before, shift_of(top_)));
    add(builder_.reduce(top_, Op::Max, score, {},
                        make_operation(Op::Max, {top_, SweepBuilder::result_of(top_)})));
    builder_.merge(top_, Op::Max, builder_.part_of(top_));

    std::vector<ExprPtr> values{top_};
    const bool shares_weights = sums_.size() > 1 || !sums_[0].sum.width.empty();
    for (const RescaledSum& each : sums_) {
      const auto& [buffer, name, term, width] = each.sum;
      const ExprPtr scale = shared("scale", each.exponential.of(before, shift_of(top_)));
      const ExprPtr weight = each.exponential.of(score, shift_of(top_));
      ExprPtr rescaled = change(replace(term, each.exponential.call, weight));
      if (shares_weights) rescaled = with_shared_weight(rescaled);
      const ExprPtr sum = builder_.row_local(name, term->type, width);
      builder_.carry(sum, make_constant(term->type, {}), width);
      const ExprPtr earlier = make_operation(Op::Multiply, {sum, make_cast(scale, term->type)});
      add(builder_.reduce(sum, Op::Add, rescaled, width,
                          make_operation(Op::Add, {earlier, SweepBuilder::result_of(sum)})));

      const ExprPtr share = each.exponential.of(shift_of(builder_.part_of(top_)), shift_of(top_));
      builder_.merge(
          sum, Op::Add,
          make_operation(Op::Multiply, {builder_.part_of(sum), make_cast(share, term->type)}),
          width);
      values.push_back(finished(each, sum));
    }
    return values;
  }

  // A total has the error of many roundings, so one more in its reciprocal is lost among them.
  ExprPtr cheapened(const ExprPtr& expr) const override {
    return rewrite(expr, [&](const ExprPtr& node) {
      if (node->op != Op::Divide || builder_.is_of_row(node) || !has_reciprocal(node->args[1]))
        return node;
      const ExprPtr one = make_constant(node->type, {.real = 1});
      return make_operation(Op::Multiply,
                            {node->args[0], make_operation(Op::Divide, {one, node->args[1]})});
    });
  }

 private:
  /// Whether it is a total, whose reciprocal is a normal number unless its weights may count as 0.
  bool has_reciprocal(const ExprPtr& divisor) const {
    if (divisor->op != Op::Max) return divisor->op == Op::Read && is_total(divisor);
    const double least = constant_value(divisor->args[1]).value_or(0);
    return least >= FLT_MIN && least <= 1 && has_reciprocal(divisor->args[0]);
  }

  void add(Operation operation) { builder_.step.push_back({std::move(operation)}); }

  /// `expr` without the factors that can wait, if it is linear in one exponential; else null.
  ExprPtr linear_part(const ExprPtr& expr, bool is_rounded, RescaledSum& found) const {
    const auto within = [&](int arg, bool rounds) -> ExprPtr {
      std::vector<ExprPtr> args = expr->args;
      args[arg] = linear_part(args[arg], rounds, found);
      return args[arg] ? with_args(expr, std::move(args)) : nullptr;
    };
    if (is_call(*expr, "exp") || is_call(*expr, "exp2")) return match(expr, found) ? expr : nullptr;
    if (is_rounding(expr)) return within(0, true);
    if (is_call(*expr, "tf32") || (expr->op == Op::Cast && is_float(expr->args[0]->type)))
      return is_float(expr->type) ? within(0, is_rounded) : nullptr;
    if (expr->op == Op::Select) {
      if (!mask_ || !same(expr->args[0], mask_->condition) ||
          constant_value(expr->args[mask_->outcome ? 2 : 1]) != 0)
        return nullptr;
      found.is_guarded = true;
      return within(mask_->outcome ? 1 : 2, is_rounded);
    }
    if (expr->op != Op::Multiply && expr->op != Op::Divide) return nullptr;
    const bool is_second = expr->op == Op::Multiply &&
                           (!(*depends_)(expr->args[0]) || builder_.is_of_row(expr->args[0]));
    const int own = is_second ? 1 : 0;
    const ExprPtr& other = expr->args[1 - own];
    // A larger weight must not overflow a 16-bit float, nor a smaller one lose its digits.
    if (!(*depends_)(other)) return is_rounded ? nullptr : within(own, false);
    // A row with no terms has a sum of 0, which a late factor could make a NaN.
    if (!builder_.is_of_row(other) || found.is_guarded || other->may_fault ||
        (is_rounded && (expr->op != Op::Divide || !is_total(other))))
      return nullptr;
    found.late_factors.emplace_back(expr->op, other);
    return linear_part(expr->args[own], is_rounded, found);
  }

  /// Whether it is a sum of plain weights, of which the greatest is 1.
  bool is_total(const ExprPtr& expr) const {
    if (expr->op == Op::Cast || (expr->op == Op::Max && constant_value(expr->args[1])))
      return is_total(expr->args[0]);
    return std::ranges::any_of(sums_, [&](const RescaledSum& each) {
      return expr->op == Op::Read && expr->id == each.sum.buffer && each.late_factors.empty() &&
             is_weight(each.sum.term);
    });
  }

  static bool is_weight(const ExprPtr& expr) {
    if (expr->op == Op::Call) return !is_call(*expr, "tf32") || is_weight(expr->args[0]);
    return expr->op != Op::Multiply && expr->op != Op::Divide &&
           (expr->op == Op::Constant ||
            std::all_of(expr->args.begin() + (expr->op == Op::Select ? 1 : 0), expr->args.end(),
                        is_weight));
  }

  bool match(const ExprPtr& call, RescaledSum& found) const {
    ExprPtr difference = call->args[0];
    double scale = is_call(*call, "exp") ? std::numbers::log2e : 1;
    while (difference->op == Op::Multiply || difference->op == Op::Divide) {
      const int own = difference->op == Op::Multiply && constant_value(difference->args[0]) ? 1 : 0;
      const double factor = constant_value(difference->args[1 - own]).value_or(0);
      if (!(factor > 0 && factor < HUGE_VAL)) return false;
      scale *= difference->op == Op::Multiply ? factor : 1 / factor;
      difference = ExprPtr(difference->args[own]);
    }
    if (difference->op != Op::Subtract) return false;
    found.exponential = {call, difference, scale};
    const ExprPtr& x = difference->args[0];
    return (same(x, term_) || (found.is_guarded && same(x, mask_->unmasked))) &&
           is_maximum(difference->args[1], found);
  }

  bool is_maximum(const ExprPtr& expr, RescaledSum& found) const {
    if (is_rounding(expr)) {
      const std::vector<TensorInfo>& buffers = builder_.program.buffers;
      return narrowest_type(expr, buffers) == narrowest_type(term_, buffers) &&
             expr->args[0]->op == Op::Read && is_maximum(expr->args[0], found);
    }
    if (expr->op != Op::Max || found.floor) return expr->op == Op::Read && expr->id == first_;
    const int own = constant_value(expr->args[0]) ? 1 : 0;
    found.floor = constant_value(expr->args[1 - own]);
    return found.floor && std::isfinite(*found.floor) && is_maximum(expr->args[own], found);
  }

  /// Whether the mask is sure to leave something of each row: its first, its last or its diagonal.
  bool leaves_a_term() const {
    KnownBounds unmasked = bounds_;
    if (!unmasked.assume(mask_->condition, mask_->outcome)) return false;
    const int swept = builder_.swept();
    const int64_t length = bounds_.ranges[swept].end;
    const VaryingExtents& varying = builder_.program.varying;
    std::vector<Affine> places{0};
    if (!varying.contains(length)) places.emplace_back(length - 1);
    for (int row = 0; row < swept; ++row) {
      const int64_t more = length - bounds_.ranges[row].end;
      if (more == 0 || (more > 0 && !varying.contains(length)))
        places.insert(places.end(), {Affine::variable(row), Affine::variable(row) + more});
    }
    return std::ranges::any_of(places, [&](const Affine& place) {
      return std::ranges::all_of(unmasked.facts, [&](const Affine& fact) {
        return bounds_.interval(at(fact, place)).low >= 0;
      });
    });
  }

  Affine at(const Affine& fact, const Affine& place) const {
    const int swept = builder_.swept();
    return fact + (place - Affine::variable(swept)) * fact.coefficient(swept);
  }

  /// Along the swept dim.
  ExprPtr least_of(const Affine& fact) const {
    const int64_t factor = fact.coefficient(builder_.swept());
    if (factor > 0) return expr_of(at(fact, 0));
    const ExprPtr length = extent_in_call(builder_.program.varying, bounds_.ranges.back().end);
    if (length->op == Op::Constant) return expr_of(at(fact, length->value.integer - 1));
    return make_operation(Op::Add, {expr_of(at(fact, -1)),
                                    make_operation(Op::Multiply, {make_int32(factor), length})});
  }

  /// Says which blocks may be skipped, and returns what the maximum then has to start from.
  ExprPtr describe_mask() {
    ExprPtr start = make_constant(term_->type, {.real = -HUGE_VAL});
    if (!mask_) return start;
    Sweep& sweep = *builder_.launch.sweep;
    KnownBounds unmasked = bounds_;
    unmasked.assume(mask_->condition, mask_->outcome);
    for (const Affine& fact : unmasked.facts) {
      const Interval values = bounds_.interval(fact);
      if (fact.coefficient(sweep.dim) != 0 && values.low < 0 &&
          values.within(Interval::of(ScalarType::Int32)))
        sweep.unmasked.push_back(fact);
    }
    if (sweep.unmasked.empty() || is_minus_infinity(mask_->fill)) return start;
    if (!std::ranges::all_of(sums_, &RescaledSum::is_guarded)) {
      // A large negative number masks a term only as long as some other term is far above it.
      ExprPtr counts;
      for (const RescaledSum& each : sums_) {
        const ExprPtr weight = each.exponential.of(mask_->fill, top_);
        const ExprPtr is_some =
            make_operation(Op::NotEqual, {weight, make_constant(weight->type, {})});
        counts =
            counts && !same(counts, is_some) ? make_operation(Op::Or, {counts, is_some}) : is_some;
      }
      sweep.masked_terms_count =
          builder_.reduce_rows(builder_.scalar_local("masked_terms_count", ScalarType::Int32),
                               Op::Max, make_cast(counts, ScalarType::Int32));
      return start;
    }
    for (const Affine& fact : sweep.unmasked) {
      const ExprPtr masks = make_operation(Op::Less, {least_of(fact), make_int32(0)});
      start = make_operation(Op::Select, {masks, mask_->fill, start});
    }
    return start;
  }

  /// What is subtracted from the terms. It is finite while all so far are minus infinity.
  ExprPtr shift_of(const ExprPtr& top) const {
    const double lowest = top->type == ScalarType::Float64 ? -DBL_MAX : -FLT_MAX;
    return make_operation(
        Op::Max, {top, make_constant(top->type, {.real = sums_[0].floor.value_or(lowest)})});
  }

  /// The maximum's term is needed twice, so it is kept unless it is only a read.
  ExprPtr score_of(const ExprPtr& term) {
    if (term->op == Op::Read && !term->may_fault) return term;
    const ExprPtr score = builder_.block_local("score", term->type);
    add(builder_.assign(score, term));
    return score;
  }

  /// A local with `value`, which is computed once however many sums have it.
  ExprPtr shared(const std::string& name, const ExprPtr& value) {
    for (const auto& [known, local] : shared_) {
      if (same(known, value)) return local;
    }
    const ExprPtr local = builder_.is_of_row(value) ? builder_.row_local(name, value->type)
                                                    : builder_.block_local(name, value->type);
    add(builder_.assign(local, value));
    return shared_.emplace_back(value, local).second;
  }

  ExprPtr with_shared_weight(const ExprPtr& expr) {
    const auto is_top = [&](const ExprPtr& read) { return read->id == top_->id; };
    if (std::ranges::none_of(reads_in(expr), is_top)) return expr;
    if (is_weight(expr) && !is_call(*expr, "tf32") && expr->op != Op::Cast && !expr->may_fault)
      return shared("weight", expr);
    std::vector<ExprPtr> args = expr->args;
    for (ExprPtr& arg : args) arg = with_shared_weight(arg);
    return with_args(expr, std::move(args));
  }

  ExprPtr finished(const RescaledSum& each, ExprPtr sum) const {
    // An infinite maximum makes a NaN of the terms that equal it.
    if (!each.floor) {
      const ExprPtr nan_or_zero = make_operation(Op::Subtract, {top_, top_});
      sum = make_operation(Op::Add, {sum, make_cast(nan_or_zero, sum->type)});
    }
    for (const auto& [op, factor] : each.late_factors)
      sum = make_operation(op, {sum, make_cast(factor, sum->type)});
    return sum;
  }

  SweepBuilder& builder_;
  int first_;
  ExprPtr term_;
  std::optional<Mask> mask_;
  KnownBounds bounds_;
  const Dependence* depends_ = nullptr;
  std::vector<RescaledSum> sums_;
  ExprPtr top_;
  std::vector<std::pair<ExprPtr, ExprPtr>> shared_;  // Values, and their locals.
};

}  // namespace

std::unique_ptr<Recurrence> online_softmax(SweepBuilder& builder, int first, const ExprPtr& term) {
  return std::make_unique<OnlineSoftmax>(builder, first, term);
}

}  // namespace tuneyard::tile
