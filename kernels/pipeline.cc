#include "kernels/pipeline.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "ir/affine.h"

namespace tuneyard {
namespace {

ExprPtr shifted(int axis, int64_t offset) {
  return offset == 0 ? make_index(axis)
                     : make_operation(Op::Add, {make_index(axis), make_int32(offset)});
}

class Lowering {
 public:
  explicit Lowering(const Kernel& kernel) : kernel_(kernel), current_(kernel.tensors.size(), -1) {
    pipeline_.buffers.assign(kernel.tensors.begin(),
                             kernel.tensors.begin() + kernel.argument_count());
    pipeline_.tensors.resize(kernel.argument_count());
    std::iota(pipeline_.tensors.begin(), pipeline_.tensors.end(), 0);
    std::iota(current_.begin(), current_.begin() + kernel.input_count, 0);
    pipeline_.input_count = kernel.input_count;
    pipeline_.argument_count = kernel.argument_count();
    pipeline_.varying = kernel.varying;
  }

  Pipeline run() {
    for (auto each = kernel_.statements.begin(); each != kernel_.statements.end(); ++each) {
      const int tensor = each->tensor;
      const auto writes_it = [&](const Statement& later) { return later.tensor == tensor; };
      lower(*each, tensor < kernel_.argument_count() &&
                       std::none_of(each + 1, kernel_.statements.end(), writes_it));
    }
    drop_unused_stages();
    return std::move(pipeline_);
  }

 private:
  int add_buffer(int tensor, ScalarType type, const Shape& shape) {
    pipeline_.buffers.push_back({kernel_.tensors[tensor].name, type, shape, dense_strides(shape)});
    pipeline_.tensors.push_back(tensor);
    return count_of(pipeline_.buffers) - 1;
  }

  ExprPtr read(int buffer, const std::vector<Range>& origins = {}) const {
    const TensorInfo& info = pipeline_.buffers[buffer];
    std::vector<ExprPtr> subscripts;
    subscripts.reserve(info.shape.size());
    for (int axis = 0; axis < count_of(info.shape); ++axis) {
      subscripts.push_back(shifted(axis, origins.empty() ? 0 : -origins[axis].begin));
    }
    return make_read(buffer, info.type, std::move(subscripts));
  }

  ExprPtr from_current_buffers(const ExprPtr& value) const {
    return rewrite(value, [&](const ExprPtr& node) {
      if (node->op != Op::Read) return node;
      Expr moved = *node;
      moved.id = current_[node->id];
      return make_expr(std::move(moved));
    });
  }

  /// Null if the statement covers its whole tensor.
  ExprPtr coverage(const Statement& statement, const Shape& shape) const {
    ExprPtr inside;
    const auto require = [&](Op op, const ExprPtr& a, const ExprPtr& b) {
      const ExprPtr test = make_operation(op, {a, b});
      inside = inside ? make_operation(Op::And, {inside, test}) : test;
    };
    for (int axis = 0; axis < count_of(shape); ++axis) {
      const Range range = statement.ranges[axis];
      if (range.begin > 0) require(Op::LessEqual, make_int32(range.begin), make_index(axis));
      if (range.end < shape[axis])
        require(Op::Less, make_index(axis), extent_in_call(kernel_.varying, range.end));
    }
    return inside;
  }

  void add_reduction(const Statement& statement, const ExprPtr& value, int buffer) {
    std::vector<ExprPtr> indices;
    indices.reserve(statement.ranges.size());
    for (int axis = 0; axis < count_of(statement.ranges); ++axis) {
      indices.push_back(shifted(axis, statement.ranges[axis].begin));
    }
    pipeline_.stages.push_back({buffer, extents_of(statement.ranges),
                                count_of(pipeline_.buffers[buffer].shape), statement.reduction,
                                substitute(value, indices)});
  }

  void lower(const Statement& statement, bool fills_output) {
    const TensorInfo& tensor = kernel_.tensors[statement.tensor];
    const int rank = count_of(tensor.shape);
    const int before = current_[statement.tensor];
    const int buffer = fills_output
                           ? statement.tensor
                           : add_buffer(statement.tensor, compute_type(tensor.type), tensor.shape);
    const ExprPtr inside = coverage(statement, tensor.shape);
    ExprPtr value = from_current_buffers(statement.value);
    current_[statement.tensor] = buffer;

    const ScalarType type = value->type;
    const bool reduces = count_of(statement.ranges) > rank;
    if (reduces && !inside && !statement.folds && type == tensor.type) {
      add_reduction(statement, value, buffer);
      return;
    }
    if (reduces) {
      const int total =
          add_buffer(statement.tensor, type,
                     extents_of({statement.ranges.begin(), statement.ranges.begin() + rank}));
      add_reduction(statement, value, total);
      value = read(total, statement.ranges);
    }
    if (const auto op = statement.reduction; op && (statement.folds || !reduces)) {
      const ExprPtr start = statement.folds ? make_cast(read(before), type)
                                            : make_constant(type, identity_of(*op, type));
      value = make_operation(*op, {start, value});
    }
    value = make_cast(value, tensor.type);
    if (inside) {
      const ExprPtr outside = before >= 0 ? read(before) : make_constant(value->type, {});
      value = make_operation(Op::Select, {inside, with_guarded_reads(value), outside});
    }
    pipeline_.stages.push_back(
        {.buffer = buffer, .extents = tensor.shape, .rank = rank, .value = value});
  }

