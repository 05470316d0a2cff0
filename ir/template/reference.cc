// What a template's results are held to.
#include <algorithm>

#include "ir/parser.h"
#include "ir/template/binding.h"
#include "ir/template/contents.h"
#include "support/text.h"

namespace tuneyard::templates {
namespace {

using Access = Argument::Access;

/// A def cannot write to its input, so the result has a name of its own.
std::string output_name(const Argument& argument) {
  return argument.access == Access::InOut ? argument.name + "_out" : argument.name;
}

class DefBinder {
 public:
  DefBinder(const Template& bound, const Kernel& interface, Def& def)
      : t_(bound), interface_(interface), def_(def) {}

  std::vector<std::string> run() {
    Workload& workload = def_.workload;
    if (!def_.file.empty()) workload.source = {def_.file, t_.files.at(def_.file).bytes};
    const ResolvedDef resolved =
        resolve(parse_entry(workload.source, workload.entry), workload.source);
    for (int id = 0; id < resolved.input_count + resolved.output_count; ++id) {
      const bool is_input = id < resolved.input_count;
      const Argument& argument = match(resolved.tensors[id].name.text, is_input);
      if (is_input) take_input(resolved.tensors[id], argument);
    }
    for (int i = 0; i < count_of(t_.arguments); ++i) {
      const auto outputs = std::span(def_.arguments).subspan(resolved.input_count);
      if (t_.arguments[i].is_checked && std::ranges::count(outputs, i) == 0)
        fail(fmt::format("it has no output called '{}'", output_name(t_.arguments[i])));
    }
    Analysis analysis = analyse(workload);
    def_.kernel = std::move(analysis.kernel);
    def_.structure = analysis.structure;
    for (int id = 0; id < def_.kernel.argument_count(); ++id) {
      const TensorInfo& wanted = def_.kernel.tensors[id];
      const TensorInfo& given = interface_.tensors[t_.arguments[def_.arguments[id]].tensor];
      if (wanted.type == given.type &&
          (wanted.shape.size() == given.shape.size() ? wanted.shape == given.shape
                                                     : wanted.bytes() == given.bytes()))
        continue;
      fail(fmt::format("its '{}' is {}, but the argument is {}", wanted.name, wanted.describe(),
                       given.describe()));
    }
    return analysis.warnings;
  }

 private:
  [[noreturn]] void fail(std::string_view problem) const {
    throw InputError("{}: the def does not fit: {}", def_.origin, problem);
  }

  const Argument& match(const std::string& name, bool is_input) {
    std::vector<std::string> known;
    for (int i = 0; i < count_of(t_.arguments); ++i) {
      const Argument& argument = t_.arguments[i];
      if (!(is_input ? argument.is_read() : argument.is_checked)) continue;
      if (known.emplace_back(is_input ? argument.name : output_name(argument)) != name) continue;
      def_.arguments.push_back(i);
      return argument;
    }
    fail(fmt::format("its {0} '{1}' is not among the arguments' {0}s, which are {2}",
                     is_input ? "input" : "output", name, known.empty() ? "none" : join(known)));
  }

  void take_input(const syntax::Parameter& input, const Argument& argument) {
    Workload& workload = def_.workload;
    const Shape& shape = interface_.tensors[argument.tensor].shape;
    for (size_t axis = 0; axis < input.dimensions.size(); ++axis) {
      const std::string& size = input.dimensions[axis].name.text;
      if (size.empty()) continue;
      // A flat array leaves it to the template's sizes.
      if (shape.size() == input.dimensions.size()) {
        workload.sizes.emplace(size, shape[axis]);
      } else if (t_.sizes.contains(size)) {
        workload.sizes.emplace(size, t_.sizes.at(size));
      }
    }
    if (!argument.values.empty()) workload.values[argument.name] = argument.values;
    if (input.dimensions.empty() && argument.start.formula && is_integer(argument.type)) {
      workload.scalars[argument.name] =
          std::to_string(element_of(*argument.start.formula, 0, argument.type).integer);
    }
  }

  const Template& t_;
  const Kernel& interface_;
  Def& def_;
};

void check_expectations(const Template& bound) {
  const bool has_other = bound.def || bound.trusted;
  if (!has_other && std::ranges::none_of(bound.arguments, [](const Argument& each) {
        return each.expected.is_stated();
      })) {
    throw InputError(
        "{}: it has no reference; give [reference] a def, a file or a configuration, or give each "
        "output the file that is 'expected'",
        bound.name);
  }
  for (const Argument& argument : bound.arguments) {
    const char* problem = nullptr;
    if (argument.expected.is_stated()) {
      if (has_other) problem = "expects a file, but there is a [reference] too";
      if (!argument.is_checked) problem = "is not an output, so nothing can be expected of it";
    } else if (argument.is_checked && !has_other) {
      problem = "needs the file that is 'expected', or else is scratch";
    }
    if (!has_other && argument.is_read() && !argument.start.is_stated())
      problem = "would be made up, but the outputs are fixed; give it a file or a fill";
    if (problem != nullptr)
      throw InputError("{}: '{}' {}", argument.origin, argument.name, problem);
  }
}

}  // namespace

void bind_reference(Template& bound, const Kernel& interface) {
  if (std::ranges::none_of(bound.arguments, &Argument::is_checked))
    throw InputError(R"({}: no argument is an output; give one access = "out")", bound.name);
  check_expectations(bound);
  if (bound.def) {
    for (std::string& warning : DefBinder(bound, interface, *bound.def).run())
      bound.warnings.push_back(std::move(warning));
  }
  if (!bound.trusted) return;
  for (const auto& [name, value] : *bound.trusted) {
    if (std::ranges::count(bound.parameters, name, &TuningParameter::name) > 0) continue;
    throw InputError("{}: the trusted configuration sets '{}', which is not a parameter",
                     bound.name, name);
  }
}

}  // namespace tuneyard::templates
