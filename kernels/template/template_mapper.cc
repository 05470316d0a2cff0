#include "kernels/template/template_mapper.h"

#include <algorithm>

#include "ir/template/binding.h"
#include "ir/template/identity.h"
#include "kernels/gpu/target.h"
#include "kernels/template/source.h"
#include "support/text.h"

namespace tuneyard::templates {
namespace {

using Rule = Solver::Rule;

/// Options hold no floats, so those go by their text.
Parameter parameter_for(const TuningParameter& tunable) {
  const auto all_are = [&]<typename Kind>(Kind) {
    return std::ranges::all_of(
        tunable.values, [](const Value& each) { return std::holds_alternative<Kind>(each.held); });
  };
  const bool are_flags = all_are(true);
  const bool are_integers = all_are(int64_t{});
  Parameter parameter{tunable.name, std::vector<OptionValue>(tunable.values.size())};
  std::ranges::transform(tunable.values, parameter.values.begin(), [&](const Value& value) {
    if (are_flags) return OptionValue(value.is_true());
    return are_integers ? OptionValue(value.whole()) : OptionValue(value.in_c());
  });
  return parameter;
}

Scope scope_of(const Template& bound) {
  Scope scope{bound.constants};
  for (const auto& [name, size] : bound.sizes) scope.constants[name] = {size};
  for (const TuningParameter& each : bound.parameters) scope.variables.push_back(each.name);
  return scope;
}

/// What the device cannot launch is not worth a trial.
void add_limits(const Template& bound, const Launch& launch, const gpu::Target& target,
                std::vector<Rule>& rules) {
  const Scope scope = scope_of(bound);
  const auto limit = [&](const std::string& text, const Formula& from, int64_t least, int64_t most,
                         std::string_view what) {
    Formula formula(fmt::format("{} <= ({}) <= {}", least, text, most), from.origin());
    formula.bind(scope);
    rules.push_back({std::move(formula), fmt::format("{} on {} must be from {} to {}", what,
                                                     target.architecture, least, most)});
  };
  const std::array<int64_t, 3> most_blocks{INT32_MAX, UINT16_MAX, UINT16_MAX};
  constexpr int64_t kDeepestNvidiaBlock = 64;
  std::vector<std::string> factors;
  for (size_t axis = 0; axis < most_blocks.size(); ++axis) {
    const Formula& grid = launch.grid.at(axis);
    const Formula& block = launch.block.at(axis);
    limit(grid.text(), grid, 1, most_blocks.at(axis), "a grid's extent");
    limit(block.text(), block, 1,
          axis == 2 && target.is_nvidia() ? kDeepestNvidiaBlock : target.block_threads,
          "a block's extent");
    factors.push_back("(" + block.text() + ")");
  }
  limit(join(factors, " * "), launch.block[0], 1, target.block_threads, "a block's threads");
  limit(launch.shared_bytes.text(), launch.shared_bytes, 0, target.shared_bytes,
        "the bytes of shared memory");
}

std::vector<Rule> rules_for(const Template& bound, const HardwareClass& hardware) {
  if (!Backends{bound.backends}.has(hardware.backend)) {
    throw InputError("{} is for {}, not for {}", bound.name, join(bound.backends, " or "),
                     hardware.describe());
  }
  std::vector<Rule> rules;
  rules.reserve(bound.constraints.size());
  for (const Formula& each : bound.constraints)
    rules.push_back({each, fmt::format("\"{}\" does not hold", each.text())});
  if (bound.launch) add_limits(bound, *bound.launch, gpu::Target::of(hardware), rules);
  return rules;
}

/// `verdict` completes "... breaks it".
[[noreturn]] void complain(const Template& bound, const Rule& rule, const Configuration& values,
                           std::string_view verdict) {
  rule.formula.evaluate(values);
  Options involved;
  for (const int i : rule.variables) involved[bound.parameters[i].name] = values[i].in_c();
  throw InputError("{}: {}; with {}, {}", rule.formula.origin(), verdict,
                   involved.empty() ? "these sizes" : to_string(involved), rule.reason);
}

}  // namespace

TemplateMapper::TemplateMapper(std::shared_ptr<const Template> bound, const HardwareClass& hardware)
    : bound_(std::move(bound)), solver_(bound_->parameters, rules_for(*bound_, hardware)) {
  for (const TuningParameter& each : bound_->parameters)
    space_.parameters.push_back(parameter_for(each));
  space_.naive = find_default();
  space_.suggestions = {space_.naive};
  space_.edition = space_of(*bound_);
  space_.constraints = [this](const Point& point) -> std::optional<Violation> {
    const Rule* rule = solver_.broken_by(configuration_at(point));
    if (rule == nullptr) return std::nullopt;
    return Violation{rule->reason, rule->variables, true};
  };
  space_.draw = [this](Random& random) { return solver_.draw(space_.naive, random); };
  // A mistake in a define or in the launch shows now, and not as a failure of every trial.
  const StepLimit limit(kMostStepsPerConfiguration);
  defines_for(*bound_, configuration_at(space_.naive));
  if (bound_->trusted) defines_for(*bound_, trusted_configuration());
  if (bound_->launch) geometry_of(*bound_->launch, configuration_at(space_.naive));
}

Point TemplateMapper::find_default() const {
  Point start;
  std::vector<bool> is_stated;
  for (const TuningParameter& each : bound_->parameters) {
    start.push_back(
        static_cast<int>(std::ranges::find(each.values, each.preferred) - each.values.begin()));
    is_stated.push_back(each.usual.has_value());
  }
  Solver::Solution solution = solver_.solve(start, is_stated);
  bool has_defaults = std::ranges::count(is_stated, true) > 0;
  if (!solution.point && has_defaults && !bound_->insists_on_defaults) {
    solution = solver_.solve(start, std::vector<bool>(start.size()));
    has_defaults = false;
  }
  if (solution.point) return *solution.point;
  const Configuration values = configuration_at(start);
  complain(*bound_, *solver_.broken_by(values), values,
           !solution.is_certain ? "no legal configuration was found, so name one with defaults"
           : has_defaults       ? "no configuration with these defaults is legal"
                                : "no configuration is legal");
}

Configuration TemplateMapper::trusted_configuration() const {
  Configuration values = configuration_at(space_.naive);
  for (size_t i = 0; i < values.size() && bound_->trusted; ++i) {
    const auto stated = bound_->trusted->find(bound_->parameters[i].name);
    if (stated != bound_->trusted->end()) values[i] = stated->second;
  }
  if (const Rule* rule = solver_.broken_by(values))
    complain(*bound_, *rule, values, "the trusted configuration is not legal");
  return values;
}

std::string TemplateMapper::generate(const Point& point) const {
  const StepLimit limit(kMostStepsPerConfiguration);
  return source_for(*bound_, configuration_at(point));
}

}  // namespace tuneyard::templates
