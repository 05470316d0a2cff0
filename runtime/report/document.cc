#include <nlohmann/json.hpp>

#include <algorithm>

#include "planner/plan_space.h"
#include "planner/simulator.h"
#include "runtime/report/report.h"
#include "tunable/options_json.h"

namespace tuneyard::report {
namespace {

using plan::Program;

/// Workers' times leave out the user's own operators, and the plan has only estimates for those.
plan::ChosenPlan with_own_operators(const ReportInput& input) {
  plan::ChosenPlan chosen = input.chosen;
  double estimated = 0;
  double seconds = 0;
  bool are_measured = true;
  for (int index = 0; index < count_of(chosen.plan.regions); ++index) {
    plan::Region& region = chosen.plan.regions[index];
    if (region.cost.is_measured || !plan::is_own_operator(*input.program.graph, region.nodes[0]))
      continue;
    estimated += region.cost.seconds;
    if (input.own_operator_seconds.contains(index))
      region.cost = {input.own_operator_seconds.at(index), true};
    seconds += region.cost.seconds;
    are_measured = are_measured && region.cost.is_measured;
  }
  const auto add_to = [&](plan::Cost& cost) {
    cost = {std::max(cost.seconds + seconds - (cost.is_measured ? 0 : estimated), seconds),
            cost.is_measured && are_measured};
  };
  add_to(chosen.cost);
  for (plan::RunnerUp& each : chosen.runners_up) add_to(each.cost);
  return chosen;
}

class Reporter {
 public:
  explicit Reporter(const ReportInput& input)
      : input_(input),
        program_(input.program),
        graph_(*program_.graph),
        config_(input.config),
        simulation_(simulate(program_, config_)) {}

  Json run(const std::vector<plan::StepTime>& observed) const {
    const plan::ChosenPlan& chosen = input_.chosen;
    int64_t operators = 0;
    int64_t lowered = 0;
    for (const plan::Region& region : chosen.plan.regions) {
      operators += std::ssize(region.nodes);
      lowered += region.engine == plan::Engine::Generated ? std::ssize(region.nodes) : 0;
    }
    Json report{{"name", graph_.name},
                {"origin", input_.origin},
                {"trials", input_.trials},
                {"objective", name_of(config_.objective)},
                {"policy", name_of(config_.policy)},
                {"plan", chosen.plan.name},
                {"replayed", chosen.plan.is_replayed},
                {"seconds", chosen.cost.seconds},
                {"source", source_of(chosen.cost)},
                {"simulated_seconds", simulation_.latency},
                {"interval_seconds", simulation_.interval},
                {"operators", operators},
                {"lowered", lowered},
                {"folded", std::ssize(graph_.nodes) - operators},
                {"devices", devices()},
                {"steps", Json::array()},
                {"runners_up", Json::array()}};
    for (size_t i = 0; i < program_.steps.size(); ++i) {
      Json& step = report["steps"].emplace_back(describe(program_.steps[i], simulation_.events[i]));
      if (observed.empty()) continue;
      step["observed_start"] = observed[i].start;
      step["observed_end"] = observed[i].end;
    }
    for (const plan::RunnerUp& runner_up : chosen.runners_up) {
      report["runners_up"].push_back({{"plan", runner_up.name},
                                      {"seconds", runner_up.cost.seconds},
                                      {"source", source_of(runner_up.cost)},
                                      {"peak_bytes", runner_up.peak_bytes},
                                      {"reason", runner_up.reason}});
    }
    return report;
  }

 private:
  const char* source_of(const plan::Cost& cost) const {
    return report::source_of(cost, input_.origin);
  }

  const std::string& name_at(int place) const { return program_.plan.machine[place].name; }

  std::string why_unused(const plan::Place& place, const std::vector<bool>& computes) const {
    if (!place.is_gpu() && !config_.allow_cpu) return "allow_cpu is false";
    if (place.is_gpu() && !config_.allow_gpu) return "allow_gpu is false";
    if (!place.is_known()) return "it only hosts the GPU that was asked for";
    if (const auto only = plan::only_place_for(graph_, config_, program_.plan.machine))
      return fmt::format("the model stays on {}, where its tensors are", name_at(*only));
    for (size_t i = 1; i < computes.size() && place.is_gpu() && !config_.allow_mixed_vendor; ++i) {
      if (computes[i] && program_.plan.machine[i].hardware.backend != place.hardware.backend)
        return "allow_mixed_vendor is false";
    }
    return "no better plan uses it";
  }

