#include "runtime/api/options.h"

#include <regex>
#include <sstream>

#include "kernels/hints.h"
#include "runtime/api/errors.h"
#include "support/overloaded.h"
#include "support/text.h"

namespace tuneyard::tc {
namespace {

constexpr int64_t kLargestCount = INT32_MAX;
constexpr size_t kMostLaunchAxes = 3;

const std::vector<std::string>& presets() {
  static const std::vector<std::string> names{"naive", "default", "best",       "pointwise",
                                              "mlp",   "conv",    "group_conv", "single_thread"};
  return names;
}

/// The null one is for a setter that has no meaning on any device.
using Field = std::variant<Shape Hints::*, std::optional<int64_t> Hints::*,
                           std::optional<bool> Hints::*, std::optional<Hints::Fusing> Hints::*>;

const std::map<std::string, Field>& setters() {
  static const std::map<std::string, Field> fields{
      {"tile", &Hints::tile},
      {"mapToThreads", &Hints::threads},
      {"mapToBlocks", &Hints::blocks},
      {"unroll", &Hints::unroll},
      {"maxSharedMemory", &Hints::most_shared_bytes},
      {"useSharedMemory", &Hints::stages_operands},
      {"unrollCopyShared", &Hints::unrolls_copies},
      {"usePrivateMemory", &Hints::uses_registers},
      {"useReadOnlyCache", &Hints::read_only},
      {"matchLibraryCalls", &Hints::matrix_units},
      {"fixParametersBeforeScheduling", static_cast<std::optional<bool> Hints::*>(nullptr)},
      {"outerScheduleFusionStrategy", &Hints::outer_fusing},
      {"intraTileScheduleFusionStrategy", &Hints::inner_fusing}};
  return fields;
}

int64_t number_for(const std::string& name, const std::string& text) {
  const int64_t least = name == "tile" || name == "maxSharedMemory" ? 0 : 1;
  const std::optional<int64_t> number = parse_integer(text);
  if (!number || *number < least || *number > kLargestCount)
    throw InputError("{} takes whole numbers from {} to {}, not '{}'", name, least, kLargestCount,
                     text);
  return *number;
}

/// Returns the value as `str` has it.
std::string apply(const std::string& name, const std::string& text, Hints& hints) {
  const auto list = [&](Shape Hints::* field) {
    Shape& numbers = hints.*field;
    for (const std::string& each : text.empty() ? std::vector<std::string>() : split(text, ','))
      numbers.push_back(number_for(name, each));
    if (field != &Hints::tile && (numbers.empty() || numbers.size() > kMostLaunchAxes))
      throw InputError("{} takes from 1 to {} numbers", name, kMostLaunchAxes);
    return join(numbers, ",");
  };
  const auto number = [&](std::optional<int64_t> Hints::* field) {
    return std::to_string((hints.*field).emplace(number_for(name, text)));
  };
  const auto flag = [&](std::optional<bool> Hints::* field) {
    if (text != "true" && text != "false")
      throw InputError("{} takes true or false, not '{}'", name, text);
    if (field != nullptr) hints.*field = text == "true";
    return text;
  };
  const auto strategy = [&](std::optional<Hints::Fusing> Hints::* field) {
    const std::vector<std::string> words{"Min", "Preserve3Coincident", "Max"};
    const auto found = std::ranges::find(words, text);
    if (found == words.end()) throw InputError("{} takes {}, not '{}'", name, join(words), text);
    hints.*field = static_cast<Hints::Fusing>(found - words.begin());
    return text;
  };
  return std::visit(Overloaded{list, number, flag, strategy}, setters().at(name));
}

void check_exact(const std::string& name, const std::string& value) {
  constexpr size_t kLongest = 64;
  static const std::regex option(
      R"(printer|padding|nontemporal|streaming_stores|p?[a-z]\d+(\.\w+)+)");
  static const std::regex word(R"(\w+)");
  if (name.size() > kLongest || !std::regex_match(name, option)) {
    std::vector<std::string> names;
    for (const auto& [setter, field] : setters()) names.push_back(setter);
    throw InputError("there is no mapping option '{}'{}", name, suggest(name, names));
  }
  if (value.size() > kLongest || !std::regex_match(value, word))
    throw InputError("'{}' is not a value for {}", value, name);
}

OptionValue typed(const std::string& text) {
  if (const auto number = parse_integer(text)) return *number;
  if (text == "true" || text == "false") return text == "true";
  return text;
}

Point point_of_preset(const std::string& preset, const Mapper& mapper, const Point& best) {
  const Space& space = mapper.space();
  if (preset == "naive") return space.canonical(space.naive);
  if (preset == "single_thread") return mapper.follow({.threads = {1}, .blocks = {1}}, space.naive);
  return preset == "best" ? best : space.default_point();
}

std::string text_of(bool on) { return on ? "true" : "false"; }

}  // namespace

MappingOptions::MappingOptions(const std::string& text) {
  std::istringstream words(text);
  words >> preset_;
  if (std::ranges::count(presets(), preset_) == 0) {
    throw std::invalid_argument(fmt::format("there is no preset '{}'; choose from {}{}", preset_,
                                            join(presets()), suggest(preset_, presets())));
  }
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos)
      throw std::invalid_argument(fmt::format("'{}' is not of the form NAME=VALUE", word));
    set(word.substr(0, equals), word.substr(equals + 1));
  }
}

