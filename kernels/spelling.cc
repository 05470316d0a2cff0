#include "kernels/spelling.h"

#include <map>

#include "support/error.h"
#include "support/overloaded.h"
#include "support/text.h"

namespace tuneyard::nest {

std::string name_of(Register value) { return fmt::format("r{}", value); }

std::string list_of(const std::vector<Register>& values, std::string_view prefix) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Register value : values) names.push_back(std::string(prefix) + name_of(value));
  return join(names);
}

std::string affine_text(const Affine& value) {
  std::vector<std::string> terms;
  terms.reserve(value.terms.size() + 1);
  for (const auto& [variable, factor] : value.terms) {
    terms.push_back(factor == 1 ? name_of(variable)
                                : fmt::format("{} * {}", factor, name_of(variable)));
  }
  if (value.constant != 0 || terms.empty()) terms.push_back(std::to_string(value.constant));
  return replace_all(replace_all(join(terms, " + "), "+ -", "- "), "- 1 * ", "- ");
}

std::string element_text(int buffer, const Affine& address) {
  return fmt::format("b{}[{}]", buffer, affine_text(address));
}

std::string integer_literal(int64_t value) {
  return value == INT64_MIN ? "(-9223372036854775807 - 1)" : std::to_string(value);
}

std::string_view symbol_of(Op op) {
  static const std::map<Op, std::string_view> symbols{
      {Op::Add, "+"},  {Op::Subtract, "-"},   {Op::Multiply, "*"}, {Op::Divide, "/"},
      {Op::Less, "<"}, {Op::LessEqual, "<="}, {Op::Equal, "=="},   {Op::NotEqual, "!="},
      {Op::And, "&"},  {Op::Or, "|"}};
  return symbols.at(op);
}

std::string type_name(ScalarType type) {
  if (type == ScalarType::Bool) return "bool";
  const char kind = is_signed_integer(type) ? 'i' : 'u';
  return fmt::format("{}{}", is_float(type) ? 'f' : kind, 8 * bytes_of(type));
}

ScalarType stored_type(ScalarType type) {
  if (type == ScalarType::Bool) return ScalarType::UInt8;
  return is_16_bit_float(type) ? ScalarType::UInt16 : type;
}

std::string BlockPrinter::text_of(const Barrier& /*barrier*/) {
  bug("this device has no barriers");
}

std::string BlockPrinter::text_of(const Copy& /*copy*/) { bug("this device has no such copies"); }

std::string BlockPrinter::text_of(const Prefetch& /*prefetch*/) {
  bug("this device does not prefetch");
}

void BlockPrinter::line(std::string_view content) {
  text_.append(content.empty() ? 0 : 2 * depth_, ' ').append(content).append("\n");
}

void BlockPrinter::print_block(const std::string& head, const Block& block,
                               const std::vector<std::string>& opening) {
  line(head + " {");
  ++depth_;
  for (const std::string& each : opening) line(each);
  for (const Statement& statement : block) print(statement);
  --depth_;
  line("}");
}

void BlockPrinter::print(const Statement& statement) {
  std::visit(
      Overloaded{[&](const Define& define) {
                   line(fmt::format("const {} = {};", declaration(define.result),
                                    text_of(define.operation)));
                 },
                 [&](const Assign& assign) {
                   line(fmt::format(
                       "{} = {};",
                       assign.declares ? declaration(assign.variable) : name_of(assign.variable),
                       name_of(assign.value)));
                 },
                 [&](const Store& store) { line(text_of(store) + ";"); },
                 [&](const Loop& loop) {
                   line(fmt::format("#pragma {} {}", unroll_pragma(), loop.unroll));
                   print_block(fmt::format("for ({0} = {1}; {2} < {3}; {2} += {4})",
                                           declaration(loop.counter), affine_text(loop.begin),
                                           name_of(loop.counter), affine_text(loop.end), loop.step),
                               loop.body);
                 },
                 [&](const Branch& branch) {
                   print_block(fmt::format("if ({})", name_of(branch.condition)), branch.taken);
                   if (!branch.otherwise.empty()) print_block("else", branch.otherwise);
                 },
                 [&](const Copy& copy) { line(text_of(copy) + ";"); },
                 [&](const Prefetch& prefetch) { line(text_of(prefetch) + ";"); },
                 [&](const Barrier& barrier) { line(text_of(barrier) + ";"); }},
      statement.what);
}

}  // namespace tuneyard::nest
