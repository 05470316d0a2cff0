// Graphs whose shapes vary. Each number that does is a formula, in Python's syntax, of the graph's
// sizes, which it calls s0, s1 and so on.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/template/formula.h"

namespace tuneyard::graph {

inline constexpr int kMostSizes = 16;

/// The value of each formula at some sizes.
using Numbers = std::vector<templates::Value>;

/// Its functions throw InputError.
class Formulas {
 public:
  explicit Formulas(int size_count);

  /// Gives its number, which equal texts share.
  int add(const std::string& text);
  int count() const { return count_of(all_); }
  const templates::Formula& operator[](int number) const { return all_[number]; }
  templates::Value evaluate(int number, const Shape& sizes) const;
  Numbers evaluate(const Shape& sizes) const;

 private:
  templates::Scope scope_;
  std::vector<templates::Formula> all_;
  std::map<std::string, int> numbers_;
};

Shape typical_sizes(const Graph& graph);

/// Which bound or condition `sizes` break; empty if the graph holds for them.
std::string complaint_about(const Graph& graph, const Shape& sizes);

/// The sizes that inputs of these shapes stand for. Whether they fit is left to the caller.
Shape sizes_of_inputs(const Graph& graph, std::span<const std::span<const int64_t>> shapes);

/// The least and the greatest value of a formula at the corners of the bounds.
Range range_of(const Graph& graph, int formula);

/// The formula's text with the sizes' names, for people.
std::string describe_formula(const Graph& graph, int formula);
/// As in "int64(1,tokens)".
std::string describe_value(const Graph& graph, const Value& value);

void resize(Value& value, const Numbers& numbers);
void resize(std::vector<Argument>& arguments, const Numbers& numbers);

/// The graph with other typical sizes, which may be beyond its bounds.
Graph at_sizes(Graph graph, const Shape& sizes);

/// The graph for its typical sizes alone, as if it had been captured so.
Graph without_sizes(Graph graph);

}  // namespace tuneyard::graph
