#include "tools/explorer/models.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "runtime/formats/artifact_folder.h"
#include "support/hash.h"
#include "support/log.h"
#include "support/text.h"
#include "tunable/tunable.h"

namespace tuneyard::explorer {
namespace {

constexpr size_t kIdLength = 12;

/// That under which the cache would file it.
HardwareClass hardware_of(const plan::Machine& machine) {
  return machine.at(machine.size() > 1 ? 1 : plan::kHost).hardware;
}

std::vector<Model> models_in_artifact(const Path& folder) {
  const std::map<std::string, std::string> files = read_artifact(folder).files;
  const auto file = [&](const std::string& name) -> const std::string& {
    if (!files.contains(name)) throw InputError("{} lacks {}", folder.string(), name);
    return files.at(name);
  };
  std::vector<Model> models;
  try {
    const Json contents = parse_json(file(kArtifactContents), kArtifactContents);
    for (const Json& entry : contents.at("models")) {
      Model model = Model::of(
          {.source = {"model", file(artifact_graph_file(models.size()))}, .kind = graph::kKind});
      for (const Json& each : entry.at("plans")) {
        const plan::ChosenPlan chosen = plan::read_chosen_plan(each.at("verdict"));
        model.saved.push_back(Run::of(chosen, "artifact", hardware_of(chosen.plan.machine)));
      }
      models.push_back(std::move(model));
    }
  } catch (const Json::exception& error) {
    throw InputError("{} in {} is damaged: {}", kArtifactContents, folder.string(), error.what());
  }
  return models;
}

}  // namespace

Run Run::of(plan::ChosenPlan chosen, std::string origin, HardwareClass hardware) {
  std::string id = digest(to_text(chosen)).substr(0, kIdLength);
  return {std::move(id), std::move(chosen), std::move(origin), std::move(hardware)};
}

Run Run::of(const Winner& winner, std::string origin, HardwareClass hardware) {
  Run run = of(plan::read_chosen_plan(winner.plan), std::move(origin), std::move(hardware));
  run.library_seconds = winner.default_seconds;
  return run;
}

Model Model::of(Workload workload) {
  if (workload.kind != graph::kKind) throw InputError("that workload is a kernel, and not a model");
  workload.scalars.clear();
  graph::GraphAnalysis analysis = graph::analyse_graph(workload);
  return {digest(workload.source.text).substr(0, kIdLength), "", std::move(workload),
          std::move(analysis)};
}

bool Model::is_subject_of(const Key& key) const {
  Signature signature = key.signature;
  signature.scalars.clear();
  return key.structure == analysis.structure && signature == analysis.signature;
}

std::vector<Model> read_models(const Path& path) {
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(path, ignored);
  if (!is_folder && lowercase(path.extension().string()) != ".pt2") {
    throw InputError(
        "{} is neither a .pt2 file nor an artifact's folder; a kernel is on the Cache page once it "
        "has been tuned",
        path.string());
  }
  std::vector<Model> models =
      is_folder ? models_in_artifact(path) : std::vector{Model::of(read_workload(path))};
  for (Model& model : models) model.file = path.string();
  return models;
}

std::vector<Run> with_stored_runs(std::vector<Run> known, const Model& model,
                                  const CacheReader& reader) {
  for (const WinnerRecord& record : reader.winners(model.analysis.structure)) {
    if (!model.is_subject_of(record.key) || record.withdrawn) continue;
    try {
      Run stored = Run::of(record.winner, "cached", record.key.hardware);
      auto run = std::ranges::find(known, stored.id, &Run::id);
      if (run == known.end()) run = known.insert(run, std::move(stored));
      run->unix_milliseconds = record.unix_milliseconds;
      run->library_seconds = record.winner.default_seconds;
      run->winner = record.key.id();
      run->pinned = record.pinned;
    } catch (const InputError& error) {
      log(LogLevel::Warning, "ignoring the plan of {}: {}", record.title, error.what());
    }
  }
  std::ranges::stable_sort(known, {}, &Run::unix_milliseconds);
  return known;
}

}  // namespace tuneyard::explorer
