#include "ir/graph/bounded_lowering.h"

#include <algorithm>
#include <set>

#include "ir/graph/sizes.h"
#include "ir/graph/term.h"
#include "ir/lexer.h"
#include "support/text.h"

namespace tuneyard::graph {
namespace {

/// Above the numbers that most layers have, such as a window's.
constexpr int64_t kLeastOddSize = 37;

class OddSizes {
 public:
  explicit OddSizes(const Graph& graph) : graph_(graph) {
    for (const Value& value : graph.values) {
      for (size_t axis = 0; axis < value.shape.size(); ++axis) {
        if (value.formulas.empty() || value.formulas[axis] == kNoFormula) {
          fixed_.insert(value.shape[axis]);
        } else {
          varying_.insert(value.formulas[axis]);
        }
      }
    }
  }

  /// The lesser ones are within the bounds if those are wide, and the greater ones near their end,
  /// so that a rule which minds how large a number is shows that.
  std::array<Shape, 2> find() const {
    Shape start(graph_.sizes.size());
    for (size_t i = 0; i < start.size(); ++i)
      start[i] = std::max(graph_.sizes[i].least, kLeastOddSize);
    const Shape lesser = best_from(start, Shape(start.size(), 1));
    Shape steps(start.size());
    for (size_t i = 0; i < start.size(); ++i) {
      const bool is_wide = 2 * graph_.sizes[i].most > 3 * lesser[i];
      start[i] = is_wide ? graph_.sizes[i].most : 2 * lesser[i];
      steps[i] = is_wide ? -1 : 1;
    }
    return {lesser, best_from(start, steps)};
  }

 private:
  Shape best_from(const Shape& start, const Shape& steps) const {
    constexpr int64_t kTries = 256;
    Shape best = start;
    int most = -1;
    for (int64_t attempt = 0; attempt < kTries; ++attempt) {
      Shape sizes = start;
      for (int64_t i = 0; i < std::ssize(sizes); ++i)
        sizes[i] = std::max<int64_t>(sizes[i] + steps[i] * (attempt * (i + 1) + 5 * i * i), 2);
      if (const int count = distinct_extents(sizes); count > most)
        std::tie(best, most) = std::pair(sizes, count);
      if (most == count_of(varying_)) break;
    }
    return best;
  }

  int distinct_extents(const Shape& sizes) const {
    try {
      const Numbers numbers = graph_.formulas->evaluate(sizes);
      const auto holds = [&](int condition) { return numbers[condition].is_true(); };
      if (!std::ranges::all_of(graph_.conditions, holds)) return -1;
      std::set<int64_t> extents;
      for (const int formula : varying_) {
        const int64_t extent = numbers[formula].whole();
        if (extent > 1 && !fixed_.contains(extent)) extents.insert(extent);
      }
      return count_of(extents);
    } catch (const InputError&) {
      return -1;
    }
  }

