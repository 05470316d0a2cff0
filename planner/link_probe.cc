#include "planner/link_probe.h"

#include <algorithm>

#include "ir/graph/passes.h"
#include "planner/plan_space.h"
#include "support/numbers.h"

namespace tuneyard::plan {
namespace {

constexpr std::array<int64_t, 2> kElements{16, 1 << 21};

Workload probe_of(int64_t elements) {
  using graph::Value;
  const graph::Argument element{graph::Argument::Kind::Tensor, "self", 1};
  const graph::Graph graph{.name = "transfer",
                           .values = {{Value::Kind::Input, "all", "float32", 4, {elements}, {1}},
                                      {Value::Kind::View, "first", "float32", 4, {1}, {1}, 0},
                                      {Value::Kind::Computed, "negated", "float32", 4, {1}, {1}}},
                           .nodes = {{"neg", "aten::neg", {element}, {2}}},
                           .inputs = {0},
                           .results = {2},
                           .outputs = {2}};
  return {.source = {"transfer", to_text(graph)}, .kind = graph::kKind};
}

}  // namespace

LinkProbe::LinkProbe(const Place& gpu)
    : workloads{probe_of(kElements[0]), probe_of(kElements[1])},
      plan{"", machine_around(gpu), {{{0}, Engine::Generated, 1}}} {}

TransferCost LinkProbe::link() const {
  if (std::ranges::min(seconds) == 0) return {};
  // The small one is three steps that take little but their latency. Noise can hide the difference.
  const double more = std::max(seconds[1] - seconds[0], seconds[1] / 10);
  return {seconds[0] / 3, real(sizeof(float) * (kElements[1] - kElements[0])) / more, true};
}

}  // namespace tuneyard::plan
