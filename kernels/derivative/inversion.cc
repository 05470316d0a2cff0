#include "kernels/derivative/inversion.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "ir/affine.h"
#include "kernels/derivative/text.h"
#include "support/numbers.h"

namespace tuneyard::derivative {
namespace {

/// `form` is to equal `target`.
struct Equation {
  Affine form;
  std::string target;
  int64_t extent = 0;  ///< Of the target, if it is a bare index.
};

class Inverter {
 public:
  Inverter(const ExprPtr& read, const Shape& extents, const Shape& shape)
      : read_(read), extents_(extents), shape_(shape) {}

  Inversion run() && {
    std::vector<std::string> compared;
    for (int dimension = 0; dimension < count_of(read_->args); ++dimension) {
      const ExprPtr& subscript = read_->args[dimension];
      if (const auto form = as_affine(subscript)) {
        equations_.push_back({*form, element_index(dimension), shape_[dimension]});
      } else if (!add_split(subscript, dimension)) {
        compared.push_back(fmt::format("{} == {}", text_of(subscript), element_index(dimension)));
        result_.is_solved = false;
      }
    }
    // Those with fewer unknowns leave fewer to sum over.
    std::ranges::stable_sort(equations_, {},
                             [](const Equation& each) { return each.form.terms.size(); });
    for (const Equation& each : equations_) solve(each);
    for (int axis = 0; axis < count_of(extents_); ++axis) {
      if (!solved_.contains(axis)) result_.free[index_name(axis)] = extents_[axis];
    }
    // Last, since they may read with the indices that the others have checked.
    result_.conditions.insert(result_.conditions.end(), compared.begin(), compared.end());
    return std::move(result_);
  }

 private:
  static std::optional<std::pair<Affine, int64_t>> split_of(const ExprPtr& subscript) {
    if (subscript->op != Op::Divide && subscript->op != Op::Modulo) return std::nullopt;
    const auto dividend = as_affine(subscript->args[0]);
    const auto divisor = as_affine(subscript->args[1]);
    if (!dividend || !divisor || !divisor->is_constant() || divisor->constant <= 0)
      return std::nullopt;
    return std::pair(*dividend, divisor->constant);
  }

  /// A quotient or a remainder. The other of the two is another subscript, or else a further index.
  bool add_split(const ExprPtr& subscript, int dimension) {
    const auto split = split_of(subscript);
    if (!split) return false;
    const auto& [dividend, divisor] = *split;
    const bool is_quotient = subscript->op == Op::Divide;
    const std::string own = element_index(dimension);
    if (!is_quotient) result_.conditions.push_back(fmt::format("{} < {}", own, divisor));
    std::string other;
    for (int each = 0; each < count_of(read_->args); ++each) {
      if (read_->args[each]->op != subscript->op && split_of(read_->args[each]) == split)
        other = element_index(each);
    }
    if (other.empty())
      other = is_quotient ? add_index(0, divisor) : add_quotients(dividend, divisor);
    equations_.push_back(
        {dividend, fmt::format("({} * {} + {})", divisor, is_quotient ? own : other,
                               is_quotient ? other : own)});
    return true;
  }

  std::string add_quotients(const Affine& dividend, int64_t divisor) {
    int64_t least = dividend.constant;
    int64_t most = dividend.constant;
    for (const auto& [axis, factor] : dividend.terms)
      (factor < 0 ? least : most) += factor * (extents_[axis] - 1);
    const int64_t first = least / divisor - 1;
    return add_index(least < 0 ? first : first + 1, most / divisor - first + (least < 0 ? 1 : 0));
  }

  std::string add_index(int64_t first, int64_t count) {
    const std::string name = fmt::format("q{}", result_.free.size());
    result_.free[name] = count;
    return fmt::format("({} + ({}))", name, first);
  }

  void solve(const Equation& equation) {
    // The longest axis, since the others remain to be summed over.
    int axis = -1;
    for (const auto& [each, factor] : equation.form.terms) {
      if (!settled_.contains(each) && (axis < 0 || extents_[each] > extents_[axis])) axis = each;
    }
    for (const auto& term : equation.form.terms) settled_.insert(term.first);
    if (axis < 0) {
      result_.conditions.push_back(
          fmt::format("{} == {}", text_of(expr_of(equation.form)), equation.target));
      return;
    }
    solved_.insert(axis);
    const int64_t factor = equation.form.coefficient(axis);
    const Affine rest = equation.form - Affine::variable(axis) * factor;
    const std::string name = index_name(axis);
    if (factor == 1 && rest == Affine() && equation.extent == extents_[axis]) {
      result_.bindings.push_back(fmt::format("{} = {}", name, equation.target));
      return;
    }
    std::string value = fmt::format("({} - {})", equation.target, text_of(expr_of(rest)));
    if (factor < 0) value = fmt::format("(-{})", value);
    if (std::abs(factor) > 1) {
      result_.conditions.push_back(fmt::format("{} % {} == 0", value, std::abs(factor)));
      value = fmt::format("{} / {}", value, std::abs(factor));
    }
    result_.bindings.push_back(fmt::format("{} = {}", name, value));
    result_.conditions.push_back(fmt::format("0 <= {0} && {0} < {1}", name, extents_[axis]));
  }

  const ExprPtr& read_;
  const Shape& extents_;
  const Shape& shape_;
  std::vector<Equation> equations_;
  std::set<int> solved_;
  std::set<int> settled_;  // Those and the ones that they are given by.
  Inversion result_;
};

}  // namespace

std::string element_index(int dimension) { return fmt::format("e{}", dimension); }

Inversion invert(const ExprPtr& read, const Shape& extents, const Shape& shape) {
  return Inverter(read, extents, shape).run();
}

}  // namespace tuneyard::derivative
