#include "ir/kernel.h"

#include <algorithm>
#include <set>

#include "support/text.h"

namespace tuneyard {

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (int axis = count_of(shape) - 1; axis > 0; --axis) {
    strides[axis - 1] = product({strides[axis], shape[axis]});
  }
  return strides;
}

int64_t TensorInfo::bytes() const {
  Wide last = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) last += Wide{shape[axis] - 1} * strides[axis];
  return static_cast<int64_t>(std::min<Wide>((last + 1) * bytes_of(type), INT64_MAX));
}

std::string TensorInfo::describe() const {
  return fmt::format("{}({})", name_of(type), join(shape, ","));
}

Shape extents_of(const std::vector<Range>& ranges) {
  Shape extents(ranges.size());
  std::ranges::transform(ranges, extents.begin(), &Range::extent);
  return extents;
}

Work work_of(const Kernel& kernel) {
  Work work;
  std::vector<double> elements_read(kernel.tensors.size());
  for (const Statement& statement : kernel.statements) {
    const auto iterations = static_cast<double>(product(extents_of(statement.ranges)));
    if (statement.reduction && is_float(statement.value->type)) work.operations += iterations;
    std::set<const Expr*> seen;
    for_each_node(statement.value, [&](const ExprPtr& node) {
      if (!seen.insert(node.get()).second) return;
      if (node->op == Op::Read) elements_read[node->id] += iterations;
      if (is_float(node->type) && node->op >= Op::Negate && node->op != Op::Select)
        work.operations += iterations;
    });
  }
  for (int id = 0; id < kernel.argument_count(); ++id) {
    const TensorInfo& tensor = kernel.tensors[id];
    const auto whole = static_cast<double>(tensor.bytes());
    work.bytes += id < kernel.input_count
                      ? std::min(whole, elements_read[id] * bytes_of(tensor.type))
                      : whole;
  }
  return work;
}

}  // namespace tuneyard
