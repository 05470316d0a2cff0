#include "executor/plan/plan_executor.h"

#include <algorithm>

#include "executor/kernel_executor.h"
#include "executor/plan/captured_plan.h"
#include "support/log.h"

namespace tuneyard::plan {

/// What has been made of one set of weights.
struct PlanExecutor::Prepared {
  Prepared(const DeviceRuntimes& places, Constants made)
      : runtimes(places), constants(std::move(made)) {}
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  // Calls that are queued on any stream may still read the constants.
  ~Prepared() {
    try {
      if (is_replaced) wait_for_gpus();
    } catch (const Error& error) {
      log(LogLevel::Debug, "{}", error.what());
    }
  }

  void wait_for_gpus() const {
    for (const auto& runtime : runtimes) {
      if (runtime) runtime->synchronize_device();
    }
  }

  const DeviceRuntimes& runtimes;
  Constants constants;
  std::atomic<bool> is_replaced = false;
  std::once_flag capturing;
  std::optional<CapturedPlan> captured;
};

PlanExecutor::PlanExecutor(Program given, const std::vector<LocalDevice>& devices,
                           const Binaries& binaries, const aten::LibTorch& library)
    : loaded_{std::move(given), DeviceRuntimes(devices.size())}, library_(library) {
  const Program& program = loaded_.program;
  const Machine& machine = program.plan.machine;
  for (size_t place = 0; place < devices.size(); ++place) {
    if (place == kHost || devices[place].gpu)
      loaded_.runtimes[place] = std::make_shared<DeviceRuntime>(devices[place], library);
  }
  for (const Buffer& buffer : program.buffers) {
    if (home_ == kHost && (buffer.kind == Buffer::Kind::Given || buffer.is_result))
      home_ = buffer.place;
  }
  std::map<std::pair<int, std::string>, std::shared_ptr<KernelExecutor>> kernels;
  std::map<int, std::vector<int>> queues;
  for (const Step& step : program.steps) {
    queues[step.queue()].push_back(count_of(loaded_.steps));
    LoadedStep& loaded = loaded_.steps.emplace_back();
    if (step.generated) {
      const std::string name = binary_name(program, step);
      std::shared_ptr<KernelExecutor>& kernel = kernels[{step.place, name}];
      if (!kernel) {
        const Path copier =
            step.place == kHost ? "" : binaries.at(copier_name(machine[step.place]));
        kernel = load(step.generated->analysis->kernel, binaries.at(name), devices[step.place],
                      [copier](const std::string& /*source*/) { return Path(copier); });
      }
      loaded.kernel = kernel;
    } else if (step.is_transfer()) {
      has_transfers_ = true;
    } else if (is_own_operator(*program.graph, program.plan.regions[step.region].nodes[0])) {
      loaded.timer = std::make_unique<StepTimer>(*loaded_.runtimes[step.place]);
    }
  }
  resizer_.emplace(program, loaded_.runtimes, library);
  for (auto& [number, steps] : queues) loaded_.queues.push_back(std::move(steps));
}

DeviceRuntime& PlanExecutor::runtime_of(int root) const {
  return *loaded_.runtimes.at(
      place_for(program().plan.machine, program().graph->values[root].device));
}

std::shared_ptr<PlanExecutor::Prepared> PlanExecutor::prepare(std::vector<Strided> weights,
                                                              const Prepared* earlier,
                                                              SharedConstants* shared) const {
  // A caller's graph has the addresses of the earlier constants, so they are overwritten. A plan
  // that streams has no room for a second set.
  const bool overwrites =
      earlier != nullptr && (was_captured_ || !program().plan.streaming.empty());
  if (overwrites) earlier->wait_for_gpus();
  return std::make_shared<Prepared>(
      loaded_.runtimes,
      Constants(program(), loaded_.runtimes, library_, std::move(weights),
                overwrites ? &earlier->constants : nullptr, overwrites ? nullptr : shared));
}

void PlanExecutor::set_weights(std::vector<Strided> weights, SharedConstants* shared) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Prepared> earlier = prepared_;
  lock.unlock();
  std::shared_ptr<Prepared> made = prepare(std::move(weights), earlier.get(), shared);
  lock.lock();
  std::swap(prepared_, made);
  if (made) made->is_replaced = true;
  lock.unlock();
}

std::shared_ptr<const MappedWeights> PlanExecutor::mapped_weights() {
  const std::shared_ptr<Prepared> prepared = current();
  return {prepared, &prepared->constants.mapped()};
}

void PlanExecutor::retire() {
  const std::lock_guard lock(mutex_);
  prepared_->is_replaced = true;
}

std::shared_ptr<PlanExecutor::Prepared> PlanExecutor::current() {
  const std::lock_guard lock(mutex_);
  return prepared_;
}

std::vector<Call> PlanExecutor::calls_for(const Invocation& how) const {
  std::vector<Call> calls(loaded_.runtimes.size());
  for (int place = 1; place < count_of(calls); ++place) {
    if (!loaded_.runtimes[place]) continue;
    const bool is_home = place == home_;
    calls[place] = {is_home && how.stream ? *how.stream : loaded_.runtimes[place]->current_stream(),
                    is_home ? how.allocate : nullptr,
                    how.is_checked || how.observer || has_transfers_};
  }
  return calls;
}

std::shared_ptr<void> PlanExecutor::enter_stream(const Invocation& how) const {
  return how.stream ? loaded_.runtimes[home_]->enter_stream(*how.stream) : nullptr;
}

