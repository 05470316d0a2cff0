#include "kernels/space.h"

#include <algorithm>

#include "support/error.h"
#include "support/numbers.h"
#include "support/overloaded.h"
#include "support/text.h"

namespace tuneyard {
namespace {

std::string quoted(const OptionValue& value) {
  return std::holds_alternative<std::string>(value) ? fmt::format("\"{}\"", to_string(value))
                                                    : to_string(value);
}

/// As `Space::point_of`, but not canonical.
Point locate(const Space& space, const Options& options) {
  const std::vector<Parameter>& parameters = space.parameters;
  Point point = space.default_point();
  for (const auto& [name, value] : options) {
    const auto parameter = std::ranges::find(parameters, name, &Parameter::name);
    std::vector<std::string> choices;
    if (parameter == parameters.end()) {
      for (const Parameter& each : parameters) choices.push_back(each.name);
      throw InputError("this workload has no option '{}' (it has {}){}", name,
                       choices.empty() ? "none" : join(choices), suggest(name, choices));
    }
    const auto found = std::ranges::find(parameter->values, value);
    if (found == parameter->values.end()) {
      for (const OptionValue& each : parameter->values) choices.push_back(quoted(each));
      throw InputError("the option '{}' cannot be {}; choose from {}", name, quoted(value),
                       join(choices));
    }
    point[parameter - parameters.begin()] = static_cast<int>(found - parameter->values.begin());
  }
  if (const auto violation = space.constraints ? space.constraints(point) : std::nullopt) {
    Options involved;
    for (const int i : violation->parameters)
      involved[parameters[i].name] = parameters[i].values[point[i]];
    throw InputError("these options do not go together, because {}: {}", violation->reason,
                     to_string(involved));
  }
  return point;
}

}  // namespace

std::string to_string(const OptionValue& value) {
  return std::visit(Overloaded{[](bool flag) -> std::string { return flag ? "true" : "false"; },
                               [](int64_t number) { return std::to_string(number); },
                               [](const std::string& word) { return word; }},
                    value);
}

std::string to_string(const Options& options) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : options) pairs.push_back(name + "=" + to_string(value));
  return join(pairs, " ");
}

std::vector<bool> Space::relevant_at(const Point& point) const {
  return relevance ? relevance(point) : std::vector<bool>(parameters.size(), true);
}

Point Space::canonical(Point point) const {
  const std::vector<bool> relevant = relevant_at(point);
  for (size_t i = 0; i < point.size(); ++i) {
    if (!relevant[i]) point[i] = default_point()[i];
  }
  return point;
}

Point Space::repair(Point point, Random& random) const {
  for (int round = 0; const auto violation = constraints ? constraints(point) : std::nullopt;
       ++round) {
    std::vector<int> movable = violation->parameters;
    std::erase_if(movable, [&](int i) { return point[i] == naive[i]; });
    invariant(!movable.empty(), "naive values break a constraint");
    // Checks are dear, so a point that keeps failing them takes longer strides.
    for (int moves = std::min(1 + round / 2, (1 + count_of(movable)) / 2); moves > 0; --moves) {
      const int i = random.pick(movable);
      std::erase(movable, i);
      const int distance = naive[i] - point[i];
      const int step = 1 + static_cast<int>(random.below(std::abs(distance)));
      point[i] = parameters[i].is_ordered() ? point[i] + (distance > 0 ? step : -step) : naive[i];
    }
  }
  return canonical(std::move(point));
}

Point Space::sample(Random& random) const {
  Point point;
  for (const Parameter& parameter : parameters) {
    point.push_back(static_cast<int>(random.below(parameter.values.size())));
  }
  return repair(std::move(point), random);
}

Options Space::options_at(const Point& point) const {
  const std::vector<bool> relevant = relevant_at(point);
  Options options;
  for (size_t i = 0; i < point.size(); ++i) {
    if (relevant[i]) options[parameters[i].name] = parameters[i].values[point[i]];
  }
  return options;
}

Point Space::point_of(const Options& options) const { return canonical(locate(*this, options)); }

std::optional<Point> Space::try_point_of(const Options& options) const {
  try {
    return point_of(options);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

bool Space::allows(const Options& options) const {
  try {
    locate(*this, options);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace tuneyard
