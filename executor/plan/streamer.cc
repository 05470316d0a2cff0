#include "executor/plan/streamer.h"

#include "support/clock.h"
#include "support/log.h"
#include "support/processors.h"

namespace tuneyard::plan {
namespace {

constexpr int kStartOfCall = -1;

}  // namespace

Streamer::Streamer(const Program& program, const DeviceRuntimes& runtimes,
                   const MappedWeights& mapped, const std::vector<Call>& calls,
                   std::vector<Memory>& memory)
    : program_(program), mapped_(mapped), calls_(calls), memory_(memory) {
  for (size_t id = 0; id < memory.size(); ++id) {
    const Buffer& buffer = program.buffers[id];
    if (buffer.writer < 0 && !program.plan.streams(buffer.value, kHost))
      memory[id] = mapped.read(buffer.value, memory[id]);
  }
  for (const Step& step : program.steps) {
    if (!step.is_prefetch || step.place == kHost) continue;
    CopyStream& copies = copies_[step.place];
    for (const int earlier : step.after) {
      if (program.steps[earlier].place == step.place) copies.events[earlier];
    }
    if (copies.context) continue;
    copies.context = runtimes[step.place]->gpu()->attach();
    // What was queued before this call may still be using the memory of its arena.
    record(step.place, kStartOfCall);
    {
      const gpu::ContextScope scope(*copies.context, nullptr);
      copies.stream = copies.context->make_stream();
    }
    const gpu::ContextScope scope(*copies.context, copies.stream.get());
    copies.context->queue_behind(copies.events[kStartOfCall]);
  }
}

Streamer::~Streamer() {
  for (auto& [place, copies] : copies_) {
    try {
      const gpu::ContextScope scope(*copies.context, nullptr);
      copies.events.clear();
      copies.stream.reset();
    } catch (const Error& error) {
      log(LogLevel::Debug, "{}", error.what());
    }
  }
}

void Streamer::record(int place, int index) {
  CopyStream& copies = copies_.at(place);
  const gpu::ContextScope scope(*copies.context, calls_[place].stream);
  copies.context->record(copies.events[index] = copies.context->make_event());
}

void Streamer::note_queued(int index) {
  const int place = program_.steps[index].place;
  const auto found = copies_.find(place);
  if (found != copies_.end() && found->second.events.contains(index)) record(place, index);
}

void Streamer::prefetch(const Step& step) {
  const Buffer& window = program_.buffers[step.writes[0]];
  const Memory& from = memory_[step.reads[0]];
  Memory& to = memory_[step.writes[0]];
  if (step.place == kHost) {
    to = mapped_.read(window.value, from);
    if (!to.owner) return;
    // If no thread can be started, the reader does the work.
    reads_[step.writes[0]] =
        std::async(std::launch::async | std::launch::deferred,
                   [pages = std::span<const std::byte>(to.data, window.bytes),
                    caller = std::this_thread::get_id(), unpinning = Unpinning()] {
                     if (std::this_thread::get_id() != caller) unpinning.apply();
                     load_pages(pages);
                     return monotonic_seconds();
                   });
    return;
  }
  const CopyStream& copies = copies_.at(step.place);
  const gpu::ContextScope scope(*copies.context, copies.stream.get());
  for (const int earlier : step.after) {
    if (copies.events.contains(earlier)) copies.context->queue_behind(copies.events.at(earlier));
  }
  // It waits for this stream alone, so the kernel that reads the window needs no event.
  if (window.bytes > 0) copies.context->upload(to.data, from.data, window.bytes);
}

std::vector<std::pair<int, double>> Streamer::await_reads(const Step& step) {
  std::vector<std::pair<int, double>> ends;
  for (const int id : step.reads) {
    if (auto read = reads_.extract(id))
      ends.emplace_back(program_.buffers[id].writer, read.mapped().get());
  }
  return ends;
}

}  // namespace tuneyard::plan
