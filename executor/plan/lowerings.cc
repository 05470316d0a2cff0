#include "executor/plan/lowerings.h"

#include <algorithm>

#include "ir/bounded.h"
#include "ir/graph/passes.h"
#include "ir/graph/sizes.h"
#include "kernels/fusion.h"
#include "kernels/tile/online.h"
#include "support/hash.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard::plan {
namespace {

/// A kernel with bounds has room for the temporaries of its widest sizes, in every call.
constexpr int64_t kMostScratchWithBounds = int64_t{256} << 20;

std::string id_of(const Workload& workload) {
  std::string text = workload.source.text;
  for (const auto& [name, size] : workload.sizes) text += fmt::format(" {}={}", name, size);
  for (const auto& [name, strides] : workload.strides)
    text += fmt::format(" {}:{}", name, join(strides));
  return digest(text);
}

/// `is_swept` leaves out what a sweep keeps in tiles, such as the scores of attention.
int64_t temporaries_of(const Kernel& kernel, bool is_swept) {
  const auto is_operand = [](const Pipeline&, const Stage&, const ExprPtr&) { return false; };
  const Fusion fusion(kernel, is_operand);
  std::set<int> swept;
  if (is_swept) {
    const tile::OnlineLaunches online(fusion, is_operand);
    for (const tile::OnlineLaunch& each : online.all) {
      if (each.has_products) swept.insert(each.stages.begin(), each.stages.end() - 1);
    }
  }
  const Fused fused = fusion.apply(usual_fusion(fusion));
  int64_t bytes = 0;
  for (const Run& run : fused.runs) {
    for (const int stage : run) {
      const int buffer = fused.pipeline.stages[stage].buffer;
      if (buffer >= fused.pipeline.argument_count && !swept.contains(stage))
        bytes += fused.pipeline.buffers[buffer].bytes();
    }
  }
  return bytes;
}

int64_t scratch_bytes_of(const Kernel& kernel) {
  return std::max(temporaries_of(kernel, false),
                  kernel.bounded ? temporaries_of(kernel.bounded->general(), true) : 0);
}

}  // namespace

Lowerings::Lowerings(std::shared_ptr<const graph::Graph> graph)
    : graph_(std::move(graph)),
      bounded_(graph_->sizes.empty() ? nullptr : std::make_shared<graph::BoundedLowering>(*graph_)),
      constant_nodes_(graph::constant_nodes(*graph_)),
      constant_values_(graph::constant_values(*graph_)) {}

Lowerings& Lowerings::at(const Shape& sizes) {
  if (sizes.empty() || sizes == typical_sizes(*graph_)) return *this;
  if (const auto known = resized_.find(sizes); known != resized_.end()) return *known->second;
  if (sizes.size() != graph_->sizes.size() || !complaint_about(*graph_, sizes).empty())
    throw InputError("the plan is for sizes that the graph cannot have");
  const auto resized = std::make_shared<const graph::Graph>(at_sizes(*graph_, sizes));
  check_graph(*resized);
  return *(resized_[sizes] = std::make_shared<Lowerings>(resized));
}

Lowerings& Lowerings::own_layouts() {
  if (!own_layouts_) {
    std::optional<graph::Graph> turned = with_own_layouts(*graph_);
    own_layouts_ =
        turned
            ? std::make_shared<Lowerings>(std::make_shared<const graph::Graph>(std::move(*turned)))
            : nullptr;
  }
  return *own_layouts_ ? **own_layouts_ : *this;
}

bool Lowerings::offers(const std::vector<int>& nodes, graph::Algorithm algorithm) {
  try {
    const auto made = generated(nodes, algorithm);
    return made->algorithm == algorithm &&
           (!vary(*graph_, nodes) || made->scratch_bytes <= kMostScratchWithBounds);
  } catch (const InputError&) {
    return false;
  }
}

bool Lowerings::can_generate(const std::vector<int>& nodes) {
  if (!can_lower(generic(), nodes[0])) return false;
  if (!vary(*graph_, nodes)) return true;
  if (refused_.contains(nodes)) return false;
  try {
    return generated(nodes)->scratch_bytes <= kMostScratchWithBounds;
  } catch (const InputError& error) {
    log(LogLevel::Debug, "from '{}' on: {}", graph_->nodes[nodes[0]].id, error.what());
    refused_.insert(nodes);
    return false;
  }
}

std::shared_ptr<const GeneratedRegion> Lowerings::generated(const std::vector<int>& nodes,
                                                            graph::Algorithm algorithm) {
  if (const auto known = generated_.find({nodes, algorithm}); known != generated_.end())
    return known->second;
  const auto made = std::make_shared<GeneratedRegion>(
      GeneratedRegion{vary(*graph_, nodes) ? bounded_->lower(nodes, algorithm)
                                           : graph::lower(*graph_, nodes, algorithm)});
  made->id = id_of(made->workload);
  if (const auto twin = firsts_.find(made->id); twin != firsts_.end()) {
    made->analysis = twin->second->analysis;
    made->scratch_bytes = twin->second->scratch_bytes;
  } else {
    made->analysis = std::make_shared<Analysis>(analyse(made->workload));
    made->scratch_bytes = scratch_bytes_of(made->analysis->kernel);
    firsts_[made->id] = made;
  }
  return generated_[{nodes, algorithm}] = made;
}

const std::vector<int>& Lowerings::escaping_roots(const std::vector<int>& nodes) {
  const auto [entry, is_new] = escaping_.try_emplace(nodes);
  if (is_new) entry->second = graph::escaping_roots(*graph_, nodes);
  return entry->second;
}

}  // namespace tuneyard::plan
