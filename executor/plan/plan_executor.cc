#include "executor/plan/plan_executor.h"

#include <algorithm>
#include <condition_variable>
#include <thread>

#include "executor/compile.h"
#include "support/clock.h"

namespace tuneyard::plan {

class PlanExecutor::Request {
 public:
  Request(PlanExecutor& owner, const Constants& constants, Workspace& workspace,
          const Observer& observer)
      : owner_(owner),
        program_(owner.program_),
        workspace_(workspace),
        observer_(observer),
        memory_(program_.buffers.size()),
        reads_(program_.buffers.size()),
        is_done_(program_.steps.size()),
        slots_(program_.steps.size()) {
    for (size_t id = 0; id < memory_.size(); ++id) {
      const Buffer& buffer = program_.buffers[id];
      memory_[id].data = buffer.kind == Buffer::Kind::Arena
                             ? workspace.arenas[buffer.place].data + buffer.offset
                             : constants.memory()[id].data;
    }
  }

  /// The given buffers come first: the inputs in their order, and then the written weights.
  void take_in(const std::vector<Strided>& inputs, const std::vector<Strided>& weights) {
    const graph::Graph& graph = *program_.graph;
    for (size_t id = 0; id < memory_.size(); ++id) {
      const Buffer& buffer = program_.buffers[id];
      if (buffer.kind != Buffer::Kind::Given) break;
      const Strided& tensor =
          id < inputs.size()
              ? inputs[id]
              : weights[std::ranges::find(graph.weights, buffer.value) - graph.weights.begin()];
      memory_[id] = conform(owner_.library_, graph.values[buffer.value], tensor,
                            owner_.stations_[buffer.place]->name());
    }
  }

  std::vector<Memory> run() {
    const std::vector<std::vector<int>>& queues = owner_.queues_;
    {
      std::vector<std::jthread> threads(queues.empty() ? 0 : queues.size() - 1);
      for (size_t i = 0; i < threads.size(); ++i) {
        try {
          threads[i] = std::jthread([this, &queue = queues[i + 1]] { work(queue); });
        } catch (const std::system_error&) {
          fail();
        }
      }
      if (!queues.empty()) work(queues[0]);
    }
    if (error_) std::rethrow_exception(error_);
    std::vector<Memory> results(program_.results.size());
    for (size_t i = 0; i < results.size(); ++i) results[i] = memory_[program_.results[i]];
    return results;
  }

  std::vector<Slot> take_slots() { return std::move(slots_); }

 private:
  void fail() {
    const std::lock_guard lock(mutex_);
    if (!error_) error_ = std::current_exception();
    changed_.notify_all();
  }

  void work(const std::vector<int>& queue) {
    try {
      for (const int index : queue) {
        const Step& step = program_.steps[index];
        if (!wait_for(step)) return;
        slots_[index].start = monotonic_seconds() - began_;
        perform(step, owner_.loaded_[index]);
        if (owner_.loaded_[index].is_awaited || index == queue.back())
          owner_.stations_[step.place]->synchronize();
        slots_[index].end = monotonic_seconds() - began_;
        finish(index);
      }
    } catch (const std::exception&) {
      fail();
    }
  }

  bool wait_for(const Step& step) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] {
      return error_ || std::ranges::all_of(step.after, [&](int each) { return is_done_[each]; });
    });
    return !error_;
  }

  void finish(int index) {
    const Step& step = program_.steps[index];
    const std::lock_guard lock(mutex_);
    for (size_t i = 0; observer_ && !step.is_transfer() && i < step.writes.size(); ++i) {
      const Buffer& buffer = program_.buffers[step.writes[i]];
      observer_(step, buffer.value,
                owner_.stations_[step.place]->to_host(memory_[step.writes[i]], buffer.bytes).data);
    }
    is_done_[index] = true;
    for (auto id = step.reads.begin(); id != step.reads.end(); ++id) {
      const Buffer& buffer = program_.buffers[*id];
      const bool is_repeat = std::find(step.reads.begin(), id, *id) != id;
      if (!is_repeat && ++reads_[*id] == buffer.readers.size() && !buffer.is_result)
        memory_[*id].owner.reset();
    }
    changed_.notify_all();
  }

  void perform(const Step& step, const Loaded& loaded) {
    if (loaded.sequence) {
      std::vector<std::byte*> inputs(step.reads.size());
      for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = memory_[step.reads[i]].data;
      std::vector<Memory> outputs = loaded.sequence->run(inputs);
      for (size_t i = 0; i < outputs.size(); ++i) memory_[step.writes[i]] = std::move(outputs[i]);
      return;
    }
    for (const int id : step.writes) {
      const Buffer& buffer = program_.buffers[id];
      if (buffer.kind == Buffer::Kind::Fresh)
        memory_[id] = owner_.stations_[buffer.place]->allocate(buffer.bytes);
    }
    if (loaded.kernel) {
      launch(step, *loaded.kernel);
      return;
    }
    const Buffer& to = program_.buffers[step.writes[0]];
    Station& gpu = *owner_.stations_[step.place];
    if (to.place == kHost) {
      gpu.download(memory_[step.writes[0]].data, memory_[step.reads[0]].data, to.bytes);
    } else {
      gpu.upload(memory_[step.writes[0]].data, memory_[step.reads[0]].data, to.bytes);
    }
  }

  void launch(const Step& step, KernelExecutor& kernel) {
    const Fragment& fragment = *step.fragment;
    std::vector<Argument> arguments(step.reads.size() + step.writes.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      const TensorInfo& info = fragment.analysis->kernel.tensors[i];
      const bool is_input = i < step.reads.size();
      std::byte* data = memory_[is_input ? step.reads[i] : step.writes[i - step.reads.size()]].data;
      if (is_input && fragment.inputs[i].packed_strides.empty()) {
        const graph::Value& value = program_.graph->values[fragment.inputs[i].value];
        data += value.offset * value.element_bytes;
      }
      arguments[i] = {info.type, info.shape, info.strides.data(), data, step.place != kHost};
    }
    const std::function<void*(int64_t)> allocate = [&](int64_t bytes) {
      auto& [size, scratch] = workspace_.scratch[step.place];
      if (size < bytes) {
        size = 0;
        scratch = {};
        scratch = owner_.stations_[step.place]->allocate(bytes);
        size = bytes;
      }
      return scratch.data;
    };
    kernel.call(arguments, {.allocate = &allocate});
  }

  PlanExecutor& owner_;
  const Program& program_;
  Workspace& workspace_;
  const Observer& observer_;
  double began_ = monotonic_seconds();
  std::vector<Memory> memory_;  // By buffer.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<size_t> reads_;  // By buffer, so far.
  std::vector<bool> is_done_;
  std::vector<Slot> slots_;
  std::exception_ptr error_;
};

