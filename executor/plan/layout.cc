// Gives a program's buffers their memory.
#include <algorithm>
#include <set>

#include "executor/plan/program.h"
#include "support/numbers.h"

namespace tuneyard::plan {
namespace {

constexpr int64_t kAlignment = 256;

int last_use_of(const Buffer& buffer) {
  return buffer.readers.empty() ? buffer.writer : buffer.readers.back();
}

int64_t end_of(const Buffer& buffer) { return buffer.offset + round_up(buffer.bytes, kAlignment); }

/// The lowest offset at which `buffer` fits between the `live` ones.
void place_among(Buffer& buffer, std::vector<const Buffer*> live) {
  std::ranges::sort(live, {}, &Buffer::offset);
  for (const Buffer* other : live) {
    if (end_of(buffer) <= other->offset) return;
    buffer.offset = std::max(buffer.offset, end_of(*other));
  }
}

void lay_out_arena(Program& program, int place) {
  std::vector<const Buffer*> live;
  std::vector<const Buffer*> dead;
  for (Buffer& buffer : program.buffers) {
    if (buffer.kind != Buffer::Kind::Arena || buffer.place != place) continue;
    const auto has_ended = [&](const Buffer* each) { return last_use_of(*each) < buffer.writer; };
    std::ranges::copy_if(live, std::back_inserter(dead), has_ended);
    std::erase_if(live, has_ended);
    place_among(buffer, live);
    live.push_back(&buffer);
    int64_t& size = program.footprints[place].arena;
    size = std::max(size, end_of(buffer));

    Step& step = program.steps[buffer.writer];
    for (const Buffer* other : dead) {
      if (end_of(*other) <= buffer.offset || end_of(buffer) <= other->offset) continue;
      for (const int user : other->readers.empty() ? std::vector{other->writer} : other->readers) {
        if (program.steps[user].queue() != step.queue()) step.after.push_back(user);
      }
    }
    // Whoever comes later waits for this buffer, and so for those that it has covered.
    std::erase_if(dead, [&](const Buffer* other) {
      return other->offset >= buffer.offset && end_of(*other) <= end_of(buffer);
    });
  }
}

/// What a step needs only while it runs.
int64_t temporary_bytes(const Program& program, const Step& step) {
  if (step.fragment) return step.fragment->scratch_bytes;
  if (step.is_transfer()) return 0;
  int64_t bytes = 0;
  for (const int node : program.plan.regions[step.region].nodes) {
    for (const int root : program.graph->nodes[node].outputs) {
      if (root != graph::kNoValue) bytes += program.graph->values[root].bytes();
    }
  }
  for (const int id : step.writes) bytes -= program.buffers[id].bytes;
  return bytes;
}

int64_t most_passing_bytes(const Program& program, int place) {
  std::vector<int64_t> changes(program.steps.size() + 1);
  for (const Buffer& buffer : program.buffers) {
    if (buffer.kind != Buffer::Kind::Fresh || buffer.place != place) continue;
    changes[buffer.writer] += buffer.bytes;
    if (!buffer.is_result) changes[last_use_of(buffer) + 1] -= buffer.bytes;
  }
  int64_t live = 0;
  int64_t most = 0;
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    live += changes[i];
    most = std::max(most, live + (step.place == place ? temporary_bytes(program, step) : 0));
  }
  return most;
}

void count_weights(Program& program) {
  const graph::Graph& graph = *program.graph;
  std::set<std::pair<int, int>> originals;
  for (const int root : graph.weights) {
    const int place = place_for(program.plan.machine, graph.values[root].device);
    program.footprints[place].weights += graph.values[root].bytes();
    originals.emplace(root, place);
  }
  for (const Buffer& buffer : program.buffers) {
    const bool is_original =
        buffer.packed_strides.empty() && originals.contains({buffer.value, buffer.place});
    if (buffer.kind == Buffer::Kind::Constant && !is_original)
      program.footprints[buffer.place].weights += buffer.bytes;
  }
}

}  // namespace

void lay_out(Program& program) {
  program.footprints.resize(program.plan.machine.size());
  count_weights(program);
  for (int place = 0; place < count_of(program.footprints); ++place) {
    lay_out_arena(program, place);
    program.footprints[place].passing = most_passing_bytes(program, place);
  }
  // A graph has copies of its own of the inputs and the results.
  for (const Buffer& buffer : program.buffers) {
    const bool is_input = program.graph->values[buffer.value].kind == graph::Value::Kind::Input;
    if (program.plan.is_replayed && (is_input || buffer.is_result))
      program.footprints[buffer.place].passing += buffer.bytes;
  }
}

}  // namespace tuneyard::plan
