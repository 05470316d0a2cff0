#include "tests/helpers/graphs.h"

#include <nlohmann/json.hpp>

#include "support/numbers.h"

namespace tuneyard::test {

Workload layers_of(int layers, int64_t rows, int64_t width, const std::string& config,
                   const std::string& device) {
  using graph::Value;
  using Kind = graph::Argument::Kind;
  graph::Graph graph{.name = "layers"};
  const auto add = [&](Value::Kind kind, int64_t height) {
    graph.values.push_back({kind, "x", "float32", 4, {height, width}, {width, 1}});
    graph.values.back().device = device;
    return count_of(graph.values) - 1;
  };
  int last = graph.inputs.emplace_back(add(Value::Kind::Input, rows));
  for (int i = 0; i < layers; ++i) {
    const int weight = graph.weights.emplace_back(add(Value::Kind::Weight, width));
    const int product = add(Value::Kind::Computed, rows);
    graph.nodes.push_back(
        {fmt::format("{}/linear", i),
         "aten::linear",
         {{Kind::Tensor, "input", last}, {Kind::Tensor, "weight", weight}, {Kind::None, "bias"}},
         {product}});
    last = add(Value::Kind::Computed, rows);
    graph.nodes.push_back(
        {fmt::format("{}/relu", i), "aten::relu", {{Kind::Tensor, "self", product}}, {last}});
  }
  graph.results = graph.outputs = {last};
  return {.source = {"layers", to_text(graph)},
          .scalars = plan::PlanConfig::from_json(Json::parse(config)).scalars(),
          .kind = graph::kKind};
}

}  // namespace tuneyard::test
