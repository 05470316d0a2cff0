#include "kernels/cpu/interior.h"

#include <algorithm>

#include "ir/interval.h"

namespace tuneyard::cpu {

Interior::Interior(const ExprPtr& value, const Shape& extents) : value_(value) {
  Knowledge anywhere;
  for (const int64_t extent : extents) anywhere.ranges.push_back({0, extent});
  unguarded_ = rewrite(value, [&](const ExprPtr& node) {
    if (node->op != Op::Select) return node;
    const ExprPtr& taken = node->args[1];
    const ExprPtr& otherwise = node->args[2];
    const bool outcome = std::pair(taken->may_fault, taken->size) >=
                         std::pair(otherwise->may_fault, otherwise->size);
    Knowledge inside = anywhere;
    if (!inside.assume(node->args[0], outcome)) return node;
    for (const Affine& fact : inside.facts) {
      if (anywhere.interval(fact).low < 0) conditions_.push_back(fact);
    }
    return outcome ? taken : otherwise;
  });
}

bool Interior::depends_on(int axis) const {
  return std::ranges::any_of(conditions_,
                             [&](const Affine& each) { return each.coefficient(axis) != 0; });
}

void Interior::specialise(nest::NestBuilder& builder, const Box& box,
                          const std::function<void(const ExprPtr&)>& body) const {
  std::vector<Affine> at_worst;
  for (const Affine& condition : conditions_) {
    Affine& least = at_worst.emplace_back(condition.constant);
    for (const auto& [axis, factor] : condition.terms)
      least += (factor > 0 ? box[axis].begin : box[axis].end - 1) * factor;
  }
  builder.branch(at_worst, [&] { body(unguarded_); }, [&] { body(value_); });
}

}  // namespace tuneyard::cpu