bool PlanExecutor::is_capturing(const Invocation& how) const {
  return home_ != kHost && loaded_.runtimes[home_]->is_capturing(calls_for(how)[home_].stream);
}

void PlanExecutor::synchronize(const Invocation& how) const {
  const std::vector<Call> calls = calls_for(how);
  for (size_t place = 0; place < calls.size(); ++place) {
    if (loaded_.runtimes[place]) loaded_.runtimes[place]->synchronize(calls[place].stream);
  }
}

// The given buffers come first: the inputs, and then the weights that are not constant, in order.
std::vector<Memory> PlanExecutor::take_in(const SizedProgram& sized,
                                          const std::vector<Strided>& inputs,
                                          const Constants& constants) const {
  const graph::Graph& graph = *program().graph;
  std::vector<Memory> given;
  size_t weight = 0;
  for (const Buffer& buffer : program().buffers) {
    if (buffer.kind != Buffer::Kind::Given) break;
    const size_t id = given.size();
    while (id >= inputs.size() && graph.weights[weight] != buffer.value) ++weight;
    const Strided& tensor = id < inputs.size() ? inputs[id] : constants.weights()[weight];
    std::byte* const uploaded = constants.memory()[id].data;
    given.push_back(uploaded != nullptr ? Memory{uploaded}
                                        : conform(library_, *sized.values[buffer.value], tensor,
                                                  loaded_.runtimes[buffer.place]->name()));
  }
  return given;
}

std::vector<Memory> PlanExecutor::run_steps(const SizedProgram& sized, const Constants& constants,
                                            const std::vector<Call>& calls,
                                            const std::vector<Memory>& given,
                                            const Invocation& how) {
  std::pair<int64_t, Memory> arena;
  if (const std::lock_guard lock(mutex_); !host_arenas_.empty()) {
    arena = std::move(host_arenas_.back());
    host_arenas_.pop_back();
  }
  if (const int64_t bytes = sized.program->footprints[kHost].arena;
      !arena.second.owner || arena.first < bytes) {
    arena = {};
    arena = {bytes, loaded_.runtimes[kHost]->allocate(bytes)};
  }
  ProgramCall request(loaded_, sized, constants, calls, given, arena.second.data);
  std::vector<Memory> results = request.run(how);
  const std::lock_guard lock(mutex_);
  host_arenas_.push_back(std::move(arena));
  if (!how.observer) latest_ = request.take_times();
  return results;
}

void PlanExecutor::capture(Prepared& prepared, const std::vector<Call>& calls,
                           const std::vector<Memory>& given) {
  // What loads itself at its first use cannot do so in a capture.
  run_steps(*at({}), prepared.constants, calls, given, {});
  // A weight keeps its address for as long as `prepared` lasts, so the graph reads it where it is.
  const auto stays = [&](size_t id) {
    return id >= program().graph->inputs.size() && !given[id].owner;
  };
  std::vector<int64_t> input_bytes(given.size());
  for (size_t id = 0; id < given.size(); ++id)
    input_bytes[id] = stays(id) ? 0 : program().buffers[id].bytes;
  std::vector<int64_t> result_bytes;
  for (const int id : program().results) result_bytes.push_back(program().buffers[id].bytes);
  const auto enqueue = [&](std::vector<Memory> inputs, const Call& call) {
    for (size_t id = 0; id < given.size(); ++id) {
      if (stays(id)) inputs[id] = given[id];
    }
    std::vector<Call> all = calls;
    all[home_] = call;
    return run_steps(*at({}), prepared.constants, all, inputs, {});
  };
  try {
    prepared.captured.emplace(*loaded_.runtimes[home_], library_, std::move(input_bytes),
                              std::move(result_bytes), enqueue);
  } catch (const Error& error) {
    log(LogLevel::Warning, "the plan runs step by step, not as a graph: {}", error.what());
    const std::lock_guard lock(mutex_);
    capture_failure_ = error.what();
  }
}

std::vector<Memory> PlanExecutor::run(const std::vector<Strided>& inputs, const Invocation& how) {
  library_.adopt_threads();
  const std::shared_ptr<void> entered = enter_stream(how);
  const std::vector<Call> calls = calls_for(how);
  const bool is_captured = loaded_.runtimes[home_]->is_capturing(calls[home_].stream);
  if (is_captured && has_transfers_) {
    throw InputError(
        "the plan moves data through the host, so it cannot be captured in a graph; keep the "
        "model on one GPU");
  }
  if (is_captured) was_captured_ = true;
  const std::shared_ptr<Prepared> prepared = current();
  const std::shared_ptr<const SizedProgram> sized = at(how.sizes);
  const std::vector<Memory> given = take_in(*sized, inputs, prepared->constants);
  if (program().plan.is_replayed && !is_captured && !calls[home_].is_checked) {
    std::call_once(prepared->capturing, [&] { capture(*prepared, calls, given); });
    if (prepared->captured) return prepared->captured->run(given, calls[home_]);
  }
  return run_steps(*sized, prepared->constants, calls, given, how);
}

std::string PlanExecutor::capture_failure() const {
  const std::lock_guard lock(mutex_);
  return capture_failure_;
}

std::vector<StepTime> PlanExecutor::latest_run() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

std::map<int, double> PlanExecutor::own_operator_seconds() const {
  std::map<int, double> all;
  for (size_t i = 0; i < loaded_.steps.size(); ++i) {
    const std::unique_ptr<StepTimer>& timer = loaded_.steps[i].timer;
    if (const auto seconds = timer ? timer->seconds() : std::nullopt)
      all[program().steps[i].region] = *seconds;
  }
  return all;
}

}  // namespace tuneyard::plan
