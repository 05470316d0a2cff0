#include "tunable/space.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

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

/// `is_given` says by parameter whether the options name it.
void set_switches(const Space& space, const std::vector<bool>& is_given, Point& point) {
  std::vector<size_t> open;
  for (size_t i = 0; i < point.size(); ++i) {
    if (space.parameters[i].is_switch && !is_given[i]) open.push_back(i);
  }
  if (open.empty() || std::ranges::find(is_given, true) == is_given.end()) return;
  const auto without_effect = [&](const Point& at) {
    const std::vector<bool> relevant = space.relevant_at(at);
    int count = 0;
    for (size_t i = 0; i < at.size(); ++i) count += !relevant[i] && is_given[i] ? 1 : 0;
    return count;
  };
  int fewest = without_effect(point);
  for (const size_t i : open) {
    if (fewest == 0) break;
    Point other = point;
    for (other[i] = 0; other[i] < count_of(space.parameters[i].values); ++other[i]) {
      if (const int count = without_effect(other); count < fewest) {
        fewest = count;
        point = other;
      }
    }
  }
}

/// Every lookup compares each of a winner's options with most parameters. Names of one length
/// nearly always differ in their first word, and comparing that needs no call.
bool is_same_name(const std::string& a, const std::string& b) {
  constexpr size_t kWord = sizeof(uint64_t);
  if (a.size() != b.size()) return false;
  return (a.size() < kWord || std::memcmp(a.data(), b.data(), kWord) == 0) && a == b;
}

/// As `Space::point_of`, but not canonical.
Point locate(const Space& space, const Options& options) {
  const std::vector<Parameter>& parameters = space.parameters;
  Point point = space.default_point();
  std::vector<bool> is_given(point.size());
  for (const auto& option : options) {
    const auto& [name, value] = option;
    const auto parameter = std::ranges::find_if(
        parameters, [&](const Parameter& each) { return is_same_name(each.name, option.first); });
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
    is_given[parameter - parameters.begin()] = true;
  }
  set_switches(space, is_given, point);
  if (const auto violation = space.violation_at(point)) {
    Options involved;
    for (const int i : violation->parameters)
      involved[parameters[i].name] = parameters[i].values[point[i]];
    throw InputError("these options do not go together, because {}: {}", violation->reason,
                     to_string(involved));
  }
  return point;
}

/// Among its values. Only an integer is near another.
std::optional<int> position_near(const Parameter& parameter, const OptionValue& wanted) {
  const std::vector<OptionValue>& values = parameter.values;
  auto found = std::ranges::find(values, wanted);
  if (found == values.end()) {
    if (!parameter.is_ordered() || !std::holds_alternative<int64_t>(wanted)) return std::nullopt;
    const auto scale = [](const OptionValue& value) {
      return std::asinh(real(std::get<int64_t>(value)));
    };
    const double goal = scale(wanted);
    found = std::ranges::min_element(
        values, {}, [&](const OptionValue& value) { return std::fabs(scale(value) - goal); });
  }
  return static_cast<int>(found - values.begin());
}

void retreat(const Space& space, const Violation& violation, int round, Point& point,
             Random& random) {
  const Point& naive = space.naive;
  std::vector<int> movable = violation.parameters;
  if (movable.empty()) {
    movable.resize(point.size());
    std::iota(movable.begin(), movable.end(), 0);
  }
  std::erase_if(movable, [&](int i) { return point[i] == naive[i]; });
  invariant(!movable.empty(), "naive values break a constraint");
  // Checks are dear, so a point that keeps failing them takes longer strides.
  for (int moves = std::min(1 + round / 2, (1 + count_of(movable)) / 2); moves > 0; --moves) {
    const int i = random.pick(movable);
    std::erase(movable, i);
    const int distance = naive[i] - point[i];
    const int step = 1 + static_cast<int>(random.below(std::abs(distance)));
    point[i] =
        space.parameters[i].is_ordered() ? point[i] + (distance > 0 ? step : -step) : naive[i];
  }
}

}  // namespace

size_t PointHash::operator()(const Point& point) const {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(point.data()), point.size() * sizeof(int)});
}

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
  for (int round = 0; const auto violation = violation_at(point); ++round) {
    retreat(*this, *violation, round, point, random);
  }
  return canonical(std::move(point));
}

Point Space::sample(Random& random) const {
  if (draw) return draw(random);
  // Without a hint, a repair would crowd the points around the naive one.
  constexpr int kMostDraws = 200;
  Point point(parameters.size());
  for (int attempt = 0; attempt < kMostDraws; ++attempt) {
    for (size_t i = 0; i < point.size(); ++i)
      point[i] = static_cast<int>(random.below(parameters[i].values.size()));
    const auto violation = violation_at(point);
    if (!violation) return canonical(std::move(point));
    if (violation->parameters.empty()) continue;
    retreat(*this, *violation, 0, point, random);
    break;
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

Point Space::nearest(const Options& options) const {
  Point point = default_point();
  std::vector<bool> is_given(point.size());
  for (size_t i = 0; i < point.size(); ++i) {
    const auto given = options.find(parameters[i].name);
    if (given == options.end()) continue;
    is_given[i] = true;
    point[i] = position_near(parameters[i], given->second).value_or(point[i]);
  }
  set_switches(*this, is_given, point);
  return point;
}

Point Space::legalise(Point point) const {
  Random random(0);
  return repair(std::move(point), random);
}

}  // namespace tuneyard
