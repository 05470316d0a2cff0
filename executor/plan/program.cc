#include "executor/plan/program.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "executor/plan/prefetches.h"
#include "ir/graph/passes.h"
#include "ir/graph/sizes.h"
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
  std::vector<int> written;
  for (const Step& step : program.steps)
    written.insert(written.end(), step.writes.begin(), step.writes.end());
  for (const int id : written) {
    Buffer& buffer = program.buffers[id];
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
  if (step.generated) return step.generated->scratch_bytes;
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
    if (!program.plan.streams(root, place))
      program.footprints[place].weights += graph.values[root].bytes();
    originals.emplace(root, place);
  }
  for (const Buffer& buffer : program.buffers) {
    const bool is_original =
        buffer.packing.empty() && originals.contains({buffer.value, buffer.place});
    if (buffer.kind == Buffer::Kind::Constant && !is_original)
      program.footprints[buffer.place].weights += buffer.bytes;
  }
}

/// Gives the buffers their memory: it sets offsets and footprints, and makes a step wait for those
/// whose memory it takes over.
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

class Scheduler {
 public:
  Scheduler(Lowerings& lowerings, Plan plan)
      : lowerings_(lowerings),
        graph_(*lowerings.graph()),
        program_{lowerings.graph(), std::move(plan)},
        homes_(graph_.values.size(), -1) {}

  Program run() && {
    check_cover();
    for (const std::vector<int>& given : {graph_.inputs, graph_.weights}) {
      for (const int root : given) {
        if (!lowerings_.is_constant_value(root))
          homes_[root] = add({Buffer::Kind::Given, root, own_place(root)});
      }
    }
    for (int region = 0; region < count_of(program_.plan.regions); ++region) add_region(region);
    for (const int root : graph_.results) {
      Buffer& result =
          program_.buffers[program_.results.emplace_back(fetch(root, own_place(root)))];
      result.kind = Buffer::Kind::Fresh;
      result.is_result = true;
    }
    add_prefetches(program_, lowerings_);
    if (program_.plan.is_replayed && !program_.can_be_replayed())
      throw InputError("the plan cannot be replayed as a graph");
    order_steps();
    lay_out(program_);
    return std::move(program_);
  }

 private:
  int own_place(int root) const {
    return place_for(program_.plan.machine, graph_.values[root].device);
  }

  void check_cover() const {
    std::set<int> left;
    for (int node = 0; node < count_of(graph_.nodes); ++node) {
      if (!lowerings_.is_constant_node(node)) left.insert(node);
    }
    bool fits = true;
    for (const Region& region : program_.plan.regions) {
      fits = fits && !region.nodes.empty() && std::ranges::is_sorted(region.nodes);
      for (const int node : region.nodes) fits = fits && left.erase(node) == 1;
    }
    if (!fits || !left.empty()) throw InputError("the plan is not one for this graph");
  }

  int add(Buffer buffer) {
    buffer.bytes = packed_bytes(graph_.values[buffer.value], buffer.packing);
    const auto [entry, is_new] = copies_.emplace(
        std::tuple(buffer.value, buffer.place, buffer.packing), count_of(program_.buffers));
    if (is_new) program_.buffers.push_back(std::move(buffer));
    return entry->second;
  }

  /// The root's buffer on `place`. GPUs reach each other through the host.
  int fetch(int root, int place) {
    if (lowerings_.is_constant_value(root)) return add({Buffer::Kind::Constant, root, place});
    if (const auto known = copies_.find({root, place, {}}); known != copies_.end())
      return known->second;
    if (homes_[root] < 0) throw InputError("the plan reads a value before it is computed");
    const int from = place == kHost ? homes_[root] : fetch(root, kHost);
    const int to = add({Buffer::Kind::Arena, root, place});
    program_.steps.push_back(
        {Step::kTransfer, std::max(place, program_.buffers[from].place), {from}, {to}});
    return to;
  }