std::string MappingOptions::str() const {
  std::string text = preset_;
  for (const auto& [name, value] : changes_) text += fmt::format(" {}={}", name, value);
  return text;
}

MappingOptions& MappingOptions::set(const std::string& name, const std::string& value) {
  if (name == "scheduleFusionStrategy") return scheduleFusionStrategy(value);
  const std::string plain = publicly([&] {
    if (Hints hints; setters().contains(name)) return apply(name, value, hints);
    check_exact(name, value);
    return to_string(typed(value));
  });
  changes_[name] = plain;
  return *this;
}

MappingOptions& MappingOptions::tile(const std::vector<int64_t>& sizes) {
  return set("tile", join(sizes, ","));
}
MappingOptions& MappingOptions::mapToThreads(const std::vector<int64_t>& counts) {
  return set("mapToThreads", join(counts, ","));
}
MappingOptions& MappingOptions::mapToBlocks(const std::vector<int64_t>& counts) {
  return set("mapToBlocks", join(counts, ","));
}
MappingOptions& MappingOptions::unroll(int64_t steps) {
  return set("unroll", std::to_string(steps));
}
MappingOptions& MappingOptions::maxSharedMemory(int64_t bytes) {
  return set("maxSharedMemory", std::to_string(bytes));
}
MappingOptions& MappingOptions::useSharedMemory(bool on) {
  return set("useSharedMemory", text_of(on));
}
MappingOptions& MappingOptions::unrollCopyShared(bool on) {
  return set("unrollCopyShared", text_of(on));
}
MappingOptions& MappingOptions::usePrivateMemory(bool on) {
  return set("usePrivateMemory", text_of(on));
}
MappingOptions& MappingOptions::useReadOnlyCache(bool on) {
  return set("useReadOnlyCache", text_of(on));
}
MappingOptions& MappingOptions::matchLibraryCalls(bool on) {
  return set("matchLibraryCalls", text_of(on));
}
MappingOptions& MappingOptions::fixParametersBeforeScheduling(bool on) {
  return set("fixParametersBeforeScheduling", text_of(on));
}
MappingOptions& MappingOptions::scheduleFusionStrategy(const std::string& strategy) {
  return outerScheduleFusionStrategy(strategy).intraTileScheduleFusionStrategy(strategy);
}
MappingOptions& MappingOptions::outerScheduleFusionStrategy(const std::string& strategy) {
  return set("outerScheduleFusionStrategy", strategy);
}
MappingOptions& MappingOptions::intraTileScheduleFusionStrategy(const std::string& strategy) {
  return set("intraTileScheduleFusionStrategy", strategy);
}

Resolved resolve_options(const MappingOptions& options, const Mapper& mapper, const Point& best) {
  const Space& space = mapper.space();
  Resolved resolved{point_of_preset(options.preset(), mapper, best)};
  std::optional<Hints> hints;
  Options exact;
  for (const auto& [name, value] : options.changes()) {
    if (setters().contains(name)) {
      apply(name, value, hints ? *hints : hints.emplace());
    } else {
      exact[name] = typed(value);
    }
  }
  if (!exact.empty()) {
    for (size_t i = 0; i < resolved.point.size(); ++i)
      exact.emplace(space.parameters[i].name, space.parameters[i].values[resolved.point[i]]);
    const std::optional<Point> point = space.try_point_of(exact);
    resolved = {point ? *point : space.adapt(exact), !point};
  }
  if (hints) resolved.point = mapper.follow(*hints, resolved.point);
  return resolved;
}

MappingOptions exactly(const Options& options) {
  MappingOptions result("default");
  for (const auto& [name, value] : options) result.set(name, to_string(value));
  return result;
}

}  // namespace tuneyard::tc
