#include <nlohmann/json.hpp>

#include "runtime/api/model/state.h"
#include "runtime/report/document.h"

namespace tuneyard::tt {

Json report_of(Model::State& state) {
  const auto [build, running] = state.shown();
  Json document = report::document(
      {build->chosen, build->program, state.spec->config, build->origin, build->trials},
      running ? running->executor->latest_run() : std::vector<plan::StepTime>());
  document["runs"] = state.runs.load();
  document["is_local"] = running != nullptr;
  document["captured"] = state.was_captured();
  return document;
}

}  // namespace tuneyard::tt
