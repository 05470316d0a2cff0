#include "runtime/api/model/plan_provider.h"

#include <algorithm>

#include "kernels/cpu/host.h"
#include "kernels/gpu/module.h"
#include "kernels/mapper.h"
#include "kernels/triton/compiler.h"
#include "planner/planner.h"
#include "planner/ranges.h"
#include "runtime/api/call_context.h"
#include "runtime/client/winner_binary.h"
#include "support/log.h"
#include "support/processors.h"
#include "support/text.h"
#include "tunable/tunable.h"

namespace tuneyard::tt {
namespace {

/// Only a model counts its calls, so only it can wait until it is hot.
std::string policy_for(const tc::Settings& settings) {
  return settings.on_cache_miss == "hot" ? "hot" : tc::policy_of(settings);
}

bool has_winner(const Answer& answer) { return !answer.winner.plan.empty(); }
bool is_complete(const Answer& answer) { return answer.winner.is_complete(); }

}  // namespace

PlanProvider::PlanProvider(std::shared_ptr<const ModelSpec> spec, std::string target,
                           const tc::Settings& settings)
    : spec_(std::move(spec)),
      target_(std::move(target)),
      policy_(policy_for(settings)),
      context_(settings, {kDLCPU, 0}),
      config_(spec_->config),
      device_(context_.device),
      request_{.device = target_, .budget = budget_of_level(settings.level, /*is_planned=*/true)} {
  const aten::LibTorch& library = aten::LibTorch::open();
  config_.precision = library.precision();
  context_.client.worker_environment.push_back("TUNEYARD_TORCH_ROOT=" +
                                               library.installation().root.string());
  if (target_.empty()) survey_machine();
  request_.workload = spec_->workload_under(config_);
  if (spec_->time_budget && settings.level > 0) request_.budget.seconds = *spec_->time_budget;
}

void PlanProvider::survey_machine() {
  const aten::LibTorch& library = aten::LibTorch::open();
  const auto holds_values = [&](const std::string& name) {
    return std::ranges::count(spec_->graph().values, name, &graph::Value::device) > 0;
  };
  const bool is_on_host = std::ranges::all_of(
      spec_->graph().values, [](const graph::Value& each) { return each.device == "cpu"; });
  plan::Machine machine{{"cpu", device_.hardware}};
  for (const LocalDevice& each : plan::devices_here(config_.allow_gpu || !is_on_host)) {
    const std::string name = plan::name_of(each);
    if (!each.gpu || (!config_.allow_gpu && !holds_values(name))) continue;
    try {
      const std::string compiler =
          find_toolchain(each.hardware, context_.client.program)->identity();
      if (machine.size() == 1) device_ = {each.hardware, compiler};
      machine.push_back({name, each.hardware, library.serves(name)});
    } catch (const Error& error) {
      if (holds_values(name)) throw;
      log(LogLevel::Warning, "planning without {}: {}", name, error.what());
    }
  }
  if (machine.size() > 1) config_.machine = machine;
  device_.set_version(aten::kLibTorch, library.installation().build);
  // Finding a class by its id would start every driver here.
  const bool is_own_cpu = context_.client.coordinator.empty() && machine.size() == 1;
  request_.device = is_own_cpu ? "cpu" : device_.hardware.id();
}

std::vector<Answer> PlanProvider::look_up() const {
  if (!target_.empty()) {
    JobRequest query = request_;
    query.mode = JobRequest::Mode::Query;
    return run_job(context_.client, query);
  }
  const auto tunable = make_tunable(request_.workload);
  const Key key = tunable->key(device_, Timing::Warm);
  return {context_.finder->find(key, *tunable->space(device_.hardware)).answer};
}

std::vector<Build> PlanProvider::provide(const tc::Watcher& watcher) {
  std::vector<Answer> answers = look_up();
  const auto missing = std::ranges::find_if_not(answers, has_winner);
  if (missing != answers.end() && policy_ == "error")
    throw tc::CacheMiss(fmt::format("{} has no plan: {}", spec_->graph().name, missing->miss));
  const bool may_search = !request_.only_looks() && request_.budget.seconds > 0 &&
                          !std::ranges::all_of(answers, is_complete);
  awaits_winner_ = may_search && policy_ == "background";
  awaits_heat_ = may_search && policy_ == "hot" && !context_.client.coordinator.empty();
  if (may_search && policy_ == "tune") {
    bool was_stopped = false;
    answers = tc::run_watched(context_.client, request_, watcher, was_stopped);
    if (was_stopped) throw tc::Interrupted("the search was interrupted");
    for (const Answer& answer : answers) {
      if (!answer.error.empty()) throw Error("{}", answer.error);
    }
  }
  return builds_for(answers);
}

std::optional<std::vector<Build>> PlanProvider::poll() {
  if (!std::exchange(has_submitted_, true)) detach_job(context_.client, request_);
  const std::vector<Answer> answers = look_up();
  if (!std::ranges::all_of(answers, is_complete)) return std::nullopt;
  return builds_for(answers);
}

bool PlanProvider::may_tune_in_background(const ModelSpec& spec, const tc::Settings& settings) {
  const std::string policy = policy_for(settings);
  if (settings.level == 0 || spec.time_budget == 0.0 || policy == "default" || policy == "error")
    return false;
  return policy == "background" ||
         !tc::CallContext(settings, {kDLCPU, 0}).client.coordinator.empty();
}

std::vector<Build> PlanProvider::builds_for(const std::vector<Answer>& answers) const {
  plan::Lowerings lowerings(graph::with_precision(spec_->analysis.graph, config_.precision));
  const BinaryCache cache(context_.client.cache.binaries());
  std::vector<Build> all;
  for (const Answer& answer : answers) {
    if (answer.hardware.backend.empty()) throw InputError("{}", answer.miss);
    std::vector<Build> builds;
    try {
      if (has_winner(answer)) builds = stored_builds(answer, lowerings);
    } catch (const InputError& error) {
      log(LogLevel::Warning, "the stored plan cannot be used, so tune with --retune: {}",
          error.what());
    }
    if (builds.empty()) {
      Build& build = builds.emplace_back(Build{.trials = answer.trials});
      const Shape sizes = sizes_to_plan_for(spec_->graph(), config_);
      build.chosen = plan_unmeasured(answer, lowerings.at(sizes).graph(), build.origin);
      build.chosen.plan.sizes = sizes;
      build.program = schedule(lowerings, build.chosen.plan);
    }
    for (Build& build : builds) {
      if (!provide_triton_kernels(build, cache))
        build.program = schedule(lowerings, build.chosen.plan);
      compile_kernels(build, context_.client);
      all.push_back(std::move(build));
    }
  }
  return all;
}

std::vector<Build> PlanProvider::stored_builds(const Answer& answer,
                                               plan::Lowerings& lowerings) const {
  std::vector<Build> builds;
  for (const plan::ChosenPlan& chosen : plan::read_chosen_plans(answer.winner.plan)) {
    builds.push_back({chosen, schedule(lowerings, chosen.plan),
                      answer.cached ? answer.origin() : "tuned", answer.trials});
  }
  return builds;
}

bool PlanProvider::provide_triton_kernels(Build& build, const BinaryCache& cache) const {
  std::map<std::string, bool> is_provided;  // A model's layers share their kernels.
  plan::ChosenPlan& chosen = build.chosen;
  for (const plan::Step& step : build.program.steps) {
    if (!step.generated) continue;
    plan::Region& region = chosen.plan.regions[step.region];
    if (!triton::is_chosen_by(region.options)) continue;
    const auto [entry, is_new] = is_provided.emplace(binary_name(build.program, step), true);
    try {
      if (is_new) {
        fetch_triton_kernel(*step.generated->analysis, region.options,
                            chosen.plan.machine[step.place].hardware, cache);
      }
    } catch (const Error& error) {
      warn_of_unusable_winner(fmt::format("region {} of {}", step.region, spec_->graph().name),
                              error);
      entry->second = false;
    }
    if (entry->second) continue;
    region.options.clear();
    region.cost.is_measured = chosen.cost.is_measured = false;
  }
  return std::ranges::all_of(is_provided, [](const auto& each) { return each.second; });
}

void PlanProvider::fetch_triton_kernel(const Analysis& analysis, const Options& options,
                                       const HardwareClass& hardware,
                                       const BinaryCache& cache) const {
  const auto mapper = make_mapper(analysis.kernel, hardware);
  const Space& space = mapper->space();
  const Point point = space.adapt(options);
  const std::string source = mapper->generate(point);
  const auto toolchain = find_toolchain(hardware, context_.client.program);
  // The kernel may have been tuned either way, and since this process last looked.
  for (const Timing timing : {Timing::Warm, Timing::Cold}) {
    const Key key = Key::of(analysis, {hardware, toolchain->identity()}, timing);
    context_.finder->forget(key);
    const TieredLookup found = context_.finder->find(key, space);
    if (!found.record || space.point_of(found.record->winner.options) != point) continue;
    adopt_binary(*found.record, source, *toolchain, cache);
    break;
  }
  cache.get(*toolchain, source).path();
}

plan::ChosenPlan PlanProvider::plan_unmeasured(const Answer& answer,
                                               std::shared_ptr<const graph::Graph> graph,
                                               std::string& origin) const {
  const plan::Machine machine =
      config_.machine_for(target_.empty() ? device_ : Device{answer.hardware});
  plan::PlanSpace space(std::move(graph), config_, machine);
  for (plan::KernelChoice& kernel : space.kernels) {
    if (kernel.is_overridden) continue;
    const Analysis& analysis = *kernel.generated->analysis;
    const HardwareClass& hardware = machine[kernel.place].hardware;
    // A stale winner does as well as any, so a GPU's compiler is not asked for its version.
    const Device device =
        hardware == context_.device.hardware ? Device(context_.device) : Device{hardware};
    const TieredLookup found =
        context_.finder->find(Key::of(analysis, device, timing_of(kernel.is_cold)),
                              make_mapper(analysis.kernel, hardware)->space());
    if (found.record) kernel.options = found.answer.winner.options;
  }
  origin = "default";
  if (answer.nearest && !answer.nearest->plan.empty()) {
    try {
      const plan::ChosenPlan nearest = plan::read_chosen_plan(answer.nearest->plan);
      if (nearest.config == config_.scalars() && nearest.plan.machine == machine) {
        plan::PlanSpace narrowed = space;
        imitate(narrowed, nearest.plan);
        plan::ChosenPlan chosen = decide_without_measuring(narrowed);
        origin = "adapted";
        return chosen;
      }
    } catch (const InputError& error) {
      log(LogLevel::Debug, "the nearest plan does not carry over: {}", error.what());
    }
  }
  return decide_without_measuring(space);
}

void compile_kernels(Build& build, const ClientSettings& client) {
  build.compiler = plan::local_compiler(build.program, client.program, client.cache.binaries());
  build.files = plan::build(build.program, build.compiler, count_of(allowed_processors()));
  for (const auto& [name, path] : build.files)
    build.code[name] = read_file(path, gpu::kMaxBinaryBytes);
}

}  // namespace tuneyard::tt
