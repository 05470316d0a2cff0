#include "executor/plan/plan.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "tunable/options_json.h"

namespace tuneyard::plan {
namespace {

const char* source_of(bool is_measured) { return is_measured ? "measured" : "predicted"; }

void add_cost(Json& document, const Cost& cost) {
  document["seconds"] = cost.seconds;
  document["source"] = source_of(cost.is_measured);
}

Cost cost_from(const Json& document) {
  return {document.value("seconds", 0.0), document.value("source", "") == source_of(true)};
}

Json document_of(const Plan& plan, bool is_whole) {
  Json document{{"machine", to_json(plan.machine)}, {"regions", Json::array()}};
  for (const Region& region : plan.regions) {
    Json& each =
        document["regions"].emplace_back(Json{{"nodes", region.nodes},
                                              {"executor", name_of(region.engine)},
                                              {"device", plan.machine[region.place].name},
                                              {"options", tuneyard::to_json(region.options)}});
    if (region.algorithm != graph::Algorithm::Plain) each["algorithm"] = name_of(region.algorithm);
    if (is_whole) add_cost(each, region.cost);
    if (is_whole && region.is_cold) each["cold"] = true;
  }
  if (plan.is_replayed) document["replayed"] = true;
  if (plan.has_own_layouts) document["own_layouts"] = true;
  if (plan.is_part) document["part"] = true;
  if (!plan.sizes.empty()) document["sizes"] = plan.sizes;
  for (const auto& [place, streaming] : plan.streaming) {
    document["streaming"].push_back({{"device", plan.machine[place].name},
                                     {"values", streaming.roots},
                                     {"window_bytes", streaming.window_bytes}});
  }
  if (!is_whole) return document;
  document["name"] = plan.name;
  for (const TransferCost& link : plan.links) {
    document["links"].push_back({{"latency", link.latency},
                                 {"bytes_per_second", link.bytes_per_second},
                                 {"source", source_of(link.is_measured)}});
  }
  return document;
}

Plan plan_from(const Json& document) {
  Plan plan{document.value("name", ""), machine_from(document.at("machine"))};
  if (plan.machine.empty()) throw InputError("a plan has no machine");
  for (const Json& each : document.at("regions")) {
    plan.regions.push_back(
        {each.at("nodes").get<std::vector<int>>(), engine_named(each.at("executor")),
         place_for(plan.machine, each.at("device")),
         options_from(each.at("options"), "the options of a region"), cost_from(each),
         each.value("cold", false), graph::algorithm_named(each.value("algorithm", "plain"))});
  }
  plan.is_replayed = document.value("replayed", false);
  plan.has_own_layouts = document.value("own_layouts", false);
  plan.is_part = document.value("part", false);
  plan.sizes = document.value("sizes", Shape());
  for (const Json& each : document.value("streaming", Json::array())) {
    plan.streaming[place_for(plan.machine, each.at("device"))] = {
        each.at("values").get<std::set<int>>(), each.at("window_bytes")};
  }
  for (const Json& each : document.value("links", Json::array())) {
    plan.links.push_back(
        {each.at("latency"), each.at("bytes_per_second"), cost_from(each).is_measured});
  }
  plan.links.resize(plan.machine.size());
  return plan;
}

Json document_of(const ChosenPlan& chosen) {
  Json document{{"plan", document_of(chosen.plan, true)},
                {"simulated_seconds", chosen.simulated_seconds},
                {"runners_up", Json::array()},
                {"directions", chosen.config}};
  add_cost(document, chosen.cost);
  for (const RunnerUp& runner_up : chosen.runners_up) {
    add_cost(document["runners_up"].emplace_back(Json{{"plan", runner_up.name},
                                                      {"peak_bytes", runner_up.peak_bytes},
                                                      {"reason", runner_up.reason}}),
             runner_up.cost);
  }
  if (chosen.cut > 0) document["cut"] = chosen.cut;
  return document;
}

ChosenPlan chosen_from(const Json& document) {
  ChosenPlan chosen{plan_from(document.at("plan")), cost_from(document),
                    document.at("simulated_seconds")};
  for (const Json& each : document.at("runners_up")) {
    chosen.runners_up.push_back(
        {each.at("plan"), cost_from(each), each.at("peak_bytes"), each.at("reason")});
  }
  chosen.config = document.at("directions").get<PlanConfig::Scalars>();
  chosen.cut = document.value("cut", int64_t{0});
  return chosen;
}

template <typename Read>
auto reading(const std::string& text, const Read& read) {
  try {
    return read(parse_json(text, "a plan"));
  } catch (const Json::exception& error) {
    throw InputError("a plan is damaged: {}", error.what());
  }
}

std::string compact(const Json& document) {
  return document.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

bool Plan::streams(int root, int place) const {
  const auto found = streaming.find(place);
  return found != streaming.end() && found->second.roots.contains(root);
}

std::string Plan::essence() const { return compact(document_of(*this, false)); }

std::string to_text(const ChosenPlan& chosen) { return compact(document_of(chosen)); }

std::string to_text(const std::vector<ChosenPlan>& ranges) {
  Json document = document_of(ranges.at(0));
  for (size_t i = 1; i < ranges.size(); ++i) document["others"].push_back(document_of(ranges[i]));
  return compact(document);
}

Plan read_plan(const std::string& text) {
  return reading(text,
                 [](const Json& document) { return plan_from(document.value("plan", document)); });
}

ChosenPlan read_chosen_plan(const std::string& text) { return reading(text, chosen_from); }

std::vector<ChosenPlan> read_chosen_plans(const std::string& text) {
  return reading(text, [](const Json& document) {
    std::vector<ChosenPlan> all{chosen_from(document)};
    for (const Json& each : document.value("others", Json::array()))
      all.push_back(chosen_from(each));
    return all;
  });
}

}  // namespace tuneyard::plan
