#include "runtime/api/model/state.h"

#include <algorithm>

#include "runtime/api/background.h"
#include "runtime/api/model/plan_provider.h"
#include "runtime/api/model/tensors.h"
#include "support/log.h"

namespace tuneyard::tt {

std::vector<Output> outputs_of(const graph::Graph& graph,
                               const std::vector<const graph::Value*>& values) {
  std::map<int, std::pair<Output::Base, int>> bases;
  for (const auto& [base, roots] : {std::pair(Output::Base::Input, &graph.inputs),
                                    std::pair(Output::Base::Weight, &graph.weights),
                                    std::pair(Output::Base::Result, &graph.results)}) {
    for (int index = 0; const int root : *roots) bases[root] = {base, index++};
  }
  std::vector<Output> outputs;
  outputs.reserve(graph.outputs.size());
  for (const int id : graph.outputs) {
    const graph::Value& value = *values[id];
    const graph::Value& root = *values[graph.root_of(id)];
    const auto [base, index] = bases.at(graph.root_of(id));
    outputs.push_back(
        {base, index, value.shape, value.strides, value.offset, root.strides, root.shape});
  }
  return outputs;
}

Model::State::State(std::shared_ptr<const ModelSpec> given, std::vector<OwnedTensor> weights,
                    Settings settings)
    : spec(std::move(given)),
      settings_(std::move(settings)),
      weights_(std::make_shared<const Weights>(spec->graph(), std::move(weights))) {
  std::vector<const graph::Value*> values;
  for (const graph::Value& value : spec->graph().values) values.push_back(&value);
  outputs = outputs_of(spec->graph(), values);
  for (int i = 0; const int root : spec->graph().inputs) {
    if (std::ranges::count(spec->graph().writes, root, &graph::Graph::Write::to) > 0)
      written_inputs.push_back(i);
    ++i;
  }
}

void Model::State::provide(const std::string& target, const Watcher& watcher,
                           bool will_be_checked) {
  auto provider = std::make_shared<PlanProvider>(spec, target, settings_);
  std::vector<Build> builds = provider->provide(watcher);
  for (Build& build : builds) build.is_unchecked = !will_be_checked || !target.empty();
  if (!adopt(std::move(builds)) && target.empty())
    throw Error("this machine's devices have changed since the model was planned");
  if (provider->awaits_heat()) postponed_ = provider;
  if (provider->awaits_winner()) await_winners([provider] { return provider; });
}

void Model::State::await_winners(std::function<std::shared_ptr<PlanProvider>()> make_provider,
                                 const Shape& hot_sizes) {
  tc::keep_trying([make = std::move(make_provider), hot_sizes, model = weak_from_this(),
                   provider = std::shared_ptr<PlanProvider>()]() mutable {
    if (!provider) provider = make();
    std::optional<std::vector<Build>> winners = provider->poll();
    const auto state = model.lock();
    if (!state || !winners) return !state;
    for (Build& build : *winners) build.is_unchecked = true;
    const std::lock_guard lock(state->mutex_);
    if (hot_sizes.empty()) {
      state->arrivals_ = std::move(*winners);
    } else {
      state->hot_arrivals_[hot_sizes] = std::move(winners->front());
    }
    return true;
  });
}

std::shared_ptr<Model::State::Running> Model::State::load(
    const std::shared_ptr<const Build>& build) {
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
  loaded->executor->set_weights(views_of(weights_->tensors), &constants_);
  return loaded;
}

bool Model::State::adopt(std::vector<Build> builds) {
  const std::lock_guard lock(mutex_);
  forget_constants();
  std::vector<std::shared_ptr<const Build>> adopted;
  std::vector<std::shared_ptr<Running>> loaded;
  for (Build& each : builds) {
    auto& build = adopted.emplace_back(std::make_shared<const Build>(std::move(each)));
    if (!loaded.empty() && loaded[0]->build->program.plan.machine != build->program.plan.machine)
      continue;
    if (auto running = load(build)) build = loaded.emplace_back(std::move(running))->build;
  }
  for (const auto& build : adopted) {
    std::erase_if(builds_, [&](const auto& other) {
      return other->program.plan.machine == build->program.plan.machine;
    });
  }
  builds_.insert(builds_.begin(), adopted.begin(), adopted.end());
  shown_ = !loaded.empty() ? loaded[0]->build : adopted.empty() ? nullptr : adopted[0];
  if (loaded.empty()) return false;
  // Calls that are queued may still read the memory of those that go.
  for (const auto& each : running_) each->executor->retire();
  latest_ = loaded[0];
  std::ranges::stable_sort(loaded, {}, [](const auto& each) { return each->build->chosen.cut; });
  running_ = std::move(loaded);
  return true;
}

void Model::State::forget_constants() {
  const graph::Graph& graph = spec->graph();
  constants_ = {};
  if (graph.sizes.empty()) return;
  constants_.is_shared = constant_values(graph);
  // A view that varies is packed in another shape for each hot size.
  for (size_t id = 0; id < graph.values.size(); ++id) {
    if (!graph.values[id].formulas.empty()) constants_.is_shared[id] = false;
  }
}

void Model::State::take_arrivals() {
  try {
    if (!arrivals_.empty()) adopt(std::exchange(arrivals_, {}));
    while (!hot_arrivals_.empty()) {
      auto arrival = hot_arrivals_.extract(hot_arrivals_.begin());
      hot_.erase(arrival.key());
      if (auto loaded = load(std::make_shared<const Build>(std::move(arrival.mapped()))))
        hot_[arrival.key()] = std::move(loaded);
    }
  } catch (const Error& error) {
    log(LogLevel::Warning, "the plan from the background cannot be used: {}", error.what());
  }
}

std::shared_ptr<Model::State::Running> Model::State::running(const plan::Invocation& how) {
  const std::lock_guard lock(mutex_);
  const bool is_captured = !running_.empty() && running_[0]->executor->is_capturing(how);
  if (!is_captured) take_arrivals();
  if (running_.empty()) {
    Settings settings = settings_;
    settings.on_cache_miss = "default";
    std::vector<std::shared_ptr<Running>> loaded;
    for (Build& build : PlanProvider(spec, "", settings).provide({})) {
      build.is_unchecked = true;
      if (!loaded.emplace_back(load(std::make_shared<const Build>(std::move(build)))))
        throw Error("this machine's devices have changed since the model was planned");
    }
    std::ranges::stable_sort(loaded, {}, [](const auto& each) { return each->build->chosen.cut; });
    running_ = std::move(loaded);
  }
  std::shared_ptr<Running> chosen = running_[0];
  for (const auto& each : running_) {
    if (each->build->chosen.cut <= product(how.sizes)) chosen = each;
  }
  if (const auto own = hot_.find(how.sizes);
      own != hot_.end() && own->second && !(is_captured && own->second->is_unchecked))
    chosen = own->second;
  if (is_captured) captured_.insert(chosen);
  return chosen;
}

void Model::State::note_call(const plan::Invocation& how, std::shared_ptr<Running> ran) {
  if (++runs == kLeastHotCalls && postponed_)
    await_winners([provider = std::exchange(postponed_, nullptr)] { return provider; });
  if (how.sizes.empty()) return;
  const std::lock_guard lock(mutex_);
  const auto own = hot_.find(how.sizes);
  const bool is_current =
      std::ranges::count(running_, ran) > 0 || (own != hot_.end() && own->second == ran);
  if (latest_ && latest_->build == shown_ && is_current) {
    shown_ = ran->build;
    latest_ = std::move(ran);
  }
  if (!counts_.count(how.sizes) || !PlanProvider::may_tune_in_background(*spec, settings_)) return;
  hot_[how.sizes] = nullptr;
  const auto make_provider = [sizes = how.sizes, ranged = spec, settings = settings_] {
    return std::make_shared<PlanProvider>(ranged->fixed_at(sizes), "", settings);
  };
  await_winners(make_provider, how.sizes);
}

bool Model::State::withdraw(const Running& faulty) {
  const std::lock_guard lock(mutex_);
  std::erase_if(hot_, [&](const auto& each) { return each.second.get() == &faulty; });
  return !spec->graph().sizes.empty() && faulty.build->program.graph->sizes.empty();
}

std::vector<std::pair<ShapeCounts::Entry, std::string>> Model::State::counted_shapes() {
  const std::lock_guard lock(mutex_);
  std::vector<std::pair<ShapeCounts::Entry, std::string>> all;
  for (const ShapeCounts::Entry& entry : counts_.leaders()) {
    const auto own = hot_.find(entry.sizes);
    all.emplace_back(entry, own == hot_.end() ? "range" : own->second ? "own" : "tuning");
  }
  return all;
}

bool Model::State::was_captured() {
  const std::lock_guard lock(mutex_);
  return !captured_.empty();
}

std::pair<std::shared_ptr<const Build>, std::shared_ptr<Model::State::Running>>
Model::State::shown() {
  const std::lock_guard lock(mutex_);
  take_arrivals();
  return {shown_, latest_ && latest_->build == shown_ ? latest_ : nullptr};
}

std::vector<std::shared_ptr<const Build>> Model::State::builds() {
  const std::lock_guard lock(mutex_);
  take_arrivals();
  return builds_;
}

std::shared_ptr<const Weights> Model::State::weights() {
  const std::lock_guard lock(mutex_);
  return weights_;
}

void Model::State::set_weights(std::vector<OwnedTensor> weights) {
  const std::lock_guard lock(mutex_);
  // A caller may hand back those that were loaded, whose memory has to stay.
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i].data == weights_->tensors[i].data) weights[i].owner = weights_->tensors[i].owner;
  }
  std::set<std::shared_ptr<Running>> in_use = captured_;
  in_use.insert(running_.begin(), running_.end());
  for (const auto& [sizes, own] : hot_) {
    if (own) in_use.insert(own);
  }
  forget_constants();
  for (const auto& each : in_use) each->executor->set_weights(views_of(weights), &constants_);
  weights_ = std::make_shared<const Weights>(spec->graph(), std::move(weights));
}

}  // namespace tuneyard::tt