  std::set<int> roots_read_by(const std::vector<int>& nodes) const {
    std::set<int> roots;
    for (const int node : nodes) {
      for (const int value : graph_.nodes[node].inputs()) roots.insert(graph_.root_of(value));
    }
    for (const int node : nodes) {
      for (const int value : graph_.nodes[node].outputs) roots.erase(value);
    }
    return roots;
  }

  void add_region(int index) {
    const Region& region = program_.plan.regions[index];
    Step step{index, region.place};
    const auto place_of = [&](int root) {
      return program_.plan.streams(root, step.place) ? kHost : step.place;
    };
    if (region.engine == Engine::Library) {
      for (const int root : roots_read_by(region.nodes))
        step.reads.push_back(fetch(root, place_of(root)));
      for (const int root : lowerings_.escaping_roots(region.nodes))
        step.writes.push_back(homes_[root] = add({Buffer::Kind::Fresh, root, step.place}));
    } else {
      step.generated = lowerings_.generated(region.nodes, region.algorithm);
      for (const auto& [value, packed] : step.generated->inputs) {
        const int root = graph_.root_of(value);
        step.reads.push_back(packed.empty()
                                 ? fetch(root, place_of(root))
                                 : add({Buffer::Kind::Constant, value, place_of(root), packed}));
      }
      for (const int root : step.generated->outputs)
        step.writes.push_back(homes_[root] = add({Buffer::Kind::Arena, root, step.place}));
    }
    program_.steps.push_back(std::move(step));
  }

  void order_steps() {
    for (int index = 0; index < count_of(program_.steps); ++index) {
      Step& step = program_.steps[index];
      for (const int id : step.writes) program_.buffers[id].writer = index;
      for (const int id : std::set(step.reads.begin(), step.reads.end())) {
        Buffer& buffer = program_.buffers[id];
        buffer.readers.push_back(index);
        if (buffer.writer >= 0 && program_.steps[buffer.writer].queue() != step.queue())
          step.after.push_back(buffer.writer);
      }
    }
  }

  Lowerings& lowerings_;
  const graph::Graph& graph_;
  Program program_;
  std::vector<int> homes_;  // By root, the buffer that has it first.
  std::map<std::tuple<int, int, graph::Packing>, int> copies_;
};

}  // namespace

std::vector<bool> Program::used_places() const {
  std::vector<bool> used(plan.machine.size());
  for (const Buffer& buffer : buffers) {
    // The host holds data, and runs LibTorch, whatever its class.
    if (buffer.place != kHost) used[buffer.place] = true;
  }
  for (const Step& step : steps) used[step.place] = true;
  return used;
}

bool Program::can_be_replayed() const {
  if (results.empty() || !graph->sizes.empty() ||
      std::ranges::any_of(graph->nodes, &graph::Node::is_random))
    return false;
  const int place = buffers[results[0]].place;
  return place != kHost &&
         std::ranges::count(buffers, place, &Buffer::place) == std::ssize(buffers);
}

Program schedule(Lowerings& lowerings, Plan plan) {
  plan.links.resize(plan.machine.size());
  Lowerings& sized = lowerings.at(plan.sizes);
  Lowerings& laid_out = plan.has_own_layouts ? sized.own_layouts() : sized;
  return Scheduler(laid_out, std::move(plan)).run();
}

Program with_graph_at(Program program, const Shape& sizes) {
  if (!sizes.empty() && !program.graph->sizes.empty())
    program.graph = std::make_shared<const graph::Graph>(at_sizes(*program.graph, sizes));
  return program;
}

Program with_room_for(Program program, const Shape& bytes) {
  for (size_t id = 0; id < bytes.size(); ++id) {
    program.buffers[id].bytes = bytes[id];
    program.buffers[id].offset = 0;
  }
  program.footprints.clear();
  lay_out(program);
  return program;
}

}  // namespace tuneyard::plan
