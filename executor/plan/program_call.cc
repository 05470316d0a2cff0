#include "executor/plan/program_call.h"

#include <algorithm>

#include "support/clock.h"

namespace tuneyard::plan {

ProgramCall::ProgramCall(const LoadedProgram& loaded, const Constants& constants,
                         const std::vector<Call>& calls, const std::vector<Memory>& given,
                         std::byte* host_arena)
    : loaded_(loaded),
      program_(loaded.program),
      calls_(calls),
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

std::vector<Memory> ProgramCall::run(const Observer& observer, bool is_poisoned) {
  const double began = monotonic_seconds();
  for (size_t left = program_.steps.size(); left > 0; --left) {
    const int index = take_next_step();
    const Step& step = program_.steps[index];
    if (streamer_) {
      for (const auto& [read, end] : streamer_->await_reads(step)) times_[read].end = end - began;
    }
    times_[index].start = monotonic_seconds() - began;
    perform(step, loaded_.steps[index], is_poisoned);
    if (streamer_) streamer_->note_queued(index);
    times_[index].end = monotonic_seconds() - began;
    for (size_t i = 0; observer && !step.is_transfer() && i < step.writes.size(); ++i) {
      const Buffer& buffer = program_.buffers[step.writes[i]];
      observer(step, buffer.value,
               loaded_.runtimes[step.place]->to_host(memory_[step.writes[i]], buffer.bytes).data);
    }
    drop_what_is_read(step);
  }
  std::vector<Memory> results(program_.results.size());
  for (size_t i = 0; i < results.size(); ++i) results[i] = memory_[program_.results[i]];
  return results;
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

void ProgramCall::perform(const Step& step, const LoadedStep& loaded, bool is_poisoned) {
  if (streamer_ && step.is_prefetch) {
    streamer_->prefetch(step);
    return;
  }
  if (loaded.sequence) {
    std::vector<std::byte*> inputs(step.reads.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = memory_[step.reads[i]].data;
    std::vector<Memory> outputs = loaded.sequence->run(inputs);
    for (size_t i = 0; i < outputs.size(); ++i) memory_[step.writes[i]] = std::move(outputs[i]);
    return;
  }
  for (const int id : step.writes) {
    const Buffer& buffer = program_.buffers[id];
    if (buffer.kind != Buffer::Kind::Fresh) continue;
    DeviceRuntime& runtime = *loaded_.runtimes[buffer.place];
    const Call& call = calls_[buffer.place];
    memory_[id] = runtime.allocate(buffer.bytes, call);
    if (is_poisoned) runtime.fill(memory_[id].data, 0xFF, buffer.bytes, call.stream);
  }
  if (loaded.kernel) {
    launch(step, *loaded.kernel);
    return;
  }
  const Buffer& to = program_.buffers[step.writes[0]];
  DeviceRuntime& gpu = *loaded_.runtimes[step.place];
  void* stream = calls_[step.place].stream;
  if (to.place == kHost) {
    gpu.download(memory_[step.writes[0]].data, memory_[step.reads[0]].data, to.bytes, stream);
  } else {
    gpu.upload(memory_[step.writes[0]].data, memory_[step.reads[0]].data, to.bytes, stream);
  }
}

void ProgramCall::launch(const Step& step, KernelExecutor& kernel) {
  const GeneratedRegion& generated = *step.generated;
  std::vector<Argument> arguments(step.reads.size() + step.writes.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const TensorInfo& info = generated.analysis->kernel.tensors[i];
    const bool is_input = i < step.reads.size();
    std::byte* data = memory_[is_input ? step.reads[i] : step.writes[i - step.reads.size()]].data;
    if (is_input && generated.inputs[i].packed_strides.empty()) {
      const graph::Value& value = program_.graph->values[generated.inputs[i].value];
      data += value.offset * value.element_bytes;
    }
    arguments[i] = {info.type, info.shape, info.strides.data(), data, step.place != kHost};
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
  kernel.call(arguments, {call.stream, &allocate, call.is_checked});
}

}  // namespace tuneyard::plan
