#include "ir/graph/site.h"

#include <algorithm>
#include <cmath>

#include "ir/graph/arguments.h"
#include "ir/scalar.h"

namespace tuneyard::graph {
namespace {

using Kind = Argument::Kind;

const Value& sole_output(const Graph& graph, const Node& node) {
  require(!node.is_random, "it is random");
  require(!node.outputs.empty() && node.outputs[0] != kNoValue &&
              std::ranges::count(node.outputs, kNoValue) == count_of(node.outputs) - 1,
          "only an operator's first output can be computed");
  return graph.values[node.outputs[0]];
}

std::string real_text(double number) {
  if (std::isnan(number)) return "0.0/0.0";
  if (std::isinf(number)) return number > 0 ? "1.0/0.0" : "-1.0/0.0";
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string integer_literal(int64_t number, ScalarType type) {
  if (type == ScalarType::Bool) return number != 0 ? "bool(1)" : "bool(0)";
  require(is_float(type) || (number >= lowest_of(type) && number <= highest_of(type)),
          "a number does not fit its type");
  if (number == INT64_MIN) return fmt::format("{}({}-1)", name_of(type), number + 1);
  return fmt::format("{}({})", name_of(type), number);
}

/// `number` in the type that `type` is computed in, after rounding to `type`.
std::string rounded_literal(const Argument& number, ScalarType type) {
  const ScalarType work = compute_type(type);
  std::string exact = literal(number, work);
  if (work == type) return exact;
  const double given = number.kind == Kind::Real ? number.real : real(number.integer);
  const double rounded = round_to(given, type);
  return rounded == given ? exact : literal(rounded, work);
}

}  // namespace

std::string literal(double number, ScalarType type) {
  if (is_float(type)) return fmt::format("{}({})", name_of(type), real_text(number));
  require(std::abs(number) < 0x1p53 && number == std::trunc(number), "a number is not whole");
  return integer_literal(static_cast<int64_t>(number), type);
}

std::string literal(const Argument& number, ScalarType type) {
  if (number.kind == Kind::Real) return literal(number.real, type);
  require(number.kind == Kind::Integer || number.kind == Kind::Bool, "a number is missing");
  return integer_literal(number.integer, type);
}

std::string converted(const std::string& value, ScalarType from, ScalarType to) {
  if (from == to) return value;
  // The language saturates, where PyTorch wraps around.
  if (is_float(from) && is_integer(to) && bytes_of(to) < 4)
    return fmt::format("{}(int64({}))", name_of(to), value);
  return fmt::format("{}({})", name_of(to), value);
}

void require_broadcast(const Shape& shape, const Shape& whole) {
  const auto fits = [](int64_t extent, int64_t wanted) { return extent == 1 || extent == wanted; };
  require(shape.size() <= whole.size() &&
              std::equal(shape.rbegin(), shape.rend(), whole.rbegin(), fits),
          "its tensors' shapes do not agree");
}

Site::Site(DefWriter& writer, const Node& lowered)
    : def(writer),
      node(lowered),
      result(sole_output(writer.graph(), lowered)),
      type(kernel_type_of(result)),
      work(compute_type(type)),
      rank(count_of(result.shape)),
      space(Space::over(result.shape, result.strides)) {}

const Argument& Site::argument(std::string_view name) const { return argument_of(node, name); }

bool Site::has(std::string_view name) const { return argument(name).kind != Kind::None; }

int64_t Site::integer(std::string_view name) const {
  const Argument& found = argument(name);
  require(found.kind == Kind::Integer || found.kind == Kind::Bool, "an integer is missing");
  return found.integer;
}

double Site::number(std::string_view name) const {
  return argument(name).kind == Kind::Real ? argument(name).real : real(integer(name));
}

Shape Site::integers(std::string_view name) const {
  Shape numbers;
  if (has(name) && argument(name).kind != Kind::List) numbers.push_back(integer(name));
  for (const Argument& item : argument(name).items) {
    require(item.kind == Kind::Integer, "an integer is missing");
    numbers.push_back(item.integer);
  }
  // So that sums of their products cannot overflow.
  const auto is_small = [](int64_t each) { return each > -(1 << 28) && each < (1 << 28); };
  require(std::ranges::all_of(numbers, is_small), "a number is too large");
  return numbers;
}

Shape Site::integers(std::string_view name, int count) const {
  Shape numbers = integers(name);
  if (numbers.size() == 1) numbers = Shape(count, numbers[0]);
  require(count_of(numbers) == count, "a list has the wrong length");
  return numbers;
}

int Site::axis(int64_t number, int rank) {
  require(number >= -rank && number < rank, "an axis is out of range");
  return static_cast<int>(number < 0 ? number + rank : number);
}

int Site::id(std::string_view name) const {
  require(argument(name).kind == Kind::Tensor, "a tensor is missing");
  return static_cast<int>(argument(name).integer);
}

std::string Site::element(const Array& array, const Subscripts& at) const {
  return converted(converted(array.at(at), array.type, type), type, work);
}

std::string Site::operand(std::string_view name, const Subscripts& at, ScalarType as) {
  if (argument(name).kind != Kind::Tensor) return literal(argument(name), as);
  const Array tensor = array(name);
  require_broadcast(tensor.shape, result.shape);
  return converted(tensor.at(at), tensor.type, as);
}

std::string Site::operand(std::string_view name, const Subscripts& at) {
  if (argument(name).kind != Kind::Tensor) return rounded_literal(argument(name), type);
  return converted(operand(name, at, type), type, work);
}

std::string Site::factor(std::string_view name, ScalarType precision) const {
  return !has(name) || number(name) == 1 ? "" : rounded_literal(argument(name), precision) + " * ";
}

Array Site::temporary(const Space& over, const std::string& value) {
  return def.add(over, work, "=", fmt::format("{}({})", name_of(work), value));
}

Array Site::reduction(const Space& over, const std::string& assignment, const std::string& term,
                      const Space& reduced) {
  return def.add(over, work, assignment, term, reduced);
}

}  // namespace tuneyard::graph