  Json devices() const {
    const plan::Machine& machine = program_.plan.machine;
    std::vector<bool> computes(machine.size());
    for (const plan::Region& region : program_.plan.regions) computes[region.place] = true;
    Json list = Json::array();
    const auto add = [&](const std::string& name, const std::string& hardware,
                         const std::string& excluded, int64_t peak, int64_t weights,
                         int64_t budget) {
      list.push_back({{"name", name},
                      {"hardware", hardware},
                      {"used", excluded.empty()},
                      {"excluded", excluded},
                      {"peak_bytes", peak},
                      {"weight_bytes", weights},
                      {"budget_bytes", budget},
                      {"streamed_bytes", 0},
                      {"streamed", Json::array()}});
    };
    for (size_t i = 0; i < machine.size(); ++i) {
      const plan::Place& place = machine[i];
      add(place.name, place.is_known() ? place.hardware.describe() : "any CPU",
          computes[i] ? "" : why_unused(place, computes), simulation_.peak_bytes[i],
          program_.footprints[i].weights, config_.budget_of(place));
    }
    for (const plan::Step& step : program_.steps) {
      if (!step.is_prefetch) continue;
      const plan::Buffer& window = program_.buffers[step.writes[0]];
      Json& device = list[step.place];
      device["streamed_bytes"] = device["streamed_bytes"].get<int64_t>() + window.bytes;
      device["streamed"].push_back(graph_.values[graph_.root_of(window.value)].name);
    }
    if (machine.size() == 1 && !config_.allow_gpu)
      add("gpu", "any GPU", "allow_gpu is false", 0, 0, 0);
    return list;
  }

  Json describe(const plan::Step& step, const plan::Simulation::Event& event) const {
    const std::string& device = name_at(step.place);
    const bool reads_file = step.is_prefetch && step.place == plan::kHost;
    Json entry{{"kind", "transfer"},
               {"device", device},
               {"queue", device + (!step.is_transfer() ? ""
                                   : reads_file        ? " reads"
                                                       : " copies")},
               {"seconds", event.cost.seconds},
               {"source", source_of(event.cost)},
               {"start", event.start},
               {"end", event.end}};
    if (step.is_transfer()) {
      const plan::Buffer& to = program_.buffers[step.writes[0]];
      entry.update({{"value", graph_.values[graph_.root_of(to.value)].name},
                    {"from", reads_file ? "file" : name_at(program_.buffers[step.reads[0]].place)},
                    {"streamed", step.is_prefetch},
                    {"to", name_at(to.place)},
                    {"bytes", to.bytes}});
      return entry;
    }
    const plan::Region& region = program_.plan.regions[step.region];
    entry.update({{"kind", name_of(region.engine)},
                  {"region", step.region},
                  {"operators", Json::array()},
                  {"ops", Json::array()},
                  {"inputs", Json::array()},
                  {"outputs", Json::array()},
                  {"options", tuneyard::to_json(region.options)}});
    for (const int node : region.nodes) {
      entry["operators"].push_back(graph_.nodes[node].id);
      entry["ops"].push_back(graph_.nodes[node].op);
    }
    for (const int id : step.reads) entry["inputs"].push_back(program_.buffers[id].value);
    for (const int id : step.writes) entry["outputs"].push_back(program_.buffers[id].value);
    if (input_.own_operator_seconds.contains(step.region)) entry["source"] = "measured";
    if (step.generated) {
      entry["algorithm"] = name_of(region.algorithm);
      entry["sizes"] = step.generated->workload.sizes;
      entry["source_text"] = step.generated->workload.source.text;
    }
    return entry;
  }

  const ReportInput& input_;
  const Program& program_;
  const graph::Graph& graph_;
  const plan::PlanConfig& config_;
  plan::Simulation simulation_;
};

}  // namespace

const char* source_of(const plan::Cost& cost, const std::string& origin) {
  if (!cost.is_measured) return "predicted";
  return origin == "tuned" ? "measured" : "cached";
}

Json document(const ReportInput& input, const std::vector<plan::StepTime>& observed) {
  const plan::ChosenPlan chosen = with_own_operators(input);
  Program program = input.program;
  program.plan.regions = chosen.plan.regions;
  return Reporter({chosen, program, input.config, input.origin, input.trials,
                   input.own_operator_seconds})
      .run(observed);
}

}  // namespace tuneyard::report
