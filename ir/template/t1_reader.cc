#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "ir/template/template.h"
#include "support/json.h"
#include "support/text.h"

namespace tuneyard::templates {
namespace {

using Names = std::vector<std::string>;
using Access = Argument::Access;

/// A part of the document, which knows how to get there.
class Node {
 public:
  Node(const Json& json, const std::string& file, std::string path = "")
      : json_(&json), file_(&file), path_(std::move(path)) {}

  std::string origin() const { return *file_ + (path_.empty() ? "" : ", " + path_); }
  [[noreturn]] void fail(std::string_view problem) const {
    throw InputError("{}: {}", origin(), problem);
  }

  bool has(const std::string& key) const {
    return json_->contains(key) && !(*json_)[key].is_null();
  }

  Node operator[](const std::string& key) const {
    if (!has(key)) fail(fmt::format("it has no '{}', which T1 needs there", key));
    return {(*json_)[key], *file_, path_ + (path_.empty() ? "" : ".") + key};
  }

  /// Each item of the list under `key`, or what is there if that is no list.
  std::vector<Node> items(const std::string& key) const {
    if (!has(key)) return {};
    const Node list = (*this)[key];
    if (!list.json_->is_array()) return {list};
    std::vector<Node> all;
    for (const Json& item : *list.json_)
      all.emplace_back(item, *file_, fmt::format("{}[{}]", list.path_, all.size()));
    return all;
  }

  std::string text() const {
    if (!json_->is_string()) fail("it must be a string");
    return *json_;
  }

  /// What is under `key` must be among `choices`. If nothing is, it is the first.
  std::string choice(const std::string& key, const Names& choices) const {
    std::string given = has(key) ? (*this)[key].text() : choices[0];
    if (std::ranges::count(choices, given) > 0) return given;
    (*this)[key].fail(fmt::format("'{}' is not supported; there are {}", given, join(choices)));
  }

  Value value() const {
    if (json_->is_boolean()) return {json_->get<bool>()};
    if (json_->is_string()) return {text()};
    if (!json_->is_number()) fail("it must be a number, a string, true or false");
    const auto number = json_->get<double>();
    return json_->is_number_integer() && number < 0x1p63 ? Value{json_->get<int64_t>()}
                                                         : Value{number};
  }

  double amount() const {
    if (!json_->is_number() || *json_ < 0) fail("it must be a number from 0 up");
    return *json_;
  }

  Formula formula() const {
    return json_->is_string() ? Formula(text(), origin()) : Formula(value(), origin());
  }