  void drop_unused_stages() {
    std::set<int> needed;
    std::vector<Stage>& stages = pipeline_.stages;
    for (int i = count_of(stages) - 1; i >= 0; --i) {
      if (stages[i].buffer >= pipeline_.argument_count && !needed.contains(stages[i].buffer)) {
        stages.erase(stages.begin() + i);
        continue;
      }
      for (const ExprPtr& each : reads_in(stages[i].value)) needed.insert(each->id);
    }
  }

  const Kernel& kernel_;
  Pipeline pipeline_;
  std::vector<int> current_;  // For each tensor, the buffer with its latest values.
};

bool reads(const ExprPtr& expr, int buffer) {
  if (expr->op == Op::Read && expr->id == buffer) return true;
  return std::ranges::any_of(expr->args, [&](const ExprPtr& arg) { return reads(arg, buffer); });
}

}  // namespace

std::vector<int> Stage::long_axes(int first, int end) const {
  std::vector<int> axes;
  for (int axis = first; axis < end; ++axis) {
    if (extents[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

int Stage::longest_reduced_axis() const {
  const std::vector<int> axes = reduced_axes();
  return axes.empty() ? kNoAxis
                      : std::ranges::max(axes, {}, [&](int axis) { return extents[axis]; });
}

bool Stage::reuses(const ExprPtr& part) const {
  const auto used = [&](int axis) { return part->uses(axis); };
  return std::ranges::any_of(reduced_axes(), used) && !std::ranges::all_of(parallel_axes(), used);
}

ExprPtr Stage::target(const std::vector<TensorInfo>& buffers) const {
  return make_read(buffer, buffers[buffer].type,
                   subscripts.empty() ? first_indices(rank) : subscripts);
}

std::vector<int> Pipeline::readers_of(int buffer) const {
  std::vector<int> readers;
  for (int i = 0; i < count_of(stages); ++i) {
    const Stage& stage = stages[i];
    if (reads(stage.value, buffer) || (stage.epilogue && reads(stage.epilogue, buffer)))
      readers.push_back(i);
  }
  return readers;
}

Stage combining_stage(const Stage& stage, int parts, int64_t count) {
  Stage total{stage.buffer, stage.output_shape(), stage.rank, stage.reduction};
  total.extents.push_back(count);
  total.value = make_read(parts, stage.value->type, first_indices(stage.rank + 1));
  total.epilogue = stage.epilogue;
  total.subscripts = stage.subscripts;
  return total;
}

ExprPtr extent_in_call(const VaryingExtents& varying, int64_t extent) {
  const auto found = varying.find(extent);
  return found == varying.end() ? make_int32(extent)
                                : make_read(found->second, ScalarType::Int32, {});
}

std::vector<ExprPtr> first_indices(int count) {
  std::vector<ExprPtr> indices(count);
  for (int axis = 0; axis < count; ++axis) indices[axis] = make_index(axis);
  return indices;
}

Pipeline make_pipeline(const Kernel& kernel) { return Lowering(kernel).run(); }

ExprPtr with_guarded_reads(const ExprPtr& expr) {
  return rewrite(expr, [](const ExprPtr& node) {
    if (node->op != Op::Read || node->args.empty()) return node;
    Expr read = *node;
    read.guarded = true;
    return make_expr(std::move(read));
  });
}

std::optional<GuardedTerm> as_guarded_term(Op reduction, const ExprPtr& term) {
  if (term->op != Op::Select) return std::nullopt;
  const ExprPtr identity = make_constant(term->type, identity_of(reduction, term->type));
  if (same(term->args[1], identity))
    return GuardedTerm{make_operation(Op::Not, {term->args[0]}), term->args[2]};
  if (same(term->args[2], identity)) return GuardedTerm{term->args[0], term->args[1]};
  return std::nullopt;
}

std::optional<int64_t> stride_along(const ExprPtr& read, int axis, const Shape& strides) {
  int64_t stride = 0;
  for (size_t i = 0; i < read->args.size(); ++i) {
    if (!read->args[i]->uses(axis)) continue;
    const auto form = as_affine(read->args[i]);
    if (!form || ((read->checked >> i) & 1) != 0) return std::nullopt;
    stride += form->coefficient(axis) * strides[i];
  }
  return stride;
}

}  // namespace tuneyard