PlanExecutor::PlanExecutor(Program program, const std::vector<LocalDevice>& devices,
                           const Binaries& binaries, const aten::LibTorch& library)
    : program_(std::move(program)),
      library_(library),
      stations_(devices.size()),
      loaded_(program_.steps.size()) {
  const Machine& machine = program_.plan.machine;
  for (size_t place = 0; place < devices.size(); ++place) {
    if (place == kHost || devices[place].gpu) {
      stations_[place] =
          std::make_shared<Station>(devices[place], library, machine[place].has_library);
    }
  }
  const auto roots_of = [&](std::vector<int> buffers) {
    for (int& id : buffers) id = program_.buffers[id].value;
    return buffers;
  };
  std::map<std::pair<int, std::string>, std::shared_ptr<KernelExecutor>> kernels;
  std::map<int, std::vector<int>> queues;
  for (int index = 0; index < count_of(loaded_); ++index) {
    const Step& step = program_.steps[index];
    queues[step.queue()].push_back(index);
    for (const int earlier : step.after) loaded_[earlier].is_awaited = true;
    if (step.fragment) {
      const std::string name = binary_name(program_, step);
      std::shared_ptr<KernelExecutor>& kernel = kernels[{step.place, name}];
      if (!kernel) {
        const Path copier =
            step.place == kHost ? "" : binaries.at(copier_name(machine[step.place]));
        kernel = load(step.fragment->analysis->kernel, binaries.at(name), devices[step.place],
                      [copier](const std::string& /*source*/) { return Path(copier); });
      }
      loaded_[index].kernel = kernel;
    } else if (!step.is_transfer()) {
      const std::string& device = stations_[step.place]->name();
      if (!library.serves(device)) throw Error("this LibTorch does not run on {}", device);
      loaded_[index].sequence =
          library.prepare(*program_.graph, program_.plan.regions[step.region].nodes,
                          roots_of(step.reads), roots_of(step.writes), device);
    }
  }
  for (auto& [number, steps] : queues) queues_.push_back(std::move(steps));
}

Station& PlanExecutor::station_of(int root) const {
  return *stations_.at(place_for(program_.plan.machine, program_.graph->values[root].device));
}

void PlanExecutor::set_weights(std::vector<Strided> weights) {
  auto made = std::make_shared<const Constants>(program_, stations_, library_, std::move(weights));
  const std::lock_guard lock(mutex_);
  std::swap(constants_, made);
}

std::shared_ptr<const Constants> PlanExecutor::current_constants() {
  std::unique_lock lock(mutex_);
  auto constants = constants_;
  lock.unlock();
  if (!constants->seems_stale()) return constants;
  auto made =
      std::make_shared<const Constants>(program_, stations_, library_, constants->weights());
  const std::lock_guard again(mutex_);
  // Weights that were set meanwhile stay.
  if (constants_ == constants) constants_ = made;
  return made;
}

PlanExecutor::Workspace PlanExecutor::take_workspace() {
  Workspace workspace;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    workspace = std::move(idle_.back());
    idle_.pop_back();
    return workspace;
  }
  workspace.arenas.resize(stations_.size());
  workspace.scratch.resize(stations_.size());
  for (size_t place = 0; place < stations_.size(); ++place) {
    if (stations_[place])
      workspace.arenas[place] = stations_[place]->allocate(program_.footprints[place].arena);
  }
  return workspace;
}

std::vector<Memory> PlanExecutor::run(const std::vector<Strided>& inputs,
                                      const Observer& observer) {
  library_.adopt_threads();
  const std::shared_ptr<const Constants> constants = current_constants();
  Workspace workspace = take_workspace();
  Request request(*this, *constants, workspace, observer);
  request.take_in(inputs, constants->weights());
  std::vector<Memory> results = request.run();
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(workspace));
  if (!observer) latest_ = request.take_slots();
  return results;
}

std::vector<Slot> PlanExecutor::latest_run() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

}  // namespace tuneyard::plan
