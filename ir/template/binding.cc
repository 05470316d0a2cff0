#include "ir/template/binding.h"

#include <algorithm>
#include <set>

#include "ir/limits.h"
#include "ir/template/contents.h"
#include "ir/template/identity.h"
#include "support/text.h"

namespace tuneyard::templates {
namespace {

using Access = Argument::Access;
using Names = std::vector<std::string>;

constexpr size_t kMostNames = 256;

bool is_one_line(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

/// The number, flag or text that a text spells.
Value unquoted(const Value& value) {
  if (!value.is_text()) return value;
  const std::string text(trim(value.in_c()));
  if (const auto whole = parse_integer(text)) return {*whole};
  if (const auto number = parse_real(text)) return {*number};
  if (const std::string word = lowercase(text); word == "true" || word == "false")
    return {word == "true"};
  const bool is_quoted =
      text.size() > 1 && text.front() == text.back() && (text[0] == '\'' || text[0] == '"');
  return {is_quoted ? text.substr(1, text.size() - 2) : text};
}

class Binder {
 public:
  Binder(const Workload& workload, Template& bound) : workload_(workload), t_(bound) {}

  Kernel run() {
    check_code();
    for (const auto& [name, size] : workload_.sizes) {
      if (size < 1) fail(fmt::format("the size {} is {}, but must be from 1 up", name, size));
      if (t_.sizes.contains(name)) used_.insert(name);
      t_.sizes[name] = size;
    }
    scope_.constants = t_.constants;
    for (const auto& [name, size] : t_.sizes) scope_.constants[name] = {size};
    for (TuningParameter& parameter : t_.parameters) bind_parameter(parameter);
    // An array serves every configuration, so there a parameter stands for all of its values.
    for (const TuningParameter& each : t_.parameters)
      scope_.constants[each.name] = Value::list_of(each.values);
    Kernel kernel = bind_arguments();
    for (const TuningParameter& each : t_.parameters) scope_.variables.push_back(each.name);
    bind_tuned_formulas();
    bind_reference(t_, kernel);
    if (t_.def) {
      for (const auto& [name, size] : t_.def->workload.sizes) used_.insert(name);
    }
    for (const auto& [name, size] : workload_.sizes) {
      if (!used_.contains(name)) fail(fmt::format("it has no size called '{}'", name));
    }
    return kernel;
  }

 private:
  [[noreturn]] void fail(std::string_view problem) const {
    throw InputError("{}: {}", t_.name, problem);
  }

  void bind(Formula& formula, const Scope& scope) {
    formula.bind(scope);
    used_.insert(formula.names().begin(), formula.names().end());
  }

  void claim(const std::string& name, std::set<std::string>& taken, std::string_view origin) const {
    const char* problem = nullptr;
    if (!taken.insert(name).second) problem = "is used twice";
    if (!is_identifier(name)) problem = "is not a name in C";
    if (name.starts_with("tuneyard_")) problem = "starts as Tuneyard's own names do";
    if (taken.size() > kMostNames) problem = "is one too many";
    if (problem == nullptr) return;
    throw InputError("{}: the name '{}' {}", origin.empty() ? t_.name : origin,
                     replace_all(printable(name), "\n", "?"), problem);
  }

  void check_code() {
    if (!workload_.entry.empty()) t_.entry = workload_.entry;
    const bool is_c = t_.backends[0] == "cpu";
    const size_t open = t_.entry.find('<');
    const bool is_plain =
        is_identifier(is_c ? t_.entry : replace_all(t_.entry.substr(0, open), "::", ""));
    const bool has_plain_arguments =
        open == std::string::npos || (t_.entry.ends_with('>') && is_one_line(t_.entry) &&
                                      t_.entry.find_first_of(";{}()\"'\\/#") == std::string::npos);
    if (!is_plain || !has_plain_arguments)
      fail(fmt::format("the entry '{}' is not the name of a function", t_.entry));
    if (is_c == t_.launch.has_value())
      fail(is_c ? "C is called, and has no [launch]" : "a GPU's kernel needs a [launch]");
    for (const auto& [backend, flags] : t_.flags) {
      if (!std::ranges::all_of(flags, is_one_line)) fail("a flag must be one line of ASCII");
    }
    if (!workload_.strides.empty()) fail("a template's arrays have no strides to set");
    t_.files = workload_.files;
    Names named = t_.data_files();
    named.push_back(t_.source);
    for (const std::string& name : named) {
      if (!t_.files.contains(name)) fail(fmt::format("{} did not come with it", name));
    }
  }

  void bind_parameter(TuningParameter& parameter) {
    Formula& stated = parameter.stated;
    claim(parameter.name, macros_, stated.origin());
    if (scope_.constants.contains(parameter.name))
      stated.fail(fmt::format("'{}' is both a parameter and a size", parameter.name));
    bind(stated, scope_);
    const Value given = stated.evaluate();
    std::set<std::string> seen;
    try {
      for (const Value& value : given.is_list() ? given.items() : Value::List{given}) {
        if (seen.insert(definition_of(value)).second) parameter.values.push_back(value);
      }
    } catch (const InputError& error) {
      stated.fail(error.what());
    }
    std::vector<Value>& values = parameter.values;
    if (values.empty()) stated.fail(fmt::format("'{}' has no values", parameter.name));
    if (parameter.usual) bind_default(parameter, *parameter.usual);
    parameter.preferred = parameter.usual.value_or(values[0]);
    if (std::ranges::all_of(values, &Value::is_number))
      std::ranges::stable_sort(values, {}, &Value::number);
  }

  /// T1 files often have "2" for 2, or the other way round.
  void bind_default(TuningParameter& parameter, const Value& usual) {
    const std::vector<Value>& values = parameter.values;
    auto found = std::ranges::find(values, usual);
    if (found == values.end() && !t_.insists_on_defaults)
      found = std::ranges::find(values, unquoted(usual), unquoted);
    if (found != values.end()) {
      parameter.usual = *found;
      return;
    }
    if (t_.insists_on_defaults)
      parameter.stated.fail(fmt::format("the default, {}, is not among them", usual.show()));
    t_.warnings.push_back(
        fmt::format("{}: warning: the Default of '{}', {}, is not among them, so it is {}",
                    parameter.stated.origin(), parameter.name, usual.show(), values[0].show()));
    parameter.usual.reset();
  }

  void bind_tuned_formulas() {
    for (Formula& constraint : t_.constraints) bind(constraint, scope_);
    for (auto& [name, formula] : t_.defines) {
      claim(name, macros_, formula.origin());
      bind(formula, scope_);
    }
    if (!t_.launch) return;
    for (Formula& extent : t_.launch->grid) bind(extent, scope_);
    for (Formula& extent : t_.launch->block) bind(extent, scope_);
    bind(t_.launch->shared_bytes, scope_);
  }

  void bind_once_for_all(Formula& formula, const Scope& scope) {
    bind(formula, scope);
    try {
      formula.evaluate(std::array{Value()}).number();
    } catch (const InputError&) {
      for (const TuningParameter& each : t_.parameters) {
        if (std::ranges::count(formula.names(), each.name) == 0) continue;
        formula.fail(fmt::format(
            "arguments are the same for every configuration, so '{0}' is the list of its values "
            "there, as in max({0})",
            each.name));
      }
    }
  }

  /// What the command line says comes before what the template does.
  void take_overrides(Argument& argument) const {
    if (const auto range = workload_.values.find(argument.name); range != workload_.values.end()) {
      argument.values = range->second;
      argument.start = {};
    }
    const auto scalar = workload_.scalars.find(argument.name);
    if (scalar == workload_.scalars.end()) return;
    const Scalar value = parse_scalar(scalar->second, {argument.name, argument.type});
    argument.start = {
        Formula(is_float(argument.type) ? Value{value.real} : Value{value.integer}, "--scalar")};
  }

  void check(const Argument& argument) const {
    const char* problem = nullptr;
    if (!argument.shape && argument.access != Access::In)
      problem = "is written, so it needs a shape";
    if (!argument.shape && !argument.start.formula && argument.values.empty())
      problem = "has no shape and no value; give it one, or use --scalar";
    if (argument.shape && argument.shape->size() > kMaxRank) problem = "has too many dimensions";
    if (!argument.values.empty() && !argument.is_read())
      problem = "is not read, so it has no values";
    if (argument.passing != Argument::Passing::Parameter &&
        (argument.access != Access::In || !t_.launch))
      problem = "cannot be a symbol, which only a GPU's kernel has, and only to read";
    if (problem != nullptr)
      throw InputError("{}: '{}' {}", argument.origin, argument.name, problem);
  }

  TensorInfo bind_argument(Argument& argument) {
    take_overrides(argument);
    check(argument);
    TensorInfo tensor{argument.name, argument.type};
    if (argument.shape) {
      for (Formula& extent : *argument.shape) {
        bind_once_for_all(extent, scope_);
        tensor.shape.push_back(extent.whole_number(1, kMaxTensorBytes));
      }
    }
    tensor.strides = dense_strides(tensor.shape);
    for (Contents* contents : {&argument.start, &argument.expected}) {
      if (!contents->formula) continue;
      bind_once_for_all(*contents->formula, {scope_.constants, {"i"}});
      element_of(*contents->formula, 0, tensor.type);
    }
    return tensor;
  }

  void refuse_unknown(const std::map<std::string, std::string>& given, bool is_scalar) const {
    Names known;
    for (const Argument& each : t_.arguments) {
      if (each.is_read() && !(is_scalar && each.shape)) known.push_back(each.name);
    }
    for (const auto& [name, value] : given) {
      if (std::ranges::count(known, name) > 0) continue;
      fail(fmt::format("it has no {} called '{}' (it has {}){}", is_scalar ? "scalar" : "input",
                       name, known.empty() ? "none" : join(known), suggest(name, known)));
    }
  }

  Kernel bind_arguments() {
    refuse_unknown(workload_.scalars, true);
    refuse_unknown(workload_.values, false);
    Kernel kernel{t_.entry};
    std::set<std::string> names;
    Wide bytes = 0;
    for (const bool is_input : {true, false}) {
      for (Argument& argument : t_.arguments) {
        if ((argument.access == Access::In) != is_input) continue;
        claim(argument.name, names, argument.origin);
        argument.tensor = count_of(kernel.tensors);
        bytes += kernel.tensors.emplace_back(bind_argument(argument)).bytes();
        ++(is_input ? kernel.input_count : kernel.output_count);
      }
    }
    if (bytes > kMaxTensorBytes)
      fail(fmt::format("its arrays take more than {}", format_bytes(kMaxTensorBytes)));
    return kernel;
  }

  const Workload& workload_;
  Template& t_;
  Scope scope_;
  std::set<std::string> used_;
  std::set<std::string> macros_;
};

}  // namespace

TemplateAnalysis analyse_template(const Workload& workload) {
  const StepLimit limit(kMostSteps);
  const auto bound = std::make_shared<Template>(read_template(workload));
  Kernel kernel = Binder(workload, *bound).run();
  Summary summary{kernel.name, structure_of(*bound), signature_of(*bound, kernel), bound->warnings};
  return {{std::move(summary), std::move(kernel)}, bound};
}

std::string definition_of(const Value& value) {
  if (value.is_list()) throw InputError("{} is a list, and cannot be a #define", value.show());
  std::string text = value.in_c();
  if (is_one_line(text) && text.find('\\') == std::string::npos &&
      text.find("/*") == std::string::npos && text.find("//") == std::string::npos)
    return text;
  throw InputError("{} must be one line of ASCII, with no comment and no backslash",
                   printable(value.show()));
}

}  // namespace tuneyard::templates
