#include "executor/plan/config.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "ir/graph/passes.h"
#include "support/text.h"
#include "tunable/options_json.h"

namespace tuneyard::plan {
namespace {

using Names = std::vector<std::string>;
using Fields = std::map<std::string, std::string>;

constexpr size_t kMostPlaces = 65;

Names objective_names() { return {"latency", "throughput", "memory", "balanced", "weighted"}; }
Names policy_names() { return {"tuned", "library_only", "fuse_all", "no_fusion"}; }
Names engine_names() { return {"generated", "torch"}; }

[[noreturn]] void refuse(const std::string& what, const Json& given, const std::string& wanted) {
  throw InputError("{} is {}, but must be {}", what, trim(tuneyard::to_text(given)), wanted);
}

template <typename Choice>
Choice choice(const std::string& what, const Json& given, const Names& names) {
  const auto found = std::ranges::find(names, given.is_string() ? given.get<std::string>() : "");
  if (found == names.end()) refuse(what, given, "one of " + join(names));
  return static_cast<Choice>(found - names.begin());
}

bool flag(const std::string& what, const Json& given) {
  if (given == 0 || given == 1) return given == 1;
  if (!given.is_boolean()) refuse(what, given, "true or false");
  return given.get<bool>();
}

int64_t count(const std::string& what, const Json& given, int64_t most) {
  if (!given.is_number_integer() || given.get<int64_t>() < 1 || given.get<int64_t>() > most)
    refuse(what, given, fmt::format("a whole number from 1 to {}", most));
  return given.get<int64_t>();
}

std::string text(const std::string& what, const Json& given) {
  if (!given.is_string()) refuse(what, given, "a text");
  return given.get<std::string>();
}

Json scalar_from(const std::string& text) {
  return Json::accept(text) ? parse_json(text, "a scalar") : Json(text);
}

/// Its members that are not null.
std::map<std::string, Json> members(const std::string& what, const Json& given,
                                    const Names& known = {}) {
  if (!given.is_object()) refuse(what, given, "a mapping");
  std::map<std::string, Json> found;
  for (const auto& [name, value] : given.items()) {
    if (!known.empty() && std::ranges::count(known, name) == 0)
      throw InputError("{} has no '{}'; choose from {}{}", what, name, join(known),
                       suggest(name, known));
    if (!value.is_null()) found[name] = value;
  }
  return found;
}

PlanConfig::Weights weights_from(const Json& given) {
  std::map<std::string, double> all;
  for (const auto& [name, value] :
       members("objective_weights", given, {"latency", "throughput", "memory"})) {
    if (!value.is_number() || !std::isfinite(value.get<double>()) || value.get<double>() < 0)
      refuse("the weight of " + name, value, "a number from 0 up");
    all[name] = value.get<double>();
  }
  if (all["latency"] + all["throughput"] + all["memory"] == 0)
    throw InputError("one of objective_weights must be above 0");
  return {all["latency"], all["throughput"], all["memory"]};
}

Override override_from(const std::string& id, const Json& given) {
  Override result;
  for (const auto& [name, value] : members(fmt::format("the override of '{}'", id), given,
                                           {"executor", "device", "fusion_break", "options"})) {
    const std::string what = fmt::format("the {} of '{}'", name, id);
    if (name == "executor") result.engine = choice<Engine>(what, value, engine_names());
    if (name == "device") result.device = text(what, value);
    if (name == "fusion_break") result.fusion_break = flag(what, value);
    if (name == "options") result.options = options_from(value, what);
  }
  if (result.engine == Engine::Library && !result.options.empty())
    throw InputError("'{}' cannot have both mapping options and the executor 'torch'", id);
  return result;
}

Json fields_of(const PlanConfig& given) {
  Json executors = Json::array();
  if (given.allow_generated) executors.push_back(name_of(Engine::Generated));
  if (given.allow_library) executors.push_back(name_of(Engine::Library));
  Json overrides = Json::object();
  for (const auto& [id, each] : given.overrides) {
    overrides[id] = {{"executor", each.engine ? Json(name_of(*each.engine)) : Json()},
                     {"device", each.device},
                     {"fusion_break", each.fusion_break},
                     {"options", tuneyard::to_json(each.options)}};
  }
  const auto& [latency, throughput, memory] = given.weights;
  return {
      {"objective", name_of(given.objective)},
      {"objective_weights", {{"latency", latency}, {"throughput", throughput}, {"memory", memory}}},
      {"target_inflight_requests", given.inflight},
      {"allow_cpu", given.allow_cpu},
      {"allow_gpu", given.allow_gpu},
      {"allow_mixed_vendor", given.allow_mixed_vendor},
      {"vram_budget_bytes", given.vram_bytes},
      {"ram_budget_bytes", given.ram_bytes},
      {"executors", executors},
      {"policy", name_of(given.policy)},
      {"overrides", overrides},
      {"precision", given.precision},
      {"machine", to_json(given.machine)},
      {"mapped_weights", given.mapped_weights}};
}

void take(PlanConfig& to, const std::string& name, const Json& value) {
  constexpr int64_t kMostInFlight = 4096;
  if (name == "objective") to.objective = choice<Objective>(name, value, objective_names());
  if (name == "objective_weights") to.weights = weights_from(value);
  if (name == "target_inflight_requests") to.inflight = count(name, value, kMostInFlight);
  if (name == "allow_cpu") to.allow_cpu = flag(name, value);
  if (name == "allow_gpu") to.allow_gpu = flag(name, value);
  if (name == "allow_mixed_vendor") to.allow_mixed_vendor = flag(name, value);
  if (name == "vram_budget_bytes") to.vram_bytes = count(name, value, INT64_MAX);
  if (name == "ram_budget_bytes") to.ram_bytes = count(name, value, INT64_MAX);
  if (name == "policy") to.policy = choice<Policy>(name, value, policy_names());
  if (name == "precision") to.precision = text(name, value);
  if (name == "machine") to.machine = machine_from(value);
  if (name == "mapped_weights") {
    for (const Json& each : value) {
      if (!each.is_number_unsigned() || each > INT32_MAX)
        refuse(name, value, "a list of positions");
      to.mapped_weights.push_back(each);
    }
  }
  if (name == "overrides") {
    for (const auto& [id, each] : members(name, value)) to.overrides[id] = override_from(id, each);
  }
  if (name != "executors") return;
  to.allow_generated = to.allow_library = false;
  for (const Json& each : value.is_array() ? value : Json::array({value}))
    (engine_named(each) == Engine::Generated ? to.allow_generated : to.allow_library) = true;
  if (value.empty()) refuse(name, value, "a list of " + join(engine_names(), " or "));
}

}  // namespace

std::string name_of(Objective objective) {
  return objective_names().at(static_cast<size_t>(objective));
}
std::string name_of(Policy policy) { return policy_names().at(static_cast<size_t>(policy)); }
std::string name_of(Engine engine) { return engine_names().at(static_cast<size_t>(engine)); }
Engine engine_named(const Json& name) {
  return choice<Engine>("an executor", name, engine_names());
}

PlanConfig PlanConfig::from_json(const Json& config) {
  PlanConfig result;
  const Json usual = fields_of(result);
  Names known;
  for (const auto& each : usual.items()) known.push_back(each.key());
  for (const auto& [name, value] : members("a graph's config", config, known))
    take(result, name, value);
  if (!result.allow_cpu && !result.allow_gpu)
    throw InputError("allow_cpu and allow_gpu cannot both be false");
  if (result.policy != Policy::Tuned &&
      !(result.policy == Policy::LibraryOnly ? result.allow_library : result.allow_generated)) {
    throw InputError("the policy '{}' needs an executor that 'executors' leaves out",
                     name_of(result.policy));
  }
  return result;
}

PlanConfig PlanConfig::from_scalars(const Scalars& scalars) {
  Json config = Json::object();
  for (const auto& [name, value] : scalars) config[name] = scalar_from(value);
  return from_json(config);
}

PlanConfig::Scalars PlanConfig::scalars() const {
  const Json usual = fields_of({});
  const Json own = fields_of(*this);
  Scalars all;
  for (const auto& [name, value] : own.items()) {
    if (value != usual[name])
      all[name] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return all;
}

int64_t PlanConfig::requests() const {
  const bool overlaps = objective == Objective::Throughput ||
                        (objective == Objective::Weighted && weights.throughput > 0);
  return overlaps ? inflight : 1;
}

void PlanConfig::check(const graph::Graph& graph) const {
  if (!mapped_weights.empty() && std::ranges::max(mapped_weights) >= count_of(graph.weights))
    throw InputError("mapped_weights names a weight that the graph does not have");
  const std::vector<bool> is_constant = graph::constant_nodes(graph);
  Names ids;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (!is_constant[i]) ids.push_back(graph.nodes[i].id);
  }
  for (const auto& [id, each] : overrides) {
    if (std::ranges::count(ids, id) > 0) continue;
    constexpr size_t kMostShown = 12;
    const std::string hint = suggest(id, ids);
    if (ids.size() > kMostShown) {
      ids.resize(kMostShown);
      ids.emplace_back("...");
    }
    throw InputError("no operator '{}' is left to run after folding; there are {}{}", id, join(ids),
                     hint);
  }
}

std::string with_frozen_weights(const std::string& graph_text, const Json& choice) {
  Json graph = parse_json(graph_text, "the graph");
  if (!graph.is_object()) refuse("the graph", graph.type_name(), "an object");
  graph["frozen"] = !choice.is_null() && flag("freeze_weights", choice);
  return graph.dump();
}

void tidy_scalars(Workload& workload) {
  if (const auto choice = workload.scalars.extract("freeze_weights")) {
    workload.source.text = with_frozen_weights(workload.source.text, scalar_from(choice.mapped()));
  }
  workload.scalars = PlanConfig::from_scalars(workload.scalars).scalars();
}

Json to_json(const Machine& machine) {
  Json list = Json::array();
  for (const Place& place : machine) {
    list.push_back({{"name", place.name},
                    {"backend", place.hardware.backend},
                    {"capability", place.hardware.capability},
                    {"speed", place.hardware.speed},
                    {"library", place.has_library}});
  }
  return list;
}

Machine machine_from(const Json& list) {
  Machine machine;
  try {
    for (const Json& each : list) {
      Place place{
          each.at("name"),
          {each.at("backend"), each.at("capability").get<Fields>(), each.at("speed").get<Fields>()},
          each.at("library")};
      if (place.is_gpu() == machine.empty() || machine.size() == kMostPlaces ||
          std::ranges::count(machine, place.name, &Place::name) > 0)
        throw InputError("a machine is a CPU and up to {} GPUs", kMostPlaces - 1);
      machine.push_back(std::move(place));
    }
  } catch (const Json::exception& error) {
    throw InputError("the machine is not well described: {}", error.what());
  }
  return machine;
}

}  // namespace tuneyard::plan