  const Graph& graph_;
  std::set<int64_t> fixed_;
  std::set<int> varying_;  // The formulas of extents.
};

using Pair = std::array<int64_t, 2>;

[[noreturn]] void refuse_sizes(std::string_view reason) {
  throw InputError("no one kernel serves all sizes of the region, since {}", reason);
}

void add_formulas(const std::vector<Argument>& arguments, std::set<int>& formulas) {
  for (const Argument& argument : arguments) {
    formulas.insert(argument.formula);
    add_formulas(argument.items, formulas);
  }
}

/// All that a rule may have looked at.
std::set<int> formulas_in(const Graph& graph, const std::vector<int>& nodes) {
  std::set<int> formulas;
  for (const int index : nodes) {
    const Node& node = graph.nodes[index];
    add_formulas(node.arguments, formulas);
    for (const std::vector<int>& values : {node.inputs(), node.outputs}) {
      for (const int id : values) {
        if (id == kNoValue) continue;
        for (const Value* value : {&graph.values[id], &graph.values[graph.root_of(id)]})
          formulas.insert(value->formulas.begin(), value->formulas.end());
      }
    }
  }
  formulas.erase(kNoFormula);
  return formulas;
}

std::vector<Numbers> samples_of(const Graph& graph) {
  constexpr int64_t kNeighbours = 40;
  const Shape typical = typical_sizes(graph);
  std::set<Shape> points{typical};
  for (size_t moved = 0; moved <= typical.size(); ++moved) {
    for (int64_t step = 0; step < 2 * kNeighbours; ++step) {
      Shape sizes = typical;
      for (size_t i = 0; i < sizes.size(); ++i) {
        if (moved != i && moved != sizes.size()) continue;
        const Size& size = graph.sizes[i];
        const int64_t width = size.most - size.least;
        sizes[i] =
            size.least + (step < kNeighbours ? std::min(step, width)
                                             : width * (step + 1 - kNeighbours) / kNeighbours);
      }
      points.insert(std::move(sizes));
    }
  }
  std::vector<Numbers> samples;
  for (const Shape& sizes : points) {
    try {
      if (complaint_about(graph, sizes).empty()) samples.push_back(graph.formulas->evaluate(sizes));
    } catch (const InputError&) {
      continue;
    }
  }
  return samples;
}

class TwinMerger {
 public:
  TwinMerger(const Graph& graph, const std::array<Graph, 2>& twins, const std::vector<int>& nodes,
             Algorithm algorithm)
      : graph_(graph),
        twins_(twins),
        merged_(lower(twins[0], nodes, algorithm)),
        other_(lower(twins[1], nodes, algorithm)),
        touched_(formulas_in(graph, nodes)) {
    for (int i = 0; i < 2; ++i) numbers_[i] = graph.formulas->evaluate(typical_sizes(twins[i]));
  }

  Lowered run() && {
    const auto source_of = [](const Lowered::Input& each) {
      return std::tie(each.value, each.packing);
    };
    Workload& workload = merged_.workload;
    if (!std::ranges::equal(merged_.inputs, other_.inputs, {}, source_of, source_of) ||
        workload.sizes.size() != other_.workload.sizes.size())
      refuse_sizes("its inputs differ");
    for (const auto& [name, size] : workload.sizes) {
      const Pair pair{size, other_.workload.sizes.at(name)};
      if (pair[0] != pair[1]) add_size(name, pair);
    }
    workload.source.text = with_bounds(merged_text());
    for (const auto& [name, formula] : merged_.formulas)
      workload.sizes[name] = graph_.formulas->evaluate(formula, typical_sizes(graph_)).whole();
    for (size_t i = 0; i < merged_.inputs.size(); ++i) describe_input(i);
    tie_formulas();
    return std::move(merged_);
  }

 private:
  /// Those that grow by as much from one twin to the other cannot be told apart.
  void tie_formulas() {
    for (const auto& [name, formula] : merged_.formulas) touched_.insert(formula);
    std::map<double, int> firsts{{0.0, kNoFormula}};  // By their growth.
    for (const int formula : touched_) {
      const double value = numbers_[0][formula].number();
      const auto [first, is_new] = firsts.emplace(numbers_[1][formula].number() - value, formula);
      if (is_new) continue;
      const int other = first->second;
      merged_.ties.push_back(
          {formula, other, value - (other == kNoFormula ? 0 : numbers_[0][other].number())});
    }
  }

  void add_size(const std::string& name, Pair pair) {
    for (int formula = 0; formula < graph_.formulas->count(); ++formula) {
      if (numbers_[0][formula].integer() != pair[0] || numbers_[1][formula].integer() != pair[1])
        continue;
      merged_.formulas[name] = formula;
      pairs_[name] = pair;
      return;
    }
    refuse_sizes("a number in it follows from no size");
  }

  std::string text_for(Pair pair) {
    for (const bool is_exact : {true, false}) {
      for (const auto& [name, size] : pairs_) {
        const int64_t more = pair[0] - size[0];
        if (more != pair[1] - size[1] || is_exact != (more == 0)) continue;
        return is_exact ? name
                        : fmt::format("({} {} {})", name, more < 0 ? '-' : '+', std::abs(more));
      }
    }
    std::string name = fmt::format("S{}", carriers_.size());
    add_size(name, pair);
    carriers_.push_back(fmt::format("bool({0}) Of{0}", name));
    merged_.workload.strides["Of" + name] = {0};
    return name;
  }

