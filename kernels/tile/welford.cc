// A sum and a sum of squared deviations in one sweep. Each block's squares are taken around its own
// mean, and are then joined to the running ones (Chan, Golub and LeVeque, 1979), so nothing
// cancels.
#include "kernels/tile/sweep_builder.h"

namespace tuneyard::tile {
namespace {

/// A long sum may be taken in a wider type than its terms.
ExprPtr unwidened(const ExprPtr& term) {
  return term->op == Op::Cast && is_float(term->args[0]->type) && term->type == ScalarType::Float64
             ? term->args[0]
             : term;
}

class Welford final : public Recurrence {
 public:
  Welford(SweepBuilder& builder, ExprPtr term) : builder_(builder), term_(std::move(term)) {}

  bool accept(const DependentSum& sum, const Dependence& depends) override {
    const ExprPtr square = unwidened(sum.term);
    if (centre_ || !sum.width.empty() || sum.term->type != term_->type ||
        square->op != Op::Multiply || !same(square->args[0], square->args[1]) ||
        square->args[0]->op != Op::Subtract)
      return false;
    const std::vector<ExprPtr>& sides = square->args[0]->args;
    const int own = depends(sides[0]) ? 1 : 0;
    if (!same(sides[own], unwidened(term_)) || !builder_.is_of_row(sides[1 - own])) return false;
    centre_ = make_cast(sides[1 - own], term_->type);
    return true;
  }

  std::vector<ExprPtr> build(const std::function<ExprPtr(const ExprPtr&)>& change) override {
    using enum Op;
    const ScalarType type = term_->type;
    const auto of = [](Op op, const ExprPtr& a, const ExprPtr& b) {
      return make_operation(op, {a, b});
    };
    const auto mean = [&](const ExprPtr& total, const ExprPtr& number) {
      return of(Divide, total, make_cast(number, type));
    };
    const auto spread = [&](const ExprPtr& weight, const ExprPtr& a, const ExprPtr& b) {
      const ExprPtr apart = of(Subtract, a, b);
      // With a weight of 0, a square that overflows must not count.
      return of(Multiply, of(Multiply, make_cast(weight, type), apart), apart);
    };
    const ExprPtr term = change(term_);
    const ExprPtr count = builder_.row_local("count", ScalarType::Int32);
    const ExprPtr sum = builder_.row_local("sum", type);
    const ExprPtr squares = builder_.row_local("squares", type);
    for (const ExprPtr& each : {count, sum, squares})
      builder_.carry(each, make_constant(each->type, {}));

    const ExprPtr length = builder_.scalar_local("length", ScalarType::Int32);
    const ExprPtr block_sum = builder_.row_local("block_sum", type);
    const ExprPtr block_mean = mean(block_sum, length);
    const ExprPtr deviation = of(Subtract, term, block_mean);
    const ExprPtr weight =
        of(Multiply, make_cast(count, type), mean(make_cast(length, type), of(Add, count, length)));
    const ExprPtr between = spread(weight, block_mean, mean(sum, of(Max, count, make_int32(1))));
    builder_.step.insert(
        builder_.step.end(),
        {{builder_.reduce(length, Add, make_int32(1))},
         {builder_.reduce(block_sum, Add, term)},
         {builder_.reduce(squares, Add, of(Multiply, deviation, deviation), {},
                          of(Add, of(Add, squares, between), SweepBuilder::result_of(squares)))},
         {builder_.assign(sum, of(Add, sum, block_sum))},
         {builder_.assign(count, of(Add, count, length))}});

    const ExprPtr counts = builder_.part_of(count);
    const ExprPtr sums = builder_.part_of(sum);
    builder_.merge(count, Add, counts);
    builder_.merge(sum, Add, sums);
    builder_.merge(
        squares, Add,
        of(Add, builder_.part_of(squares), spread(counts, mean(sums, counts), mean(sum, count))));
    return {sum, of(Add, squares, spread(count, mean(sum, count), centre_))};
  }

 private:
  SweepBuilder& builder_;
  ExprPtr term_;
  ExprPtr centre_;
};

}  // namespace

std::unique_ptr<Recurrence> welford(SweepBuilder& builder, const ExprPtr& term) {
  return std::make_unique<Welford>(builder, term);
}

}  // namespace tuneyard::tile
