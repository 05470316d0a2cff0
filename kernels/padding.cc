#include "kernels/padding.h"

#include <algorithm>

#include "ir/interval.h"
#include "kernels/pipeline.h"
#include "support/numbers.h"

namespace tuneyard {
namespace {

/// A copy has to serve this many terms with each element, and to be no larger than so many images.
constexpr double kFewestUses = 2;
constexpr double kMostGrowth = 16;
/// In a longer row, few vectors touch a border.
constexpr int64_t kMostVectorsInRow = 16;

/// Along one dimension of an image.
struct Reach {
  Affine subscript;
  Range all;     // Of its values.
  Range inside;  // Those that the guard lets through.
};

/// A reduction whose terms are `guard ? image * weight : identity`, perhaps with no weight.
struct Window {
  ExprPtr guard;
  ExprPtr term;
  ExprPtr image;
  std::vector<Reach> reaches;

  Shape padded_shape() const {
    Shape shape;
    for (const Reach& each : reaches) shape.push_back(each.all.extent());
    return shape;
  }
};

/// Narrows the reach of which `fact` is a bound. False if there is none.
bool narrow(std::vector<Reach>& reaches, const Affine& fact) {
  return std::ranges::any_of(reaches, [&](Reach& each) {
    if (const Affine least = each.subscript - fact; least.is_constant()) {
      each.inside.begin = std::max(each.inside.begin, least.constant);
      return true;
    }
    const Affine most = each.subscript + fact;
    if (most.is_constant()) each.inside.end = std::min(each.inside.end, most.constant + 1);
    return most.is_constant();
  });
}

/// Empty unless `guard` says just that some subscripts are within bounds, and those keep the read
/// within `shape`.
std::vector<Reach> reaches_of(const ExprPtr& read, const Shape& shape, const ExprPtr& guard,
                              const std::vector<Range>& ranges) {
  const KnownBounds anywhere{.ranges = ranges};
  KnownBounds guarded = anywhere;
  if (read->checked != 0 || !guarded.assume(guard, true)) return {};
  std::vector<Reach> reaches;
  for (const ExprPtr& subscript : read->args) {
    const std::optional<Affine> form = as_affine(subscript);
    if (!form) return {};
    const Interval span = anywhere.interval(*form);
    if (!span.within({-INT32_MAX / 2, INT32_MAX / 2})) return {};
    const Range all{static_cast<int64_t>(span.low), static_cast<int64_t>(span.high) + 1};
    reaches.push_back({*form, all, all});
  }
  for (const Affine& fact : guarded.facts) {
    if (anywhere.interval(fact).low < 0 && !narrow(reaches, fact)) return {};
  }
  for (size_t i = 0; i < shape.size(); ++i) {
    const Range inside = reaches[i].inside;
    if (inside.begin < 0 || inside.end > shape[i] || inside.extent() <= 0) return {};
  }
  return reaches;
}

double terms_of(const Statement& statement) { return real(product(extents_of(statement.ranges))); }

std::optional<Window> window_of(const Kernel& kernel, const Statement& statement) {
  const TensorInfo& result = kernel.tensors[statement.tensor];
  if (!statement.reduction || statement.ranges.size() == result.shape.size()) return std::nullopt;
  const auto guarded = as_guarded_term(*statement.reduction, statement.value);
  if (!guarded || !is_float(statement.value->type)) return std::nullopt;
  const ExprPtr& term = guarded->rest;
  const bool has_weight = term->op == Op::Multiply && statement.reduction == Op::Add;
  for (int side = 0; side < (has_weight ? 2 : 1); ++side) {
    const ExprPtr& image = has_weight ? term->args[side] : term;
    if (image->op != Op::Read || (has_weight && term->args[1 - side]->may_fault)) continue;
    const Shape& shape = kernel.tensors[image->id].shape;
    Window window{guarded->condition, term, image,
                  reaches_of(image, shape, guarded->condition, statement.ranges)};
    double padded = 1;
    for (const Reach& each : window.reaches) padded *= real(each.all.extent());
    const auto has_border = [](const Reach& each) { return each.all != each.inside; };
    if (std::ranges::any_of(window.reaches, has_border) &&
        padded <= std::min(terms_of(statement) / kFewestUses, kMostGrowth * real(product(shape))))
      return window;
  }
  return std::nullopt;
}

/// Guards cost little where a whole vector shares them: one that runs along an axis which the image
/// lacks, or along rows that have no border.
bool pays(const Window& window, const Shape& result, int lanes) {
  for (int axis = 0; axis < count_of(result); ++axis) {
    if (!window.image->uses(axis) && result[axis] >= lanes) return false;
  }
  const Reach& row = window.reaches.back();
  return row.all != row.inside && row.all.extent() <= kMostVectorsInRow * lanes;
}

class Padder {
 public:
  explicit Padder(Kernel& kernel) : kernel_(kernel) {}

