#include "runtime/api/model/state.h"

#include <algorithm>

#include "runtime/api/background.h"
#include "runtime/api/model/plan_provider.h"
#include "runtime/api/model/tensors.h"
#include "support/log.h"

namespace tuneyard::tt {
namespace {

Output output_for(const graph::Graph& graph, int id) {
  const graph::Value& value = graph.values[id];
  Output output{Output::Base::Input, 0,
                value.shape,         value.strides,
                value.offset,        graph.values[graph.root_of(id)].strides};
  for (const auto& [base, roots] : {std::pair(Output::Base::Input, &graph.inputs),
                                    std::pair(Output::Base::Weight, &graph.weights),
                                    std::pair(Output::Base::Result, &graph.results)}) {
    const auto found = std::ranges::find(*roots, graph.root_of(id));
    if (found == roots->end()) continue;
    output.base = base;
    output.index = static_cast<int>(found - roots->begin());
  }
  return output;
}

}  // namespace

Model::State::State(std::shared_ptr<const ModelSpec> given, std::vector<OwnedTensor> weights,
                    Settings settings)
    : spec(std::move(given)),
      outputs(spec->graph().outputs.size()),
      settings_(std::move(settings)),
      weights_(std::make_shared<const std::vector<OwnedTensor>>(std::move(weights))) {
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = output_for(spec->graph(), spec->graph().outputs[i]);
  for (int i = 0; const int root : spec->graph().inputs) {
    if (std::ranges::count(spec->graph().writes, root, &graph::Graph::Write::to) > 0)
      written_inputs.push_back(i);
    ++i;
  }
}

void Model::State::provide(const std::string& target, const Watcher& watcher,
                           bool will_be_checked) {
  const auto provider = std::make_shared<PlanProvider>(spec, target, settings_);
  std::vector<Build> builds = provider->provide(watcher);
  for (Build& build : builds) build.is_unchecked = !will_be_checked || !target.empty();
  if (!adopt(std::move(builds)) && target.empty())
    throw Error("this machine's devices have changed since the model was planned");
  if (!provider->awaits_winner()) return;
  tc::keep_trying([provider, model = weak_from_this()] {
    std::optional<std::vector<Build>> winners = provider->poll();
    const auto state = model.lock();
    if (state && winners) {
      for (Build& build : *winners) build.is_unchecked = true;
      const std::lock_guard lock(state->mutex_);
      state->arrivals_ = std::move(*winners);
    }
    return !state || winners;
  });
}

std::shared_ptr<Model::State::Running> Model::State::load(
    const std::shared_ptr<const Build>& build) const {
  const plan::Program& program = build->program;
  const plan::Machine& machine = program.plan.machine;
  const std::vector<bool> is_used = program.used_places();
  std::vector<LocalDevice> devices;
  try {
    devices = locate(machine, is_used,
                     plan::devices_here(std::count(is_used.begin() + 1, is_used.end(), true) > 0));
  } catch (const Error& error) {
    log(LogLevel::Debug, "a plan is for other hardware: {}", error.what());
    return nullptr;
  }
  auto loaded = std::make_shared<Running>();
  loaded->build = build;
  loaded->is_unchecked = build->is_unchecked && spec->validates;
  const auto executor_for = [&](const Build& each) {
    return std::make_unique<plan::PlanExecutor>(program, devices, each.files,
                                                aten::LibTorch::open());
  };
  try {
    loaded->executor = executor_for(*build);
  } catch (const Error& error) {
    // Its saver's compiler may have been too new for this machine's driver or C library.
    if (build->origin != "artifact" || build->files.empty()) throw;
    log(LogLevel::Warning, "{}; compiling the saved plan's kernels again", error.what());
    const auto rebuilt = std::make_shared<Build>(*build);
    compile_kernels(*rebuilt, tc::CallContext(settings_, {kDLCPU, 0}).client);
    loaded->executor = executor_for(*rebuilt);
    loaded->build = rebuilt;
    loaded->is_unchecked = spec->validates;
  }
  loaded->executor->set_weights(views_of(*weights_));
  return loaded;
}

bool Model::State::adopt(std::vector<Build> builds) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Running> loaded;
  std::shared_ptr<const Build> first;
  for (Build& each : builds) {
    auto build = std::make_shared<const Build>(std::move(each));
    if (!first) first = build;
    if (!loaded) {
      loaded = load(build);
      if (loaded) build = loaded->build;
    }
    std::erase_if(builds_, [&](const auto& other) {
      return other->program.plan.machine == build->program.plan.machine;
    });
    builds_.insert(builds_.begin(), build);
  }
  // Calls that are queued may still read the memory of the one that goes.
  if (loaded && running_) running_->executor->retire();
  if (loaded) running_ = loaded;
  shown_ = loaded ? loaded->build : first;
  return loaded != nullptr;
}

void Model::State::take_arrivals() {
  if (arrivals_.empty()) return;
  try {
    adopt(std::exchange(arrivals_, {}));
  } catch (const Error& error) {
    log(LogLevel::Warning, "the plan from the background cannot be used: {}", error.what());
  }
}

std::shared_ptr<Model::State::Running> Model::State::running(const plan::Invocation& how) {
  const std::lock_guard lock(mutex_);
  if (running_ && running_->executor->is_capturing(how)) return *captured_.insert(running_).first;
  take_arrivals();
  if (running_) return running_;
  Settings settings = settings_;
  settings.on_cache_miss = "default";
  Build build = PlanProvider(spec, "", settings).provide({})[0];
  build.is_unchecked = true;
  running_ = load(std::make_shared<const Build>(std::move(build)));
  if (!running_) throw Error("this machine's devices have changed since the model was planned");
  return running_;
}

bool Model::State::was_captured() {
  const std::lock_guard lock(mutex_);
  return !captured_.empty();
}

std::pair<std::shared_ptr<const Build>, std::shared_ptr<Model::State::Running>>
Model::State::shown() {
  const std::lock_guard lock(mutex_);
  take_arrivals();
  return {shown_, running_ && running_->build == shown_ ? running_ : nullptr};
}

std::vector<std::shared_ptr<const Build>> Model::State::builds() {
  const std::lock_guard lock(mutex_);
  take_arrivals();
  return builds_;
}

std::shared_ptr<const std::vector<OwnedTensor>> Model::State::weights() {
  const std::lock_guard lock(mutex_);
  return weights_;
}

void Model::State::set_weights(std::vector<OwnedTensor> weights) {
  const std::lock_guard lock(mutex_);
  // A caller may hand back those that were loaded, whose memory has to stay.
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i].data == (*weights_)[i].data) weights[i].owner = (*weights_)[i].owner;
  }
  std::set<std::shared_ptr<Running>> in_use = captured_;
  if (running_) in_use.insert(running_);
  for (const auto& each : in_use) each->executor->set_weights(views_of(weights));
  weights_ = std::make_shared<const std::vector<OwnedTensor>>(std::move(weights));
}

}  // namespace tuneyard::tt
