#include "executor/plan/prefetches.h"

#include <algorithm>

namespace tuneyard::plan {
namespace {

/// One stay of a weight on a place, for the steps from `first` to `last`.
struct Stay {
  int source = 0;  ///< These two are buffers.
  int window = 0;
  int first = 0;
  int last = 0;
};

/// Has the steps read windows. A weight stays only for readers that follow each other.
std::vector<Stay> redirect_reads(Program& program, int place) {
  std::vector<Stay> stays;
  std::map<int, size_t> latest;  // By source.
  int previous = -1;
  for (int index = 0; index < count_of(program.steps); ++index) {
    Step& step = program.steps[index];
    if (place != kHost && (step.place != place || step.is_transfer())) continue;
    const int before = previous;
    for (int& id : step.reads) {
      const Buffer source = program.buffers[id];
      if (source.place != kHost || (place == kHost && !source.packing.empty()) ||
          !program.plan.streams(program.graph->root_of(source.value), place))
        continue;
      if (!latest.contains(id) || stays[latest[id]].last < before) {
        latest[id] = stays.size();
        stays.push_back({id, count_of(program.buffers), index});
        program.buffers.push_back({place == kHost ? Buffer::Kind::Fresh : Buffer::Kind::Arena,
                                   source.value, place, source.packing, source.bytes});
      }
      Stay& stay = stays[latest[id]];
      stay.last = previous = index;
      id = stay.window;
    }
  }
  return stays;
}

void insert_prefetches(Program& program, int place, int64_t window_bytes) {
  const std::vector<Stay> stays = redirect_reads(program, place);
  std::vector<Step> rest = std::exchange(program.steps, {});
  std::vector<int64_t> freed(rest.size());  // By step.
  int64_t live = 0;
  int next = 0;
  for (const Stay& stay : stays) {
    const int64_t bytes = program.buffers[stay.window].bytes;
    Step prefetch{Step::kTransfer, place, {stay.source}, {stay.window}};
    prefetch.is_prefetch = true;
    // A GPU's inputs go first, so that it can start while the second weight arrives.
    const auto is_upload_of_input = [&] { return live == 0 && rest[next].is_transfer(); };
    while (next < stay.first && (live + bytes > window_bytes || is_upload_of_input())) {
      // On a GPU, the layout of the arena says what it has to wait for.
      if (place == kHost) prefetch.after.push_back(count_of(program.steps));
      live -= freed[next];
      program.steps.push_back(std::move(rest[next++]));
    }
    program.steps.push_back(std::move(prefetch));
    live += bytes;
    freed[stay.last] += bytes;
  }
  std::move(rest.begin() + next, rest.end(), std::back_inserter(program.steps));
}

}  // namespace

bool can_stream(const Lowerings& lowerings, const Machine& machine, int root, int place) {
  const graph::Graph& graph = *lowerings.graph();
  if (root < 0 || root >= count_of(graph.values) || graph.root_of(root) != root) return false;
  const graph::Value& value = graph.values[root];
  if (value.kind != graph::Value::Kind::Weight)
    return place != kHost && lowerings.is_constant_value(root);
  const auto writes_it = [&](const auto& write) { return graph.root_of(write.to) == root; };
  return place_for(machine, value.device) == kHost && std::ranges::none_of(graph.writes, writes_it);
}

void add_prefetches(Program& program, const Lowerings& lowerings) {
  // The host comes last, since an upload may read a weight that comes from a file.
  for (auto each = program.plan.streaming.rbegin(); each != program.plan.streaming.rend(); ++each) {
    const auto& [place, streaming] = *each;
    for (const int root : streaming.roots) {
      if (!can_stream(lowerings, program.plan.machine, root, place))
        throw InputError("the plan streams a value that is no weight in host memory");
    }
    insert_prefetches(program, place, streaming.window_bytes);
  }
}

}  // namespace tuneyard::plan
