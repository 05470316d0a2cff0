#include <nlohmann/json.hpp>

#include "ir/template/contents.h"
#include "kernels/mapper.h"
#include "support/text.h"
#include "tools/cli/commands.h"
#include "tools/cli/model_output.h"
#include "tools/cli/output.h"
#include "tools/cli/request.h"
#include "tools/cli/target.h"
#include "worker/input_ranges.h"

namespace tuneyard::cli {
namespace {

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

}  // namespace

Exit check(const Arguments& arguments) {
  if (arguments.space)
    refuse_model(arguments, "--space", "each of its regions has a space of its own");
  const Workload workload = workload_of(arguments);
  const Analysis analysis = analyse_aloud(workload, arguments);
  if (analysis.graph) {
    print_graph(analysis, arguments);
    return Exit::Done;
  }
  const Kernel& kernel = analysis.kernel;
  input_ranges(analysis, workload);
  if (analysis.user_template) templates::check_files(*analysis.user_template, kernel);
  Json document{{"entry", kernel.name},         {"structure", analysis.structure},
                {"inputs", Json::array()},      {"outputs", Json::array()},
                {"temporaries", Json::array()}, {"warnings", analysis.warnings}};
  std::vector<std::string> lines{kernel.name};
  for (int id = 0; id < count_of(kernel.tensors); ++id) {
    const TensorInfo& tensor = kernel.tensors[id];
    const Role role = role_of(kernel, id);
    document[role.list].push_back(
        {{"name", tensor.name}, {"type", name_of(tensor.type)}, {"shape", tensor.shape}});
    lines.push_back(fmt::format(
        "  {:<10} {} {}{}", role.word, tensor.describe(), tensor.name,
        tensor.fixed_value ? fmt::format(", specialised on {}", *tensor.fixed_value) : ""));
  }
  // A template can be wrong in ways that only its space shows.
  if (arguments.space || analysis.user_template) {
    const Target target = target_for(arguments.target, analysis.backends());
    list_space(make_mapper(analysis, target.hardware)->space(), document, lines);
  }
  if (arguments.json) {
    print_document(document);
  } else {
    say(join(lines, "\n"));
  }
  return Exit::Done;
}

}  // namespace tuneyard::cli