 private:
  const Json* json_;
  const std::string* file_;
  std::string path_;
};

TuningParameter parameter_from(const Node& from) {
  TuningParameter parameter{from["Name"].text()};
  Value::List listed;
  for (const Node& each : from.items("Values")) listed.push_back(each.value());
  const Node values = from["Values"];
  parameter.stated = listed.size() == 1 && listed[0].is_text()
                         ? Formula(listed[0].in_c(), values.origin())
                         : Formula(Value::list_of(std::move(listed)), values.origin());
  if (const std::vector<Node> usual = from.items("Default"); !usual.empty())
    parameter.usual = usual[0].value();
  return parameter;
}

Formula quotient(const Formula& total, const Names& divisors) {
  return {fmt::format("ceil_div({}, ({}))", total.text(), join(divisors, ") * (")), total.origin()};
}

Launch launch_from(const Node& kernel) {
  const auto extent = [&](const char* key, const std::string& axis) {
    return axis == "X" || kernel[key].has(axis) ? kernel[key][axis].formula()
                                                : Formula(Value{int64_t{1}}, kernel.origin());
  };
  const bool counts_threads =
      kernel.choice("GlobalSizeType", {"CUDA", "OpenCL", "Vulkan"}) == "OpenCL";
  // Kernel Tuner goes by these, and files that have them do not keep GlobalSize in step.
  const bool divides = kernel.has("ProblemSize") &&
                       (kernel.has("GridDivX") || kernel.has("GridDivY") || kernel.has("GridDivZ"));
  const std::vector<Node> problem = kernel.items("ProblemSize");
  Launch launch;
  for (size_t i = 0; i < launch.grid.size(); ++i) {
    const std::string axis(1, "XYZ"[i]);
    const Formula& block = launch.block.at(i) = extent("LocalSize", axis);
    Names divisors;
    for (const Node& each : kernel.items("GridDiv" + axis))
      divisors.push_back(each.formula().text());
    if (!divides || divisors.empty()) divisors = {block.text()};
    Formula total(Value{int64_t{1}}, kernel.origin());
    if (!divides) total = extent("GlobalSize", axis);
    if (divides && i < problem.size()) total = problem[i].formula();
    launch.grid.at(i) = divides || counts_threads
                            ? quotient(total, divisors)
                            : Formula("int(" + total.text() + ")", total.origin());
  }
  if (kernel.has("SharedMemory")) launch.shared_bytes = kernel["SharedMemory"].formula();
  return launch;
}

Contents contents_from(const Node& from, const Names& kinds) {
  const std::string kind = from.choice("FillType", kinds);
  if (kind == "Generator") return {from["DataSource"].formula()};
  if (kind == "BinaryRaw") return {{}, attachment_name(from["DataSource"].text()), true};
  if (kind == "Random") return {};
  return {from.has("FillValue") ? from["FillValue"].formula() : Formula()};
}

/// With how many of them make one item: T1's float16 is sixteen floats.
std::pair<ScalarType, int64_t> type_from(const Node& from) {
  const std::string name = from.text();
  for (const std::string_view element : {"half", "float", "double"}) {
    const auto lanes =
        name.starts_with(element) ? parse_integer(name.substr(element.size())) : std::nullopt;
    if (lanes == 2 || lanes == 4 || lanes == 8 || lanes == 16)
      return {scalar_type_named(element).value_or(ScalarType::Float32), *lanes};
  }
  if (const auto type = scalar_type_named(name)) return {*type, 1};
  from.fail(fmt::format("the type '{}' is not supported", name));
}

Argument argument_from(const Node& from, int number) {
  Argument argument{from.has("Name") ? from["Name"].text() : fmt::format("argument{}", number),
                    from.origin()};
  const auto [type, lanes] = type_from(from["Type"]);
  argument.type = type;
  const std::string memory = from.choice("MemoryType", {"Vector", "Scalar", "Symbol"});
  argument.start = contents_from(from, {"Constant", "Random", "Generator", "BinaryRaw"});
  if (memory == "Scalar") {
    if (lanes > 1)
      from["Type"].fail(fmt::format("a scalar '{}' is not supported", from["Type"].text()));
    if (!from.has("FillValue") &&
        from.choice("FillType", {"Constant", "Random", "Generator", "BinaryRaw"}) == "Constant")
      from.fail("a scalar needs a FillValue");
    return argument;
  }
  argument.shape = {memory == "Symbol" && !from.has("Size") ? Formula(Value{int64_t{1}})
                                                            : from["Size"].formula()};
  if (lanes > 1) argument.shape->emplace_back(Value{lanes});
  if (from.has("MemType") && from["MemType"].text() == "Constant")
    argument.passing = Argument::Passing::Both;
  if (memory == "Symbol") argument.passing = Argument::Passing::Symbol;
  if (argument.passing != Argument::Passing::Parameter) return argument;
  const std::string access = from.choice("AccessType", {"ReadWrite", "ReadOnly", "WriteOnly"});
  argument.is_checked = access != "ReadOnly";
  if (argument.is_checked) argument.access = access == "ReadWrite" ? Access::InOut : Access::Out;
  return argument;
}

void take_reference(const Node& from, std::vector<Argument>& arguments) {
  const std::string target = from["TargetName"].text();
  const auto argument = std::ranges::find(arguments, target, &Argument::name);
  if (argument == arguments.end() || argument->access == Access::In)
    from.fail(fmt::format("the kernel writes no argument called '{}'", target));
  argument->is_checked = true;
  argument->expected = contents_from(from, {"Constant", "Generator", "BinaryRaw"});
  const std::string method =
      from.choice("ValidationMethod",
                  {"SideBySideComparison", "SideBySideRelativeComparison", "AbsoluteDifference"});
  if (!from.has("ValidationThreshold")) return;
  const double threshold = from["ValidationThreshold"].amount();
  argument->tolerance = method == "SideBySideRelativeComparison"
                            ? StatedTolerance{threshold, 0}
                            : StatedTolerance{0, threshold, method == "AbsoluteDifference"};
}

void take_kernel(const Node& kernel, Template& made) {
  const std::string language = lowercase(kernel.choice("Language", {"CUDA", "HIP", "C"}));
  made.backends = {language == "c" ? "cpu" : language};
  made.source = attachment_name(kernel["KernelFile"].text());
  made.entry = kernel["KernelName"].text();
  for (const Node& option : kernel.items("CompilerOptions")) {
    for (const std::string& word : split(option.text(), ' ')) {
      if (!word.empty()) made.flags[made.backends[0]].push_back(word);
    }
  }
  Value::List problem;
  for (const Node& each : kernel.items("ProblemSize")) problem.push_back(each.value());
  if (!problem.empty()) made.constants["ProblemSize"] = Value::list_of(std::move(problem));
  if (language != "c") made.launch = launch_from(kernel);
  made.defines_launch = made.launch.has_value();
  for (const Node& each : kernel.items("Arguments"))
    made.arguments.push_back(argument_from(each, count_of(made.arguments)));

  const std::vector<Node> references = kernel.items("ReferenceArguments");
  for (Argument& argument : made.arguments)
    argument.is_checked = argument.is_checked && references.empty();
  for (const Node& each : references) take_reference(each, made.arguments);
  if (!references.empty()) return;
  made.trusted.emplace();
  made.warnings.push_back(fmt::format(
      "{}: warning: it has no ReferenceArguments, so the default configuration is trusted",
      made.name));
}

void take_budget(const Node& from, Template& made) {
  constexpr double kMostTrials = 1e9;
  const std::string type = from["Type"].text();
  if (type == "TuningDuration") {
    made.seconds = from["BudgetValue"].amount();
  } else if (type == "ConfigurationCount") {
    made.trials = std::llround(std::min(from["BudgetValue"].amount(), kMostTrials));
  } else {
    made.warnings.push_back(fmt::format("{}: warning: '{}' is ignored", from.origin(), type));
  }
}

}  // namespace

Template read_t1(const Source& source) {
  const Json document = parse_json(source.text, source.name);
  const Node root(document, source.name);
  Template made{.name = source.name, .insists_on_defaults = false};
  const Node space = root["ConfigurationSpace"];
  for (const Node& each : space.items("TuningParameters"))
    made.parameters.push_back(parameter_from(each));
  for (const Node& each : space.items("Conditions"))
    made.constraints.push_back(each["Expression"].formula());
  // Sources that were written for Kernel Tuner test this before they define their own defaults.
  made.defines.emplace_back("kernel_tuner", Formula(Value{int64_t{1}}));
  take_kernel(root["KernelSpecification"], made);
  for (const Node& each : root.items("Budget")) take_budget(each, made);
  return made;
}

}  // namespace tuneyard::templates
