#include "ir/graph/term.h"

#include <algorithm>
#include <cmath>

#include "ir/functions.h"
#include "support/error.h"
#include "support/text.h"

namespace tuneyard::graph {
namespace {

struct Symbol {
  Op op;
  std::string_view text;
  int precedence;
  int weight = 1;
};

constexpr Symbol kSymbols[] = {
    {Op::Select, "?", 0},    {Op::Or, "||", 1, 2},     {Op::And, "&&", 2, 2},
    {Op::Less, "<", 3},      {Op::LessEqual, "<=", 3}, {Op::Equal, "==", 3, 0},
    {Op::NotEqual, "!=", 3}, {Op::Add, "+", 4},        {Op::Subtract, "-", 4},
    {Op::Multiply, "*", 5},  {Op::Divide, "/", 5},     {Op::Modulo, "%", 5},
    {Op::Negate, "-", 6},    {Op::Not, "!", 6}};

/// Null for what is written as a number, a name or a call.
const Symbol* symbol_of(Op op) {
  const Symbol* found = std::ranges::find(kSymbols, op, &Symbol::op);
  return found == std::end(kSymbols) ? nullptr : found;
}

}  // namespace

Term extent(int64_t number) {
  Term term(number);
  term.is_extent = true;
  return term;
}

Term bracketed(Term term) {
  term.is_bracketed = true;
  return term;
}

Term operation(Op op, std::vector<Term> args) {
  const bool is_truth = is_comparison(op) || op == Op::And || op == Op::Or || op == Op::Not;
  const ScalarType type =
      is_truth ? ScalarType::Bool : promote(args[op == Op::Select ? 1 : 0].type, args.back().type);
  const Symbol* outer = symbol_of(op);
  if (!outer) return {op, type, op == Op::Min ? "min" : "max", std::move(args)};
  for (size_t i = 0; i < (op == Op::Select ? 1 : args.size()); ++i) {
    const Symbol* inner = symbol_of(args[i].op);
    const bool chains = i == 0 && op != Op::Select && !is_comparison(op);
    if (inner && inner->precedence + int{chains} <= outer->precedence) args[i].is_bracketed = true;
  }
  return {op, type, "", std::move(args)};
}

Term call(std::string function, std::vector<Term> args) {
  const auto id = function_named(function);
  invariant(id && functions()[*id].arity == count_of(args), "a function of the language");
  const ScalarType type = args[0].type;
  return {Op::Call, type, std::move(function), std::move(args)};
}

Term cast(const Term& value, ScalarType type) {
  return {Op::Cast, type, std::string(name_of(type)), {value}};
}

Term converted(const Term& value, ScalarType type) {
  if (value.type == type) return value;
  // The language saturates, where PyTorch wraps around.
  const bool wraps = is_float(value.type) && is_integer(type) && bytes_of(type) < 4;
  return cast(wraps ? cast(value, ScalarType::Int64) : value, type);
}

int64_t weight_of(const Term& term) {
  int64_t weight = int{term.is_bracketed};
  if (term.op == Op::Constant) {
    const double size = std::abs(term.real);
    const bool has_exponent = size != 0 && (size < 1e-4 || size >= 1e16);
    return weight + int{term.integer < 0 || std::signbit(term.real)} + int{has_exponent};
  }
  for (const Term& arg : term.args) weight += weight_of(arg);
  const Symbol* symbol = symbol_of(term.op);
  return weight + (symbol ? symbol->weight : int{term.op != Op::Index});
}

std::string to_text(const Term& term, const std::map<int64_t, std::string>& sizes) {
  if (term.op == Op::Index) return term.name;
  if (term.is_extent && sizes.contains(term.integer)) return sizes.at(term.integer);
  if (term.op == Op::Constant) {
    if (!is_float(term.type)) return std::to_string(term.integer);
    const std::string text = fmt::format("{}", term.real);
    return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
  }
  const Symbol* symbol = symbol_of(term.op);
  std::vector<std::string> args;
  for (const Term& arg : term.args) {
    const std::string text = to_text(arg, sizes);
    args.push_back(symbol && arg.is_bracketed ? "(" + text + ")" : text);
  }
  if (term.op == Op::Read) return term.name + "(" + replace_all(join(args), " ", "") + ")";
  if (!symbol) return term.name + "(" + join(args) + ")";
  if (args.size() == 1) return fmt::format("{}{}", symbol->text, args[0]);
  if (args.size() == 2) return fmt::format("{} {} {}", args[0], symbol->text, args[1]);
  return fmt::format("{} ? {} : {}", args[0], args[1], args[2]);
}

Term combined(int64_t factor, const Term& outer, const Term& inner) {
  if (outer == 0 || factor == 0) return inner;
  const Term scaled = factor == 1 ? outer : bracketed(factor * outer);
  return inner == 0 ? scaled : bracketed(scaled + inner);
}

Term shifted(const Term& subscript, int64_t offset) {
  if (offset == 0) return subscript;
  return bracketed(offset < 0 ? subscript - -offset : subscript + offset);
}

std::vector<int> physical_axes(const Shape& shape, const Shape& strides) {
  std::vector<int> axes;
  for (int axis = 0; axis < count_of(shape); ++axis) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  std::ranges::stable_sort(axes, std::greater(), [&](int axis) {
    return strides[axis] == 0 ? INT64_MAX : strides[axis];
  });
  return axes;
}

Shape strides_in_order(const Shape& shape, const std::vector<int>& axes) {
  Shape strides(shape.size(), 1);
  int64_t stride = 1;
  for (int i = count_of(axes) - 1; i >= 0; --i) {
    strides[axes[i]] = stride;
    stride = product({stride, shape[axes[i]]});
  }
  return strides;
}

Domain Domain::over(const Shape& shape, const Shape& layout, char letter) {
  const std::vector<int> axes = physical_axes(shape, layout);
  Domain domain{.shape = shape, .strides = strides_in_order(shape, axes)};
  domain.at.resize(shape.size());
  for (const int axis : axes) {
    domain.at[axis] = {Op::Index, ScalarType::Int32,
                       letter + std::to_string(domain.indices.size())};
    domain.indices.push_back(domain.at[axis]);
    domain.extents.push_back(shape[axis]);
  }
  return domain;
}

Term TensorRef::at(const Subscripts& subscripts) const {
  Term read(Op::Read, type, name);
  for (const Axis& axis : axes) {
    Term& sum = read.args.emplace_back(axis.offset);
    for (int back = -1; back >= -std::min(count_of(shape), count_of(subscripts)); --back)
      sum = combined(axis.factors.end()[back], subscripts.end()[back], sum);
    if (axis.divisor > 0) sum = bracketed(sum) / axis.divisor;
    if (axis.modulus > 0) sum = bracketed(sum) % axis.modulus;
  }
  return read;
}

std::optional<std::vector<TensorRef::Axis>> axes_of_view(const Shape& shape, const Shape& strides,
                                                         int64_t offset, const Shape& extents) {
  const Shape steps = dense_strides(extents);
  std::vector<TensorRef::Axis> axes(extents.size());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const auto digit = [&](int64_t distance) { return distance / steps[axis] % extents[axis]; };
    axes[axis] = {digit(offset), Shape(shape.size())};
    Wide last = axes[axis].offset;
    for (size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] > 1) axes[axis].factors[i] = digit(strides[i]);
      last += Wide{axes[axis].factors[i]} * (shape[i] - 1);
    }
    // The subscript would carry into the next one.
    if (last >= extents[axis]) return std::nullopt;
  }
  return axes;
}

Shape physical_extents(const Value& value) {
  const std::vector<int> axes = physical_axes(value.shape, value.strides);
  Shape extents(axes.size());
  std::ranges::transform(axes, extents.begin(), [&](int axis) { return value.shape[axis]; });
  return extents;
}

}  // namespace tuneyard::graph