  std::string merged_text() {
    const std::string& text = merged_.workload.source.text;
    const std::vector<Token> own = tokenize(merged_.workload.source);
    const std::vector<Token> others = tokenize(other_.workload.source);
    if (own.size() != others.size()) refuse_sizes("its statements differ");
    std::string merged;
    int copied = 0;
    for (size_t i = 0; i < own.size(); ++i) {
      if (own[i].text == others[i].text) continue;
      const auto a = parse_integer(std::string(own[i].text));
      const auto b = parse_integer(std::string(others[i].text));
      if (!a || !b) refuse_sizes("its statements differ");
      merged += text.substr(copied, own[i].span.begin - copied) + text_for({*a, *b});
      copied = own[i].span.end;
    }
    return merged + text.substr(copied);
  }

  std::string with_bounds(std::string text) const {
    std::vector<std::string> bounds;
    for (const auto& [name, formula] : merged_.formulas) {
      const Range range = range_of(graph_, formula);
      if (range.begin < 1) refuse_sizes("a number in it can be 0");
      bounds.push_back(fmt::format("{} in {}:{}", name, range.begin, range.end));
    }
    if (!bounds.empty()) text.insert(text.find(" {\n"), " where " + join(bounds));
    if (!carriers_.empty())
      text.insert(text.find(") -> ("), (merged_.inputs.empty() ? "" : ", ") + join(carriers_));
    return text;
  }

  void describe_input(size_t index) {
    const int id = merged_.inputs[index].value;
    const auto axes_in = [&](const Graph& twin) {
      return physical_axes(twin.values[id].shape, twin.values[id].strides);
    };
    const std::vector<int>& axes = merged_.input_axes.emplace_back(axes_in(twins_[0]));
    if (axes != axes_in(twins_[1])) refuse_sizes("an input's axes change places");
    const Value& value = graph_.values[id];
    if (value.formulas.empty()) return;
    Shape extents;
    Shape strides;
    for (const int axis : axes) {
      extents.push_back(value.shape[axis]);
      strides.push_back(value.strides[axis]);
    }
    const std::string name = fmt::format("X{}", index);
    merged_.workload.strides.erase(name);
    if (strides != dense_strides(extents)) merged_.workload.strides[name] = strides;
  }

  const Graph& graph_;
  const std::array<Graph, 2>& twins_;
  Lowered merged_;
  Lowered other_;
  std::set<int> touched_;
  std::array<Numbers, 2> numbers_;
  std::map<std::string, Pair> pairs_;  // Each size with bounds, in both twins.
  std::vector<std::string> carriers_;  // The parameters that only bring a size.
};

}  // namespace

bool keeps_ties(const Lowered& region, const Numbers& numbers) {
  return std::ranges::all_of(region.ties, [&](const Tie& tie) {
    const double other = tie.other == kNoFormula ? 0 : numbers[tie.other].number();
    return numbers[tie.formula].number() - other == tie.difference;
  });
}

BoundedLowering::BoundedLowering(const Graph& graph) : graph_(graph), samples_(samples_of(graph)) {
  const std::array<Shape, 2> sizes = OddSizes(graph).find();
  for (int i = 0; i < 2; ++i) twins_[i] = at_sizes(graph, sizes[i]);
}

Lowered BoundedLowering::lower(const std::vector<int>& nodes, Algorithm algorithm) const {
  Lowered region = TwinMerger(graph_, twins_, nodes, algorithm).run();
  if (!std::ranges::all_of(samples_, [&](const Numbers& each) { return keeps_ties(region, each); }))
    refuse_sizes("a number in it follows the sizes only in a part of their bounds");
  for (const auto& [name, formula] : region.formulas) {
    const Range range = range_of(graph_, formula);
    for (const Numbers& each : samples_) {
      if (each[formula].whole() < range.begin || each[formula].whole() >= range.end)
        refuse_sizes("a number in it rises and falls with a size");
    }
  }
  return region;
}

}  // namespace tuneyard::graph
