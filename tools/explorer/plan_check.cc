#include "tools/explorer/plan_check.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <list>

#include "executor/plan/reference.h"
#include "ir/graph/passes.h"
#include "ir/scalar.h"
#include "kinds/graph/inputs.h"
#include "support/clock.h"
#include "support/process.h"
#include "support/text.h"
#include "worker/device_lock.h"

namespace tuneyard::explorer {
namespace {

using plan::Strided;

constexpr const char* kQuestion = "question.json";
constexpr const char* kAnswer = "answer.json";
constexpr double kPlanCheckSeconds = 900;
constexpr int64_t kLongestFile = int64_t{256} << 20;

Json read_json(const Path& file) { return Json::parse(read_file(file, kLongestFile)); }

Json deviation_of(const graph::Graph& graph, int root, const std::byte* actual,
                  const std::byte* expected, const TolerancePolicy& tolerance) {
  const graph::Value& value = graph.values[root];
  const ScalarType type = *value.scalar_type();
  double absolute = 0;
  double largest = 0;
  for (int64_t at = 0; at < value.bytes(); at += value.element_bytes) {
    const double got = to_double(load_scalar(actual + at, type), type);
    const double wanted = to_double(load_scalar(expected + at, type), type);
    if (std::isfinite(wanted)) largest = std::max(largest, std::fabs(wanted));
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    absolute = std::isnan(got - wanted) ? HUGE_VAL : std::max(absolute, std::fabs(got - wanted));
  }
  return {{"value", root},
          {"absolute", absolute},
          {"relative", absolute == 0 ? 0 : absolute / largest},
          {"fault", plan::find_difference(value, actual, expected, tolerance).value_or("")}};
}

std::vector<LocalDevice> devices_for(const plan::Program& program) {
  const plan::Machine& machine = program.plan.machine;
  try {
    return locate(machine, program.used_places(), plan::devices_here(machine.size() > 1));
  } catch (const Error& error) {
    throw Error("{}; start the explorer on a machine that has it", error.what());
  }
}

/// The call with the median time, among those of about a second.
Json typical_call(plan::PlanExecutor& executor, const std::vector<Strided>& inputs) {
  constexpr size_t kMostCalls = 51;
  std::vector<std::pair<double, std::vector<plan::StepTime>>> calls;
  for (const double end = monotonic_seconds() + 1;
       calls.empty() || (calls.size() < kMostCalls && monotonic_seconds() < end);) {
    const double start = monotonic_seconds();
    executor.run(inputs);
    executor.synchronize();
    const double seconds = monotonic_seconds() - start;
    calls.emplace_back(seconds, executor.latest_run());
  }
  std::ranges::sort(calls, {}, [](const auto& each) { return each.first; });
  Json spans = Json::array();
  for (const plan::StepTime& slot : calls[calls.size() / 2].second)
    spans.push_back({slot.start, slot.end});
  return spans;
}

}  // namespace

void serve_plan_check(const Path& folder) {
  const Json question = read_json(folder / kQuestion);
  const plan::ChosenPlan chosen = plan::read_chosen_plan(question.at("verdict"));
  plan::Lowerings lowerings(
      graph::analyse_graph({.source = {"model", question.at("graph")}}).graph);
  const plan::Program program = schedule(lowerings, chosen.plan);
  const graph::Graph& graph = *program.graph;
  const std::vector<LocalDevice> devices = devices_for(program);
  const aten::LibTorch& library = aten::LibTorch::open();
  library.set_precision(plan::PlanConfig::from_scalars(chosen.config).precision);
  std::list<DeviceLock> turns;
  turns.emplace_back(FileLock::Mode::Shared, std::stop_token());
  const plan::Compiler compiler =
      plan::local_compiler(program, own_executable(), question.at("binaries").get<std::string>());
  const plan::Binaries binaries = plan::build(program, compiler, 1);
  turns.clear();

  // So that it does not disturb this machine's workers, nor they it.
  turns.emplace_back(FileLock::Mode::Exclusive, std::stop_token());
  for (const LocalDevice& device : devices) {
    if (device.gpu) turns.emplace_back(device.gpu->serial, std::stop_token());
  }

  Random random(0);
  TrialTensors memory;
  const std::vector<double> fan_ins = fan_ins_of_inputs(graph);
  const auto made_up = [&](const std::vector<int>& roots) {
    std::vector<Strided> tensors(roots.size());
    for (size_t i = 0; i < roots.size(); ++i) {
      const graph::Value& value = graph.values[roots[i]];
      tensors[i] = {
          memory.emplace_back(make_up(value, host_memory(), random, fan_ins[roots[i]]))->data(),
          value.strides};
    }
    return tensors;
  };
  const std::vector<Strided> inputs = made_up(graph.inputs);
  const std::vector<Strided> weights = made_up(graph.weights);
  plan::PlanExecutor executor(program, devices, binaries, library);
  executor.set_weights(weights);

  const std::vector<bool> is_random = plan::random_values(graph);
  const auto policies = plan::tolerances_of(program, library.precision());
  std::vector<int> wanted;
  for (const plan::Region& region : program.plan.regions)
    std::ranges::copy(lowerings.escaping_roots(region.nodes), std::back_inserter(wanted));
  const std::map<int, plan::Memory> expected =
      plan::reference_values(library, graph, inputs, weights, wanted);
  Json deviations = Json::array();
  const plan::Observer note = [&](const plan::Step& /*step*/, int root, const std::byte* data) {
    if (!is_random[root] && graph.values[root].scalar_type())
      deviations.push_back(deviation_of(graph, root, data, expected.at(root).data, policies[root]));
  };
  executor.run(inputs, {.observer = note});
  replace_file(folder / kAnswer,
               {to_text({{"deviations", deviations}, {"spans", typical_call(executor, inputs)}})});
}

Json run_plan_check(const std::string& graph_text, const plan::ChosenPlan& chosen,
                    const std::string& program, const Path& binaries, const std::stop_token& stop) {
  const TemporaryFolder folder;
  const Json question{
      {"graph", graph_text}, {"verdict", to_text(chosen)}, {"binaries", binaries.string()}};
  replace_file(folder.path() / kQuestion, {to_text(question)});
  const CommandResult result =
      run_command({{program, kPlanCheckCommand, folder.path()}}, kPlanCheckSeconds, stop);
  if (!result.status)
    throw Error("the check did not end within {}", format_seconds(kPlanCheckSeconds));
  if (result.status->signal != 0)
    throw Error("the plan crashed on this machine: {}", result.status->describe());
  if (!result.status->ok()) {
    constexpr std::string_view kMark = "error: ";
    const size_t mark = result.output.find(kMark);
    throw Error("the plan cannot be run here: {}",
                trim(result.output.substr(mark == std::string::npos ? 0 : mark + kMark.size())));
  }
  return read_json(folder.path() / kAnswer);
}

}  // namespace tuneyard::explorer
