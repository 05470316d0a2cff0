#include "ir/bounds.h"

#include "ir/interval.h"

namespace tuneyard {
namespace {

class BoundsChecker {
 public:
  BoundsChecker(const std::vector<Range>& ranges, const std::vector<TensorInfo>& tensors,
                const Source& source)
      : anywhere_{ranges}, here_{ranges}, tensors_(tensors), source_(source) {}

  ExprPtr mark(const ExprPtr& expr, bool conditional) {
    Expr result = *expr;
    for (size_t i = 0; i < result.args.size(); ++i) {
      const size_t facts = here_.facts.size();
      const bool depends = i > 0 && is_lazy(expr->op);
      if (depends) here_.assume(expr->args[0], i == 1 && expr->op != Op::Or);
      result.args[i] = mark(result.args[i], conditional || depends);
      here_.facts.resize(facts);
    }
    if (expr->op != Op::Read) return with_args(expr, std::move(result.args));
    for (int axis = 0; axis < count_of(result.args); ++axis) {
      const int64_t extent = tensors_[expr->id].shape[axis];
      if (anywhere_.interval(result.args[axis]).fits_dimension(extent)) continue;
      if (!conditional) refuse_if_outside(result, axis);
      if (here_.interval(result.args[axis]).fits_dimension(extent)) {
        result.guarded = true;
      } else {
        result.checked |= 1U << axis;
      }
    }
    return make_expr(std::move(result));
  }

 private:
  /// Values that `subscript` is sure to take, or to be no nearer to the tensor than.
  std::vector<Wide> witnesses(const ExprPtr& subscript, int64_t extent) const {
    if (const auto form = as_affine(subscript)) {
      const Interval exact = anywhere_.interval(*form);
      return {exact.low, exact.high};
    }
    const Interval hull = anywhere_.interval(subscript);
    if (hull.high < 0) return {hull.high};
    if (hull.low >= extent) return {hull.low};
    // Try it: everywhere if that is quick, else at the corners.
    constexpr int64_t kAffordableNodes = 200'000;
    const std::vector<Range>& ranges = anywhere_.ranges;
    Shape counts = extents_of(ranges);
    for (int index = 0; index < count_of(counts); ++index) {
      if (!subscript->uses(index)) counts[index] = 1;
    }
    const int64_t affordable = kAffordableNodes / subscript->size;
    const bool corners = product(counts) > affordable;
    for (int64_t& count : counts) count = corners ? std::min<int64_t>(count, 2) : count;
    std::vector<Wide> values;
    Shape position(counts.size());
    do {
      std::vector<ExprPtr> indices;
      indices.reserve(ranges.size());
      for (size_t i = 0; i < ranges.size(); ++i) {
        indices.push_back(
            make_int32(ranges[i].begin + position[i] * (corners ? ranges[i].extent() - 1 : 1)));
      }
      const ExprPtr value = substitute(subscript, indices);
      if (value->op != Op::Constant) break;
      values.push_back(widen(value->value, value->type));
    } while (std::ssize(values) < affordable && advance(position, counts));
    return values;
  }

  void refuse_if_outside(const Expr& read, int axis) const {
    const TensorInfo& tensor = tensors_[read.id];
    for (const Wide value : witnesses(read.args[axis], tensor.shape[axis])) {
      if (value >= 0 && value < tensor.shape[axis]) continue;
      source_.fail(read.span,
                   "this reads outside '{}': subscript {} reaches {}, and that dimension "
                   "runs from 0 to {}",
                   tensor.name, axis + 1, value, tensor.shape[axis] - 1);
    }
  }

  KnownBounds anywhere_;
  KnownBounds here_;
  const std::vector<TensorInfo>& tensors_;
  const Source& source_;
};

}  // namespace

ExprPtr mark_reads(const ExprPtr& value, const std::vector<Range>& ranges,
                   const std::vector<TensorInfo>& tensors, const Source& source) {
  return BoundsChecker(ranges, tensors, source).mark(value, false);
}

InputError read_out_of_range(const TensorInfo& tensor) {
  return InputError("a subscript is outside '{}', which is {}", tensor.name, tensor.describe());
}

}  // namespace tuneyard
