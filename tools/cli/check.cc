#include <nlohmann/json.hpp>

#include "ir/bounded.h"
#include "ir/graph/graph.h"
#include "ir/graph/sizes.h"
#include "ir/template/contents.h"
#include "kinds/graph/graph_tunable.h"
#include "kinds/template/template_tunable.h"
#include "support/numbers.h"
#include "support/text.h"
#include "tools/cli/arguments.h"
#include "tools/cli/output.h"
#include "tools/cli/target.h"

namespace tuneyard::cli {
namespace {

struct CheckArguments : CommonArguments {
  WorkloadArguments workload = add_workload(parser);
  Flag space = parser.flag("--space", "Also list its mapping options on the target");
  Text target = add_target(parser);
};

struct Role {
  std::string_view word;
  const char* list;
};

Role role_of(const Kernel& kernel, int tensor) {
  if (tensor < kernel.input_count) return {"input", "inputs"};
  return tensor < kernel.argument_count() ? Role{"output", "outputs"}
                                          : Role{"temporary", "temporaries"};
}

void list_space(const Space& space, Json& document, std::vector<std::string>& lines) {
  document["space"] = Json::array();
  lines.emplace_back("mapping options, with the default in brackets");
  for (size_t i = 0; i < space.parameters.size(); ++i) {
    const Parameter& parameter = space.parameters[i];
    const OptionValue& usual = parameter.values[space.default_point()[i]];
    Json values = Json::array();
    std::vector<std::string> words;
    for (const OptionValue& value : parameter.values) {
      values.push_back(to_json(value));
      words.push_back(value == usual ? "[" + to_string(value) + "]" : to_string(value));
    }
    document["space"].push_back(
        {{"name", parameter.name}, {"values", values}, {"default", to_json(usual)}});
    lines.push_back(fmt::format("  {:<18} {}", parameter.name, join(words, " ")));
  }
}

void list_bounds(const std::string& name, int64_t least, int64_t most, Json& document,
                 std::vector<std::string>& lines) {
  document["sizes"].push_back({{"name", name}, {"min", least}, {"max", most}});
  lines.push_back(fmt::format("  {:<10} {}, from {} to {}", "dynamic", name, least, most));
}

Json list_values(const graph::Graph& graph, const std::vector<int>& values, std::string_view role,
                 std::vector<std::string>& lines) {
  Json listed = Json::array();
  for (const int number : values) {
    const graph::Value& value = graph.values[number];
    listed.push_back({{"name", value.name}, {"type", value.type}, {"shape", value.shape}});
    lines.push_back(fmt::format("  {:<10} {} {}", role, describe_value(graph, value), value.name));
  }
  return listed;
}

void print_graph(const graph::Graph& graph, const Summary& summary,
                 const CommonArguments& arguments) {
  std::vector<std::string> lines{summary.name};
  int64_t weight_bytes = 0;
  for (const int weight : graph.weights) weight_bytes += graph.values[weight].bytes();
  Json document{{"entry", summary.name},
                {"structure", summary.structure},
                {"inputs", list_values(graph, graph.inputs, "input", lines)},
                {"outputs", list_values(graph, graph.outputs, "output", lines)},
                {"weights", graph.weights.size()},
                {"weight_bytes", weight_bytes},
                {"operators", Json::array()},
                {"warnings", summary.warnings}};
  for (const graph::Size& size : graph.sizes)
    list_bounds(size.name, size.least, size.most, document, lines);
  lines.push_back(fmt::format("  {:<10} {}, of {}", "weights", graph.weights.size(),
                              format_bytes(weight_bytes)));
  size_t width = 0;
  for (const graph::Node& node : graph.nodes) width = std::max(width, node.id.size());
  lines.push_back(counted(count_of(graph.nodes), "operator") + ", by id");
  for (const graph::Node& node : graph.nodes) {
    document["operators"].push_back({{"id", node.id}, {"op", node.op}});
    lines.push_back(fmt::format("  {:<{}}  {}", node.id, width, node.op));
  }
  print_result(arguments.json, document, join(lines, "\n"));
}

Exit check(const CheckArguments& arguments) {
  if (arguments.space)
    arguments.workload.refuse_model("--space", "each of its regions has a space of its own");
  const auto tunable = check_aloud(arguments.workload.read(), arguments);
  const Summary& summary = tunable->summary();
  tunable->validate();
  if (const auto* model = dynamic_cast<const GraphTunable*>(tunable.get())) {
    print_graph(*model->graph(), summary, arguments);
    return Exit::Done;
  }
  const auto* code = dynamic_cast<const SourceTunable*>(tunable.get());
  const auto* own = dynamic_cast<const TemplateTunable*>(code);
  const Kernel kernel = code != nullptr ? code->analysis().kernel : Kernel();
  if (own != nullptr) templates::check_files(own->bound(), kernel);
  Json document{{"entry", summary.name},        {"structure", summary.structure},
                {"inputs", Json::array()},      {"outputs", Json::array()},
                {"temporaries", Json::array()}, {"warnings", summary.warnings}};
  std::vector<std::string> lines{summary.name};
  for (int id = 0; id < count_of(kernel.tensors); ++id) {
    const TensorInfo& tensor = kernel.tensors[id];
    const Role role = role_of(kernel, id);
    document[role.list].push_back(
        {{"name", tensor.name}, {"type", name_of(tensor.type)}, {"shape", tensor.shape}});
    lines.push_back(fmt::format(
        "  {:<10} {} {}{}", role.word, tensor.describe(), tensor.name,
        tensor.fixed_value ? fmt::format(", specialised on {}", *tensor.fixed_value) : ""));
  }
  if (kernel.bounded) {
    for (const BoundedSize& size : kernel.bounded->bounds())
      list_bounds(size.name.text, size.begin, size.end - 1, document, lines);
  }
  // A template can be wrong in ways that only its space shows.
  if (arguments.space || tunable->kind().is_handwritten) {
    const Target target = target_for(arguments.target, tunable->backends());
    list_space(*tunable->space(target.hardware), document, lines);
  }
  print_result(arguments.json, document, join(lines, "\n"));
  return Exit::Done;
}

}  // namespace

void add_check(const Parser& parser) {
  parser.command("check", check,
                 "Show a kernel's errors, warnings and shapes, or a model's operators",
                 "tuneyard check examples/matmul.tc --size M=128,K=32,N=256");
}

}  // namespace tuneyard::cli
