#include "executor/plan/constants.h"

#include <algorithm>
#include <set>

#include "ir/graph/passes.h"

namespace tuneyard::plan {
namespace {

std::vector<int> constant_node_numbers(const graph::Graph& graph) {
  std::vector<int> nodes;
  for (int node = 0; const bool is_constant : graph::constant_nodes(graph)) {
    if (is_constant) nodes.push_back(node);
    ++node;
  }
  return nodes;
}

}  // namespace

bool is_conformed(const graph::Value& value, const Strided& tensor, const std::string& to) {
  for (size_t axis = 0; axis < value.shape.size(); ++axis) {
    if (value.shape[axis] > 1 && tensor.strides[axis] != value.strides[axis]) return false;
  }
  return tensor.device == to && reinterpret_cast<uintptr_t>(tensor.data) % value.element_bytes == 0;
}

Memory conform(const aten::LibTorch& library, const graph::Value& value, const Strided& tensor,
               const std::string& to) {
  if (value.bytes() > 0 && is_conformed(value, tensor, to)) return {tensor.data};
  Memory copy = library.allocate(value.bytes(), to);
  if (value.bytes() > 0) library.copy(value, tensor, {copy.data, value.strides, to});
  return copy;
}

void evaluate(const aten::LibTorch& library, const graph::Graph& graph,
              const std::vector<int>& nodes, const std::vector<int>& wanted,
              std::map<int, Memory>& known, const std::string& device) {
  if (wanted.empty()) return;
  std::vector<int> roots;
  std::vector<std::byte*> addresses;
  for (const auto& [root, memory] : known) {
    roots.push_back(root);
    addresses.push_back(memory.data);
  }
  std::vector<Memory> made = library.prepare(graph, nodes, roots, wanted, device)->run(addresses);
  for (size_t i = 0; i < wanted.size(); ++i) known[wanted[i]] = std::move(made[i]);
}

Constants::Constants(const Program& program, const DeviceRuntimes& runtimes,
                     const aten::LibTorch& library, std::vector<Strided> weights,
                     const Constants* earlier, SharedConstants* shared)
    : weights_(std::move(weights)), mapped_(program, weights_), memory_(program.buffers.size()) {
  const graph::Graph& graph = *program.graph;
  std::map<int, const Strided*> given;
  for (size_t i = 0; i < weights_.size(); ++i) given[graph.weights[i]] = &weights_[i];

  const std::vector<int> nodes = constant_node_numbers(graph);
  std::set<int> copied;  // The roots that constants are computed from.
  for (const int node : nodes) {
    for (const int value : graph.nodes[node].inputs()) copied.insert(graph.root_of(value));
  }
  const auto shared_memory = [&](const Buffer& buffer) -> Memory* {
    if (shared == nullptr || buffer.value >= count_of(shared->is_shared) ||
        !shared->is_shared[buffer.value])
      return nullptr;
    return &shared->made[{buffer.value, runtimes[buffer.place]->name(), buffer.packing}];
  };
  std::set<int> folded;
  std::vector<int> to_make;
  for (int id = 0; id < count_of(memory_); ++id) {
    const Buffer& buffer = program.buffers[id];
    const int root = graph.root_of(buffer.value);
    // An artifact keeps its weights on the host if LibTorch cannot reach their GPU.
    const bool is_stranded = buffer.kind == Buffer::Kind::Given && given.contains(root) &&
                             given[root]->device == "cpu" &&
                             !runtimes[buffer.place]->has_library() &&
                             std::ranges::count(graph.writes, root, &graph::Graph::Write::to) == 0;
    if (buffer.kind != Buffer::Kind::Constant && !is_stranded) continue;
    if (const Memory* made = shared_memory(buffer); made != nullptr && made->owner) {
      memory_[id] = *made;
      continue;
    }
    if (earlier != nullptr && buffer.place != kHost && earlier->memory_[id].owner)
      memory_[id] = earlier->memory_[id];
    if (!memory_[id].owner && given.contains(root) && buffer.packing.empty() && buffer.bytes > 0 &&
        is_conformed(graph.values[root], *given[root], runtimes[buffer.place]->name())) {
      memory_[id] = {given[root]->data};
    } else {
      if (!given.contains(root)) folded.insert(root);
      to_make.push_back(id);
    }
  }

  // A streamed weight is resident only while this is held.
  const auto read = [&](int root) {
    return mapped_.read(root, conform(library, graph.values[root], *given[root], "cpu"));
  };
  std::map<int, Memory> on_host;
  for (const auto& [root, tensor] : given) {
    if (copied.contains(root)) on_host[root] = read(root);
  }
  evaluate(library, graph, nodes, {folded.begin(), folded.end()}, on_host, "cpu");
  const auto copy = [&](const graph::Value& part, const std::byte* from, std::byte* to,
                        const Shape& strides) {
    library.copy(part, {const_cast<std::byte*>(from), part.strides}, {to, strides});
  };
  for (const int id : to_make) {
    const Buffer& buffer = program.buffers[id];
    const graph::Value& value = graph.values[buffer.value];
    const int root = graph.root_of(buffer.value);
    const Memory source = on_host.contains(root) ? on_host[root] : read(root);
    Memory memory = source;
    if (!buffer.packing.empty()) {
      memory = library.allocate(buffer.bytes, "cpu");
      pack(value, source.data + value.offset * value.element_bytes, buffer.packing, memory.data,
           copy);
    }
    DeviceRuntime& runtime = *runtimes[buffer.place];
    if (memory_[id].owner) {
      runtime.upload(memory_[id].data, memory.data, buffer.bytes, runtime.current_stream());
    } else {
      memory_[id] = runtime.from_host(memory, buffer.bytes);
    }
    if (Memory* made = shared_memory(buffer)) *made = memory_[id];
  }
}

}  // namespace tuneyard::plan