  void add_statements_for(Statement statement, const Window& window) {
    const ScalarType type = statement.value->type;
    const ExprPtr identity = make_constant(type, identity_of(*statement.reduction, type));
    const ExprPtr term = replace(window.term, window.image, padded(window, identity));
    if (window.term == window.image) {
      statement.value = term;
      kernel_.statements.push_back(std::move(statement));
      return;
    }
    // The padding times a weight that is not finite is NaN, so any NaN is worked out again.
    const ExprPtr quick = summed(statement, term);
    const ExprPtr is_nan = make_operation(Op::NotEqual, {quick, quick});
    const ExprPtr guarded = make_operation(Op::Select, {window.guard, term, identity});
    const ExprPtr exact =
        summed(statement, make_operation(Op::Select, {is_nan, guarded, identity}));
    statement.ranges.resize(quick->args.size());
    statement.value = make_operation(Op::Select, {is_nan, exact, quick});
    if (!statement.folds) statement.reduction.reset();
    kernel_.statements.push_back(std::move(statement));
  }

 private:
  int add_temporary(int named_after, ScalarType type, const Shape& shape) {
    kernel_.tensors.push_back(
        {kernel_.tensors[named_after].name, type, shape, dense_strides(shape)});
    return count_of(kernel_.tensors) - 1;
  }

  /// What takes the place of the image's read.
  ExprPtr padded(const Window& window, const ExprPtr& identity) {
    const ExprPtr& image = window.image;
    Statement copy{add_temporary(image->id, image->type, window.padded_shape())};
    std::vector<ExprPtr> sources;
    std::vector<ExprPtr> subscripts;
    ExprPtr is_inside;
    const auto require = [&](Op op, const ExprPtr& a, const ExprPtr& b) {
      const ExprPtr test = make_operation(op, {a, b});
      is_inside = is_inside ? make_operation(Op::And, {is_inside, test}) : test;
    };
    for (const auto& [subscript, all, inside] : window.reaches) {
      const int axis = count_of(copy.ranges);
      copy.ranges.push_back({0, all.extent()});
      sources.push_back(expr_of(Affine::variable(axis) + all.begin));
      subscripts.push_back(expr_of(subscript - all.begin));
      if (inside.begin > all.begin)
        require(Op::LessEqual, make_int32(inside.begin - all.begin), make_index(axis));
      if (inside.end < all.end)
        require(Op::Less, make_index(axis), make_int32(inside.end - all.begin));
    }
    const ExprPtr source = with_guarded_reads(with_args(image, std::move(sources)));
    copy.value = make_operation(Op::Select, {is_inside, source, identity});
    kernel_.statements.push_back(copy);
    return make_read(copy.tensor, image->type, std::move(subscripts));
  }

  /// The element of a new tensor, which is the sum of `term` over the ranges of `statement`.
  ExprPtr summed(const Statement& statement, const ExprPtr& term) {
    const Shape shape = kernel_.tensors[statement.tensor].shape;
    const int tensor = add_temporary(statement.tensor, term->type, shape);
    kernel_.statements.push_back({tensor, statement.ranges, Op::Add, false, term});
    return make_read(tensor, term->type, first_indices(count_of(shape)));
  }

  Kernel& kernel_;
};

}  // namespace

std::optional<PaddedForm> padded_form(const Kernel& kernel, int lanes) {
  if (!kernel.varying.empty() || kernel.bounded) return std::nullopt;
  PaddedForm form{kernel};
  form.kernel.statements.clear();
  double gain = 0;
  for (const Statement& statement : kernel.statements) {
    if (const std::optional<Window> window = window_of(kernel, statement)) {
      Padder(form.kernel).add_statements_for(statement, *window);
      gain += pays(*window, kernel.tensors[statement.tensor].shape, lanes) ? terms_of(statement)
                                                                           : -terms_of(statement);
    } else {
      form.kernel.statements.push_back(statement);
    }
  }
  form.pays = gain > 0;
  if (form.kernel.statements.size() == kernel.statements.size()) return std::nullopt;
  return form;
}

}  // namespace tuneyard
