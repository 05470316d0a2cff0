#include "ir/graph/sizes.h"

#include <algorithm>

#include "ir/tensor.h"
#include "support/text.h"

namespace tuneyard::graph {
namespace {

void drop_formulas(std::vector<Argument>& arguments) {
  for (Argument& argument : arguments) {
    argument.formula = kNoFormula;
    drop_formulas(argument.items);
  }
}

}  // namespace

Formulas::Formulas(int size_count) {
  for (int i = 0; i < size_count; ++i) scope_.variables.push_back(fmt::format("s{}", i));
}

int Formulas::add(const std::string& text) {
  const auto [entry, is_new] = numbers_.emplace(text, count());
  if (is_new) all_.emplace_back(text, "the graph").bind(scope_);
  return entry->second;
}

templates::Value Formulas::evaluate(int number, const Shape& sizes) const {
  std::vector<templates::Value> variables(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) variables[i].held = sizes[i];
  return all_[number].evaluate(variables);
}

Numbers Formulas::evaluate(const Shape& sizes) const {
  Numbers numbers(all_.size());
  for (int number = 0; number < count(); ++number) numbers[number] = evaluate(number, sizes);
  return numbers;
}

Shape typical_sizes(const Graph& graph) {
  Shape sizes(graph.sizes.size());
  std::ranges::transform(graph.sizes, sizes.begin(), &Size::value);
  return sizes;
}

std::string complaint_about(const Graph& graph, const Shape& sizes) {
  for (size_t i = 0; i < sizes.size(); ++i) {
    const auto& [name, least, most, typical] = graph.sizes[i];
    if (sizes[i] < least || sizes[i] > most)
      return fmt::format("'{}' is {}, but must be from {} to {}", name, sizes[i], least, most);
  }
  for (const int condition : graph.conditions) {
    if (!graph.formulas->evaluate(condition, sizes).is_true())
      return fmt::format("the sizes must have {}", describe_formula(graph, condition));
  }
  return "";
}

// torch.export allows an input no extent but a multiple of one size, plus a number.
Shape sizes_of_inputs(const Graph& graph, std::span<const std::span<const int64_t>> shapes) {
  std::vector<std::optional<int64_t>> found(graph.sizes.size());
  const Formulas& formulas = *graph.formulas;
  std::vector<bool> is_tried(formulas.count());
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Value& input = graph.values[graph.inputs[i]];
    if (input.formulas.empty() || input.shape.size() != shapes[i].size()) continue;
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      const int number = input.formulas[axis];
      if (number == kNoFormula || is_tried[number]) continue;
      is_tried[number] = true;
      const std::vector<int> used = formulas[number].variables();
      if (used.size() != 1 || found[used[0]]) continue;
      const int64_t start = formulas.evaluate(number, Shape(found.size(), 0)).whole();
      const int64_t step = formulas.evaluate(number, Shape(found.size(), 1)).whole() - start;
      if (step != 0) found[used[0]] = (shapes[i][axis] - start) / step;
    }
  }
  Shape sizes(found.size());
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = found[i].value_or(graph.sizes[i].value);
  return sizes;
}

Range range_of(const Graph& graph, int formula) {
  const std::vector<int> used = (*graph.formulas)[formula].variables();
  Shape sizes = typical_sizes(graph);
  const int64_t typical = graph.formulas->evaluate(formula, sizes).whole();
  Range range{typical, typical + 1};
  Shape corner(used.size());
  do {
    for (size_t i = 0; i < used.size(); ++i) {
      const Size& size = graph.sizes[used[i]];
      sizes[used[i]] = corner[i] == 0 ? size.least : size.most;
    }
    const int64_t value = graph.formulas->evaluate(formula, sizes).whole();
    range = {std::min(range.begin, value), std::max(range.end, value + 1)};
  } while (advance(corner, Shape(used.size(), 2)));
  return range;
}

std::string describe_formula(const Graph& graph, int formula) {
  const std::string& text = (*graph.formulas)[formula].text();
  std::string named;
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find_first_not_of("0123456789", at + 1), text.size());
    const auto size =
        text[at] == 's' ? parse_integer(text.substr(at + 1, end - at - 1)) : std::nullopt;
    named += size ? graph.sizes.at(*size).name : text.substr(at, end - at);
    at = end;
  }
  return named;
}

std::string describe_value(const Graph& graph, const Value& value) {
  std::vector<std::string> extents(value.shape.size());
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const int formula = value.formulas.empty() ? kNoFormula : value.formulas[axis];
    extents[axis] = formula == kNoFormula ? std::to_string(value.shape[axis])
                                          : describe_formula(graph, formula);
  }
  return fmt::format("{}({})", value.type, join(extents, ","));
}

void resize(Value& value, const Numbers& numbers) {
  const size_t rank = value.shape.size();
  for (size_t i = 0; i < value.formulas.size(); ++i) {
    int64_t& number = i < rank       ? value.shape[i]
                      : i < 2 * rank ? value.strides[i - rank]
                                     : value.offset;
    if (value.formulas[i] != kNoFormula) number = numbers[value.formulas[i]].whole();
  }
}

void resize(std::vector<Argument>& arguments, const Numbers& numbers) {
  for (Argument& argument : arguments) {
    resize(argument.items, numbers);
    if (argument.formula == kNoFormula) continue;
    const templates::Value& number = numbers[argument.formula];
    if (argument.kind == Argument::Kind::Real) {
      argument.real = number.number();
    } else {
      argument.integer = number.whole();
    }
  }
}

Graph at_sizes(Graph graph, const Shape& sizes) {
  if (graph.sizes.empty()) return graph;
  const Numbers numbers = graph.formulas->evaluate(sizes);
  for (size_t i = 0; i < sizes.size(); ++i) graph.sizes[i].value = sizes[i];
  for (Value& value : graph.values) resize(value, numbers);
  for (Node& node : graph.nodes) resize(node.arguments, numbers);
  return graph;
}

Graph without_sizes(Graph graph) {
  for (Value& value : graph.values) value.formulas.clear();
  for (Node& node : graph.nodes) drop_formulas(node.arguments);
  graph.sizes.clear();
  graph.conditions.clear();
  graph.formulas = nullptr;
  return graph;
}

}  // namespace tuneyard::graph
