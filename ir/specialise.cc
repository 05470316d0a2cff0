#include "ir/specialise.h"

#include <algorithm>

#include "ir/bounds.h"
#include "ir/limits.h"
#include "support/text.h"

namespace tuneyard {
namespace {

class Specialiser {
 public:
  Specialiser(const ResolvedDef& def, const std::map<int, Scalar>& scalars, const Source& source,
              std::vector<std::string>& warnings)
      : def_(def), scalars_(scalars), source_(source), warnings_(warnings) {}

  Kernel run(std::vector<TensorInfo> inputs) {
    kernel_ = {def_.name, std::move(inputs), def_.input_count, def_.output_count};
    for (int id = 0; id < count_of(def_.tensors); ++id) {
      if (id < def_.input_count) {
        count_memory(id);
      } else {
        kernel_.tensors.push_back({.name = def_.tensors[id].name.text});
      }
    }
    std::vector<TypedStatement> typed;
    typed.reserve(def_.statements.size());
    for (const ResolvedStatement& statement : def_.statements) {
      typed.push_back(type_statement(def_, statement, kernel_.tensors, source_, warnings_));
      fix_scalars(typed.back());
    }
    for (size_t i = 0; i < typed.size(); ++i) add_statement(def_.statements[i], typed[i]);
    for (int id = def_.input_count; id < kernel_.argument_count(); ++id) check_declared_shape(id);
    return std::move(kernel_);
  }

 private:
  void warn(Span span, const std::string& message) {
    warnings_.push_back(source_.diagnostic(span, "warning", message));
  }

  void count_memory(int id) {
    const TensorInfo& tensor = kernel_.tensors[id];
    memory_ += std::max(tensor.bytes(), product({product(tensor.shape), bytes_of(tensor.type)}));
    if (memory_ > kMaxTensorBytes) {
      source_.fail(def_.tensors[id].name.span,
                   "with '{}' as {}, the tensors are larger than the limit of {}", tensor.name,
                   tensor.describe(), format_bytes(kMaxTensorBytes));
    }
  }

  /// Fixes the integer scalars of `expr`, if it reads nothing else.
  void fix_scalars_in(const ExprPtr& expr) {
    const std::vector<ExprPtr> reads = reads_in(expr);
    const auto is_integer_scalar = [&](const ExprPtr& read) {
      return read->id < def_.input_count && read->args.empty() && is_integer(read->type);
    };
    if (!std::ranges::all_of(reads, is_integer_scalar)) return;
    for (const ExprPtr& read : reads) {
      TensorInfo& scalar = kernel_.tensors[read->id];
      if (!scalars_.contains(read->id)) {
        source_.fail(read->span,
                     "'{0}' sets a bound or a stride, so its value is needed now, as in "
                     "--scalar {0}=2",
                     scalar.name);
      }
      scalar.fixed_value = scalars_.at(read->id).integer;
    }
  }

  void fix_scalars(const TypedStatement& typed) {
    const auto fix_in_subscripts = [&](const ExprPtr& node) {
      for (const ExprPtr& arg : node->args) {
        if (node->op == Op::Read && arg->indices != 0) fix_scalars_in(arg);
      }
    };
    for_each_node(typed.value, fix_in_subscripts);
    for (const ExprPtr& expr : typed.exists) for_each_node(expr, fix_in_subscripts);
    for (const TypedIndex& index : typed.indices) {
      if (!index.begin) continue;
      fix_scalars_in(index.begin);
      fix_scalars_in(index.end);
    }
  }

  void fold_scalars(ExprPtr& expr) const {
    if (!expr) return;
    expr = rewrite(expr, [&](const ExprPtr& node) {
      const auto fixed =
          node->op == Op::Read ? kernel_.tensors[node->id].fixed_value : std::nullopt;
      return fixed ? make_constant(node->type, {*fixed}) : node;
    });
  }

