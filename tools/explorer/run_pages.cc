// The runs of a model: those that this explorer has made, its artifact's, and the cache's.
#include <nlohmann/json.hpp>

#include "runtime/report/report.h"
#include "tools/explorer/pages.h"
#include "tunable/options_json.h"

namespace tuneyard::explorer {
namespace {

struct Runs {
  std::vector<Run> all;
  bool lacks_stored = false;  ///< The coordinator is away.
};

Runs runs_of(App& app, const Model& model) {
  std::vector<Run> known = model.saved;
  const auto add = [&](Run& run) {
    if (std::ranges::count(known, run.id, &Run::id) == 0) known.push_back(std::move(run));
  };
  for (Execution& each : app.executions.of(model)) {
    for (Run& run : each.asked.earlier) add(run);
    if (each.run) add(*each.run);
  }
  try {
    const CacheSession session(app.monitor);
    return {with_stored_runs(known, model, session)};
  } catch (const UnreachableError&) {
    return {std::move(known), true};
  }
}

Run run_named(App& app, const Model& model, const Json& given) {
  Runs runs = runs_of(app, model);
  const auto run = std::ranges::find(runs.all, text_of(given, "run"), &Run::id);
  if (run != runs.all.end()) return std::move(*run);
  if (runs.lacks_stored) throw UnreachableError("the coordinator, which has that run, is away");
  throw NotFound("there is no such run; a later one under the same config may have replaced it");
}

/// In the words of CompileConfig, with nothing that is at its default.
Json config_of(const plan::PlanConfig::Scalars& scalars) {
  Json config = Json::object();
  for (const auto& [name, text] : scalars)
    config[name] = Json::accept(text) ? Json::parse(text) : Json(text);
  if (!config.contains("overrides")) return config;
  for (Json& each : config["overrides"]) {
    Json stated = Json::object();
    for (const auto& [name, value] : each.items()) {
      const bool is_usual =
          value.is_string() ? value.get<std::string>().empty() : value.empty() || value == false;
      if (!is_usual) stated[name] = value;
    }
    each = std::move(stated);
  }
  return config;
}

/// A time is no better than the devices that it was taken on.
std::string source_in(const plan::Plan& plan, std::string source) {
  for (const plan::Region& region : plan.regions)
    source = source_on(plan.machine[region.place].hardware, source);
  return source;
}

Json summary_of(const Run& run) {
  const plan::ChosenPlan& chosen = run.chosen;
  const std::string source = !chosen.cost.is_measured ? "predicted"
                             : run.origin == "tuned"  ? "measured"
                                                      : "cached";
  return {{"id", run.id},
          {"plan", chosen.plan.name},
          {"origin", run.origin},
          {"class", run.hardware.id()},
          {"hardware", run.hardware.describe()},
          {"seconds", chosen.cost.seconds},
          {"source", source_in(chosen.plan, source)},
          {"library_seconds", or_null(run.library_seconds)},
          {"regions", chosen.plan.regions.size()},
          {"at", run.unix_milliseconds == 0 ? Json() : Json(run.unix_milliseconds)},
          {"config", config_of(chosen.config)},
          {"winner", run.winner},
          {"pinned", run.pinned}};
}

Json summary_of(const Execution& execution) {
  const message::Progress& progress = execution.progress;
  return {{"number", execution.number},
          {"state", name_of(execution.state)},
          {"hardware", execution.asked.device.hardware.describe()},
          {"job", progress.number},
          {"note", progress.note},
          {"standing", progress.searches.empty() ? Json() : document_of(progress.searches[0])},
          {"error", execution.error},
          {"run", execution.run ? Json(execution.run->id) : Json()},
          {"was_cached", execution.run && execution.run->origin == "cached"}};
}

std::shared_ptr<const plan::Program> program_of(App& app, const Model& model, const Run& run) {
  // Equal plans may be for graphs that differ in their names.
  const std::string name = model.id + run.id;
  if (auto known = app.programs.find(name)) return known;
  plan::Lowerings lowerings(model.analysis.graph);
  return app.programs.put(name, schedule(lowerings, run.chosen.plan));
}

/// Gives each kernel's step the id of its own winner, if the cache has one.
void link_winners(App& app, const plan::Program& program, Json& steps) {
  std::map<std::string, std::string> ids;  // By prefix.
  try {
    const auto rows = app.winners.rows(app.monitor);
    for (const IndexedWinner& row : *rows) ids.emplace(row.id.substr(0, kKeyPrefixLength), row.id);
  } catch (const UnreachableError&) {
    return;
  }
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const plan::Step& step = program.steps[i];
    if (!step.generated) continue;
    const Device device{program.plan.machine[step.place].hardware};
    const Timing timing = timing_of(program.plan.regions[step.region].is_cold);
    const auto found = ids.find(Key::of(*step.generated->analysis, device, timing).prefix());
    if (found != ids.end()) steps[i]["winner"] = found->second;
  }
}

}  // namespace

Json runs_page(App& app, const Json& given) {
  const auto model = model_of(app, given);
  Json document{
      {"executions", Json::array()}, {"runs", Json::array()}, {"hardware", Json::array()}};
  // These come first, so that the run of one that is done is among the runs.
  for (const Execution& each : app.executions.of(*model))
    document["executions"].push_back(summary_of(each));
  const Runs runs = runs_of(app, *model);
  document["lacks_stored"] = runs.lacks_stored;
  for (const Run& each : runs.all) document["runs"].push_back(summary_of(each));
  for (const Device& each : devices_for_models(app))
    document["hardware"].push_back(
        {{"id", each.hardware.id()}, {"name", each.hardware.describe()}});
  return document;
}

Json run_page(App& app, const Json& given) {
  const auto model = model_of(app, given);
  const Run run = run_named(app, *model, given);
  const auto program = program_of(app, *model, run);
  const auto check = app.checks.find(model->id + run.id);
  std::vector<plan::StepTime> observed;
  if (check) {
    for (const Json& span : check->at("spans")) observed.push_back({span[0], span[1]});
  }
  const auto config = plan::PlanConfig::from_scalars(run.chosen.config);
  Json document =
      report::document({run.chosen, *program, config, run.origin, run.trials}, observed);

  const bool is_emulated = source_in(run.chosen.plan, "") == "emulated";
  const auto mark = [&](Json& timed) {
    if (is_emulated && timed["source"] != "predicted") timed["source"] = "emulated";
  };
  mark(document);
  std::ranges::for_each(document["steps"], mark);
  std::ranges::for_each(document["runners_up"], mark);
  link_winners(app, *program, document["steps"]);
  document["id"] = run.id;
  if (check) document["deviations"] = check->at("deviations");
  return document;
}

Json check_action(App& app, const Json& given) {
  const auto model = model_of(app, given);
  const Run run = run_named(app, *model, given);
  const ClientSettings& settings = app.monitor.settings();
  app.checks.put(model->id + run.id,
                 run_plan_check(model->workload.source.text, run.chosen, settings.program,
                                settings.cache.binaries(), app.closing.get_token()));
  return run_page(app, given);
}

}  // namespace tuneyard::explorer
