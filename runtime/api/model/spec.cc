#include "runtime/api/model/spec.h"

#include <nlohmann/json.hpp>

#include "ir/graph/sizes.h"

namespace tuneyard::tt {
namespace {

Json config_from(const std::string& text) {
  Json config = parse_json(text.empty() ? "{}" : text, "the config");
  if (!config.is_object()) throw InputError("the config must be an object");
  return config;
}

Json take(Json& config, const char* name) {
  Json value = config.value(name, Json());
  config.erase(name);
  return value;
}

std::optional<double> take_amount(Json& config, const char* name) {
  const Json value = take(config, name);
  if (value.is_null()) return std::nullopt;
  if (!value.is_number() || !(value.get<double>() >= 0))
    throw InputError("{} is {}, but must be a number from 0 up", name, value.dump());
  return value.get<double>();
}

}  // namespace

ModelSpec::ModelSpec(std::string graph_json, std::string config_json)
    : graph_text(std::move(graph_json)), config_text(std::move(config_json)) {
  Json fields = config_from(config_text);
  const Json selector = take(fields, "target");
  if (!selector.is_null() && !selector.is_string())
    throw InputError("target is {}, but must name a device", selector.dump());
  if (selector.is_string()) target = selector.get<std::string>();
  time_budget = take_amount(fields, "time_budget");
  validates = take(fields, "validate_numerics") != false;
  stated.absolute = take_amount(fields, "atol");
  stated.relative = take_amount(fields, "rtol");
  take(fields, "freeze_weights");
  config = plan::PlanConfig::from_json(fields);
  analysis = graph::analyse_graph(workload_under(config));
  config.check(graph());
}

std::shared_ptr<const ModelSpec> ModelSpec::of_capture(const std::string& graph_json,
                                                       const std::string& config_json) {
  const Json choice = config_from(config_json).value("freeze_weights", Json());
  return std::make_shared<const ModelSpec>(plan::with_frozen_weights(graph_json, choice),
                                           config_json);
}

std::shared_ptr<const ModelSpec> ModelSpec::fixed_at(const Shape& sizes) const {
  return std::make_shared<const ModelSpec>(to_text(without_sizes(at_sizes(graph(), sizes))),
                                           config_text);
}

Workload ModelSpec::workload_under(const plan::PlanConfig& given) const {
  return {.source = {"model", graph_text}, .scalars = given.scalars(), .kind = graph::kKind};
}

}  // namespace tuneyard::tt