  void add_statement(const ResolvedStatement& statement, TypedStatement& typed) {
    fold_scalars(typed.value);
    for (ExprPtr& expr : typed.exists) fold_scalars(expr);
    for (TypedIndex& index : typed.indices) {
      fold_scalars(index.begin);
      fold_scalars(index.end);
    }
    std::vector<Range> ranges = infer_ranges(statement, typed, kernel_.tensors, source_, warnings_);
    place_left_side(statement, ranges);
    if (product(extents_of(ranges)) > kMaxIterations) {
      source_.fail(statement.span, "the statement has more than the limit of 2^56 iterations");
    }
    const syntax::Assignment& assignment = statement.assignment;
    const bool folds = assignment.reduction && !assignment.resets;
    if (folds && statement.first_write) {
      warn(assignment.span, fmt::format("'{}' has no value yet, so the reduction starts from its "
                                        "identity; add '!' to say so",
                                        kernel_.tensors[statement.tensor].name));
    }
    ExprPtr value = mark_reads(typed.value, ranges, kernel_.tensors, source_);
    kernel_.statements.push_back({statement.tensor, std::move(ranges), assignment.reduction,
                                  folds && !statement.first_write, std::move(value)});
  }

  void place_left_side(const ResolvedStatement& statement, const std::vector<Range>& ranges) {
    TensorInfo& tensor = kernel_.tensors[statement.tensor];
    for (int axis = 0; axis < statement.rank; ++axis) {
      const auto [begin, end] = ranges[axis];
      const syntax::Name& index = statement.indices[axis].name;
      if (statement.first_write) tensor.shape.push_back(end);
      if (begin < 0 || end > tensor.shape[axis]) {
        source_.fail(index.span,
                     "'{}' runs over {}:{}, which is outside '{}': that dimension is 0:{}",
                     index.text, begin, end, tensor.name, tensor.shape[axis]);
      }
      if (statement.first_write && begin > 0) {
        warn(index.span, fmt::format("'{}' starts at {}, so the elements of '{}' below that are 0",
                                     index.text, begin, tensor.name));
      }
    }
    if (!statement.first_write) return;
    tensor.strides = dense_strides(tensor.shape);
    count_memory(statement.tensor);
  }

  std::optional<int64_t> value_of(const syntax::Dimension& dimension) const {
    if (dimension.literal > 0) return dimension.literal;
    for (int id = 0; id < def_.input_count; ++id) {
      const std::vector<syntax::Dimension>& dimensions = def_.tensors[id].dimensions;
      for (size_t axis = 0; axis < dimensions.size(); ++axis) {
        if (dimensions[axis].name.text == dimension.name.text)
          return kernel_.tensors[id].shape[axis];
      }
    }
    return std::nullopt;
  }

  // Only the rank is binding: programs for Tensor Comprehensions put any name there.
  void check_declared_shape(int id) {
    const TensorInfo& output = kernel_.tensors[id];
    const std::vector<syntax::Dimension>& dimensions = def_.tensors[id].dimensions;
    for (size_t axis = 0; axis < dimensions.size(); ++axis) {
      const auto declared = value_of(dimensions[axis]);
      if (!declared || *declared == output.shape[axis]) continue;
      warn(dimensions[axis].name.span, fmt::format("this is {}, but the statements make '{}' {}",
                                                   *declared, output.name, output.describe()));
    }
  }

  const ResolvedDef& def_;
  const std::map<int, Scalar>& scalars_;
  const Source& source_;
  std::vector<std::string>& warnings_;
  Kernel kernel_;
  Wide memory_ = 0;
};

}  // namespace

Kernel specialise(const ResolvedDef& def, std::vector<TensorInfo> inputs,
                  const std::map<int, Scalar>& scalars, const Source& source,
                  std::vector<std::string>& warnings) {
  return Specialiser(def, scalars, source, warnings).run(std::move(inputs));
}

}  // namespace tuneyard
