#include "kinds/python/description.h"

#include <nlohmann/json.hpp>

#include <set>

#include "support/hash.h"
#include "support/numbers.h"
#include "support/text.h"
#include "tunable/options_json.h"

namespace tuneyard::python {
namespace {

constexpr int kFormat = 1;
/// A list this short is tried in its own order. In a longer one, the strategy chooses.
constexpr size_t kShortList = 64;

Parameter parameter_from(const std::string& name, const Json& values) {
  Parameter parameter{name};
  for (const Json& each : values.get_ref<const Json::array_t&>())
    parameter.values.push_back(options_from({{name, each}}, name).at(name));
  const auto& all = parameter.values;
  if (all.empty() || std::set(all.begin(), all.end()).size() != all.size() ||
      std::ranges::count(all, all[0].index(), &OptionValue::index) != std::ssize(all) ||
      (parameter.is_ordered() && !std::ranges::is_sorted(all)))
    throw InputError("'{}' needs different values of one type, with integers in order", name);
  return parameter;
}

Point point_from(const Json& positions, const Space& space) {
  const auto point = positions.get<Point>();
  const auto is_within = [](int position, const Parameter& parameter) {
    return position >= 0 && position < count_of(parameter.values);
  };
  if (!std::ranges::equal(point, space.parameters, is_within))
    throw InputError("a configuration needs the position of a value for each parameter");
  return point;
}

void restrict_to(const Json& configurations, Space& space) {
  const auto legal = std::make_shared<std::vector<Point>>();
  for (const Json& each : configurations) legal->push_back(point_from(each, space));
  if (legal->empty() || legal->front() != space.naive)
    throw InputError("the first configuration must be the default");
  if (legal->size() <= kShortList) space.suggestions = *legal;
  std::ranges::sort(*legal);
  space.constraints = [legal](const Point& point) -> std::optional<Violation> {
    if (std::ranges::binary_search(*legal, point)) return std::nullopt;
    return Violation{"they are not among its configurations"};
  };
  space.draw = [legal](Random& random) { return random.pick(*legal); };
}

std::shared_ptr<const Space> space_from(const Json& document) {
  const auto space = std::make_shared<Space>();
  for (const auto& [name, values] : document.at("parameters").get_ref<const Json::object_t&>())
    space->parameters.push_back(parameter_from(name, values));
  space->naive = point_from(document.at("default"), *space);
  space->suggestions = {space->naive};
  space->edition = digest(document.at("edition").get<std::string>());
  if (document.contains("configurations")) restrict_to(document["configurations"], *space);
  return space;
}

void read(const Json& document, const Workload& workload, Description& to) {
  if (document.at("format") != kFormat)
    throw InputError("it is in a format of a later release; upgrade Tuneyard");
  to.runner = document.at("runner").get<std::string>();
  to.backends.names = document.at("backends").get<std::vector<std::string>>();
  to.needs = document.at("needs").get<std::map<std::string, std::string>>();
  for (const auto& [name, version] : workload.scalars) {
    if (!to.needs.contains(name)) throw InputError("it needs no package called '{}'", name);
    to.needs[name] = version;
  }
  to.space = space_from(document);
  to.has_reference = document.value("reference", false);
  if (document.contains("trusted"))
    to.trusted = to.space->point_of(options_from(document["trusted"], "'trusted'"));
  to.call_seconds = document.at("timeout").get<double>();
  if (!(to.call_seconds > 0)) throw InputError("'timeout' must be above 0");
  if (document.contains("trials") || document.contains("seconds")) {
    to.budget = {std::min(document.value("trials", Budget::kAnyTrials), Budget::kAnyTrials),
                 document.value("seconds", Budget::kAnyTime)};
  }
  const auto code = workload.files.find(kCodeFile);
  if (code == workload.files.end()) throw InputError("it has no {}", kCodeFile);
  const Json& signature = document.at("signature");
  to.summary = {document.at("name").get<std::string>(),
                digest(digest(to.runner) + digest(code->second.bytes)),
                {signature.at("types"), signature.at("shapes"), signature.at("strides"),
                 signature.at("scalars")}};
}

}  // namespace

Description::Description(const Workload& workload) {
  const std::string& origin = workload.source.name;
  if (std::ssize(workload.source.text) > kMaxSourceBytes)
    throw InputError("{} has more than {}", origin, format_bytes(kMaxSourceBytes));
  int64_t bytes = 0;
  for (const auto& [name, file] : workload.files) bytes += std::ssize(file.bytes);
  if (bytes > kMostAttachedBytes)
    throw InputError("{}: its code and arguments take more than {}", origin,
                     format_bytes(kMostAttachedBytes));
  if (!workload.sizes.empty() || !workload.values.empty())
    throw InputError(
        "{} has the sizes and values that it was recorded with; record it again for others",
        origin);
  const Json document = parse_json(workload.source.text, origin);
  try {
    read(document, workload, *this);
  } catch (const InputError& error) {
    throw InputError("{}: {}", origin, error.what());
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    throw InputError("{} is not a recorded launch: {}", origin,
                     reason.substr(reason.find("] ") + 2));
  }
}

std::string Description::versions() const {
  std::vector<std::string> pinned;
  for (const auto& [name, version] : needs) {
    if (!version.empty()) pinned.push_back(fmt::format("{} {}", name, version));
  }
  return pinned.empty() ? "python" : join(pinned);
}

}  // namespace tuneyard::python
