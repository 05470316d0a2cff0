#include "tools/cli/model_output.h"

#include <nlohmann/json.hpp>

#include "ir/graph/graph.h"
#include "runtime/report/wording.h"
#include "support/numbers.h"
#include "support/text.h"
#include "tools/cli/output.h"

namespace tuneyard::cli {
namespace {

using report::items_in;
using report::text_in;

Json verdict_of(const Winner& winner) { return parse_json(winner.plan, "the stored plan"); }

std::string operators_of(const Json& region, const graph::Graph* graph) {
  const Json& nodes = items_in(region, "nodes");
  const auto is_known = [&](const Json& node) {
    return graph != nullptr && node.is_number_unsigned() && node < graph->nodes.size();
  };
  if (nodes.empty() || !is_known(nodes.front()) || !is_known(nodes.back()))
    return counted(count_of(nodes), "operator");
  const std::string& first = graph->nodes[nodes.front().get<size_t>()].id;
  if (nodes.size() == 1) return first;
  return fmt::format("{} operators, from {} to {}", nodes.size(), first,
                     graph->nodes[nodes.back().get<size_t>()].id);
}

Json list_values(const graph::Graph& graph, const std::vector<int>& values, std::string_view role,
                 std::vector<std::string>& lines) {
  Json listed = Json::array();
  for (const int number : values) {
    const graph::Value& value = graph.values[number];
    listed.push_back({{"name", value.name}, {"type", value.type}, {"shape", value.shape}});
    lines.push_back(fmt::format("  {:<10} {} {}", role, value.describe(), value.name));
  }
  return listed;
}

}  // namespace

Json ranking_of(const Winner& winner) {
  if (winner.plan.empty()) return Json::object();
  const Json verdict = verdict_of(winner);
  return {{"source", text_in(verdict, "source")},
          {"simulated_time_us", or_null(report::number_in(verdict, "simulated_seconds") * 1e6)},
          {"runners_up", items_in(verdict, "runners_up")}};
}

void print_plan(const Winner& winner, const graph::Graph* graph) {
  if (winner.plan.empty()) return;
  const Json verdict = verdict_of(winner);
  const Json& plan = items_in(verdict, "plan");
  row("plan", fmt::format("{} ({})", text_in(plan, "name"), text_in(verdict, "source")));
  std::string_view label = "regions";
  for (const Json& region : items_in(plan, "regions")) {
    row(std::exchange(label, ""),
        fmt::format("{} on {}: {}", text_in(region, "executor"), text_in(region, "device"),
                    operators_of(region, graph)));
  }
  label = "beat";
  for (const Json& other : items_in(verdict, "runners_up")) {
    const bool has_time = report::number_in(other, "seconds") > 0;
    row(std::exchange(label, ""),
        fmt::format("{}{}: {}", text_in(other, "plan"),
                    has_time ? ", " + report::time_of(other) : "", text_in(other, "reason")));
  }
}

void print_graph(const Analysis& analysis, const Arguments& arguments) {
  const graph::Graph& graph = *analysis.graph;
  std::vector<std::string> lines{analysis.kernel.name};
  int64_t weight_bytes = 0;
  for (const int weight : graph.weights) weight_bytes += graph.values[weight].bytes();
  Json document{{"entry", analysis.kernel.name},
                {"structure", analysis.structure},
                {"inputs", list_values(graph, graph.inputs, "input", lines)},
                {"outputs", list_values(graph, graph.outputs, "output", lines)},
                {"weights", graph.weights.size()},
                {"weight_bytes", weight_bytes},
                {"operators", Json::array()},
                {"warnings", analysis.warnings}};
  lines.push_back(fmt::format("  {:<10} {}, of {}", "weights", graph.weights.size(),
                              format_bytes(weight_bytes)));
  size_t width = 0;
  for (const graph::Node& node : graph.nodes) width = std::max(width, node.id.size());
  lines.push_back(counted(count_of(graph.nodes), "operator") + ", by id");
  for (const graph::Node& node : graph.nodes) {
    document["operators"].push_back({{"id", node.id}, {"op", node.op}});
    lines.push_back(fmt::format("  {:<{}}  {}", node.id, width, node.op));
  }
  if (arguments.json) {
    print_document(document);
  } else {
    say(join(lines, "\n"));
  }
}

}  // namespace tuneyard::cli
