#include "executor/plan/mapped_weights.h"

#include "executor/plan/constants.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard::plan {

std::vector<std::optional<FileRange>> files_of(const graph::Graph& graph,
                                               const std::vector<Strided>& weights) {
  std::vector<std::span<std::byte>> all(weights.size());
  for (size_t i = 0; i < all.size(); ++i) {
    const graph::Value& value = graph.values[graph.weights[i]];
    if (is_conformed(value, weights[i], "cpu"))
      all[i] = {weights[i].data, static_cast<size_t>(value.bytes())};
  }
  return FileRange::find(all);
}

MappedWeights::MappedWeights(const Program& program, const std::vector<Strided>& weights) {
  if (!program.plan.streaming.contains(kHost)) return;
  int64_t unmapped = 0;
  for (size_t i = 0; const std::optional<FileRange>& range : files_of(*program.graph, weights)) {
    const int root = program.graph->weights[i];
    std::byte* data = weights[i++].data;
    if (!range) {
      if (program.plan.streams(root, kHost)) unmapped += program.graph->values[root].bytes();
      continue;
    }
    entries_.emplace(
        root, Entry{data, *range, program.plan.streams(root, kHost) ? nullptr : range->view()});
  }
  if (unmapped == 0) return;
  log(LogLevel::Warning,
      "{} of the weights to stream no longer lie in a mapped file, so they stay resident, beyond "
      "ram_budget_bytes",
      format_bytes(unmapped));
}

Memory MappedWeights::read(int root, Memory memory) const {
  const auto found = entries_.find(root);
  if (found == entries_.end() || found->second.data != memory.data) return memory;
  const auto& [data, range, resident] = found->second;
  if (resident) return range.matches(resident.get()) ? Memory{resident.get()} : memory;
  const MappedBytes borrowed = range.borrow();
  return {borrowed.get(), borrowed};
}

}  // namespace tuneyard::plan
