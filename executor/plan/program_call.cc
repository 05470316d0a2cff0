#include "executor/plan/program_call.h"

#include <algorithm>

#include "kernels/cpu/host_threads.h"
#include "support/clock.h"

namespace tuneyard::plan {

ProgramCall::ProgramCall(const LoadedProgram& loaded, const SizedProgram& sized,
                         const Constants& constants, const std::vector<Call>& calls,
                         const std::vector<Memory>& given, std::byte* host_arena)
    : loaded_(loaded),
      sized_(sized),
      program_(*sized.program),
      calls_(calls),
      given_(given),
      arenas_(calls.size()),
      scratch_(calls.size()),
      memory_(program_.buffers.size()),
      reads_(program_.buffers.size()),
      positions_(loaded.queues.size()),
      is_done_(program_.steps.size()),
      times_(program_.steps.size()) {
  arenas_[kHost].data = host_arena;
  for (size_t id = 0; id < memory_.size(); ++id) {
    const Buffer& buffer = program_.buffers[id];
    if (buffer.kind != Buffer::Kind::Arena) {
      memory_[id].data = id < given.size() ? given[id].data : constants.memory()[id].data;
      continue;
    }
    Memory& arena = arenas_[buffer.place];
    if (arena.data == nullptr) {
      arena = loaded.runtimes[buffer.place]->allocate(program_.footprints[buffer.place].arena,
                                                      calls[buffer.place]);
    }
    memory_[id].data = arena.data + buffer.offset;
  }
  if (!program_.plan.streaming.empty())
    streamer_.emplace(program_, loaded.runtimes, constants.mapped(), calls, memory_);
}

std::vector<Memory> ProgramCall::run(const Invocation& how) {
  began_ = monotonic_seconds();
  size_t left = program_.steps.size();
  const auto next = [&] { return left-- > 0 ? take_next_step() : -1; };
  const auto is_host_kernel = [&](int index) {
    return index >= 0 && program_.steps[index].place == kHost && program_.steps[index].generated;
  };
  for (int index = next(); index >= 0;) {
    // The thread that reads streamed weights needs the cores that the others would spin on.
    if (!streamer_ && is_host_kernel(index) && loaded_.steps[index].kernel->is_threaded()) {
      cpu::with_host_threads([&] {
        for (; is_host_kernel(index); index = next()) run_step(index, how);
      });
    } else {
      run_step(index, how);
      index = next();
    }
  }
  std::vector<Memory> results(program_.results.size());
  for (size_t i = 0; i < results.size(); ++i) results[i] = memory_[program_.results[i]];
  return results;
}

void ProgramCall::run_step(int index, const Invocation& how) {
  const Step& step = program_.steps[index];
  if (streamer_) {
    for (const auto& [read, end] : streamer_->await_reads(step)) times_[read].end = end - began_;
  }
  times_[index].start = monotonic_seconds() - began_;
  perform(index, how);
  if (streamer_) streamer_->note_queued(index);
  times_[index].end = monotonic_seconds() - began_;
  for (size_t i = 0; how.observer && !step.is_transfer() && i < step.writes.size(); ++i) {
    const int id = step.writes[i];
    how.observer(step, program_.buffers[id].value,
                 loaded_.runtimes[step.place]->to_host(memory_[id], sized_.bytes[id]).data);
  }
  drop_what_is_read(step);
}

// The GPUs are fed first, so that they work while the host does. A download comes last, since the
// host can only wait during it.
int ProgramCall::take_next_step() {
  const auto rank_of = [&](int index) {
    const Step& step = program_.steps[index];
    if (!step.is_transfer()) return std::pair(step.place == kHost ? 2 : 0, index);
    if (step.place == kHost) return std::pair(0, index);  // Another thread reads the file.
    return std::pair(program_.buffers[step.writes[0]].place == kHost ? 3 : 1, index);
  };
  size_t chosen = 0;
  int best = -1;
  for (size_t queue = 0; queue < positions_.size(); ++queue) {
    if (positions_[queue] == loaded_.queues[queue].size()) continue;
    const int index = loaded_.queues[queue][positions_[queue]];
    const bool is_ready =
        std::ranges::all_of(program_.steps[index].after, [&](int each) { return is_done_[each]; });
    if (!is_ready || (best >= 0 && rank_of(best) < rank_of(index))) continue;
    chosen = queue;
    best = index;
  }
  invariant(best >= 0, "a program's steps wait for each other");
  ++positions_[chosen];
  is_done_[best] = true;
  return best;
}

void ProgramCall::drop_what_is_read(const Step& step) {
  for (auto id = step.reads.begin(); id != step.reads.end(); ++id) {
    const Buffer& buffer = program_.buffers[*id];
    const bool is_repeat = std::find(step.reads.begin(), id, *id) != id;
    if (!is_repeat && ++reads_[*id] == buffer.readers.size() && !buffer.is_result)
      memory_[*id].owner.reset();
  }
}

void ProgramCall::perform(int index, const Invocation& how) {
  const Step& step = program_.steps[index];
  if (streamer_ && step.is_prefetch) {
    streamer_->prefetch(step);
    return;
  }
  if (sized_.steps[index]->filled) {
    fill_view(index, how.may_update);
    return;
  }
  if (sized_.steps[index]->sequence) {
    call_library(index, how.may_update);
    return;
  }
  for (const int id : step.writes) {
    const Buffer& buffer = program_.buffers[id];
    if (buffer.kind != Buffer::Kind::Fresh) continue;
    DeviceRuntime& runtime = *loaded_.runtimes[buffer.place];
    const Call& call = calls_[buffer.place];
    memory_[id] = runtime.allocate(sized_.bytes[id], call);
    if (how.is_poisoned) runtime.fill(memory_[id].data, 0xFF, sized_.bytes[id], call.stream);
  }
  if (step.generated) {
    launch(index);
    return;
  }
  const int to = step.writes[0];
  DeviceRuntime& gpu = *loaded_.runtimes[step.place];
  void* stream = calls_[step.place].stream;
  if (program_.buffers[to].place == kHost) {
    gpu.download(memory_[to].data, memory_[step.reads[0]].data, sized_.bytes[to], stream);
  } else {
    gpu.upload(memory_[to].data, memory_[step.reads[0]].data, sized_.bytes[to], stream);
  }
}

void ProgramCall::call_library(int index, bool may_update) {
  const Step& step = program_.steps[index];
  const SizedStep& sized = *sized_.steps[index];
  std::vector<std::byte*> inputs(step.reads.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = memory_[step.reads[i]].data;
  if (may_update && sized.in_place) {
    sized.in_place->run(inputs);
    memory_[step.writes[0]] = given_[sized.updated];
    return;
  }
  const std::unique_ptr<StepTimer>& timer = loaded_.steps[index].timer;
  std::vector<Memory> outputs =
      timer ? timer->run(*sized.sequence, inputs) : sized.sequence->run(inputs);
  for (size_t i = 0; i < outputs.size(); ++i) memory_[step.writes[i]] = std::move(outputs[i]);
}

// A cache that grows has another view in each call, and LibTorch takes long to prepare for one.
void ProgramCall::fill_view(int index, bool may_update) {
  const Step& step = program_.steps[index];
  const SizedStep& sized = *sized_.steps[index];
  DeviceRuntime& runtime = *loaded_.runtimes[step.place];
  const auto copy = [&](const graph::Value& from, int source, const graph::Value& to) {
    std::byte* read = memory_[source].data + from.offset * from.element_bytes;
    std::byte* written = memory_[step.writes[0]].data + to.offset * to.element_bytes;
    if (product(to.shape) == 0) return;
    if (const auto type = to.scalar_type(); type && step.place == kHost) {
      copy_elements({*type, to.shape, from.strides, read}, {*type, to.shape, to.strides, written});
    } else {
      aten::LibTorch::open().copy(to, {read, from.strides, runtime.name()},
                                  {written, to.strides, runtime.name()});
    }
  };
  if (may_update) {
    memory_[step.writes[0]] = given_[sized.updated];
  } else {
    const graph::Value& whole = *sized_.values[program_.buffers[sized.updated].value];
    memory_[step.writes[0]] = runtime.allocate(sized_.bytes[step.writes[0]], calls_[step.place]);
    copy(whole, sized.updated, whole);
  }
  const graph::Node& node = program_.graph->nodes[program_.plan.regions[step.region].nodes[0]];
  copy(*sized_.values[node.arguments[1].integer],
       step.reads[0] == sized.updated ? step.reads.back() : step.reads[0], sized.filled.value());
}

void ProgramCall::launch(int index) {
  const Step& step = program_.steps[index];
  const SizedStep& sized = *sized_.steps[index];
  std::vector<Argument> arguments = sized.arguments;
  for (size_t i = 0; i < arguments.size(); ++i) {
    // One that only brings a size is never read, so any address will do.
    alignas(256) static std::byte unread{};
    const int id = sized.buffers[i];
    arguments[i].data = id < 0 ? &unread : memory_[id].data + sized.offsets[i];
  }
  const Call& call = calls_[step.place];
  const std::function<void*(int64_t)> allocate = [&](int64_t bytes) {
    auto& [size, scratch] = scratch_[step.place];
    if (size < bytes) {
      scratch = {};
      scratch = loaded_.runtimes[step.place]->allocate(bytes, call);
      size = bytes;
    }
    return scratch.data;
  };
  loaded_.steps[index].kernel->call(arguments, {call.stream, &allocate, call.is_checked});
}

}  // namespace tuneyard::plan
