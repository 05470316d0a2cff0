#include "planner/peak_probe.h"

#include <algorithm>

#include "ir/graph/passes.h"
#include "support/numbers.h"

namespace tuneyard::plan {
namespace {

constexpr int64_t kProbeSide = 192;
constexpr double kProbeOperations = 2.0 * kProbeSide * kProbeSide * kProbeSide;
/// The probe itself is a little short of the peak.
constexpr double kLeastHeadroom = 0.05;
constexpr double kWinogradProducts = 4.0 / 9;

Workload square_product() {
  using graph::Argument;
  using enum graph::Value::Kind;
  const auto matrix = [](graph::Value::Kind kind, const char* name) {
    return graph::Value{kind, name, "float32", 4, {kProbeSide, kProbeSide}, {kProbeSide, 1}};
  };
  const std::vector<Argument> operands{{Argument::Kind::Tensor, "self", 0},
                                       {Argument::Kind::Tensor, "mat2", 1}};
  const graph::Graph graph{
      .name = "peak",
      .values = {matrix(Input, "left"), matrix(Input, "right"), matrix(Computed, "product")},
      .nodes = {{"mm", "aten::mm", operands, {2}}},
      .inputs = {0, 1},
      .results = {2},
      .outputs = {2}};
  return {.source = {"peak", to_text(graph)}, .kind = graph::kKind};
}

double operations_in_products(const PlanSpace& space, const Decision& decision) {
  const graph::Graph& graph = *space.lowerings.graph();
  double operations = 0;
  for (const int index : space.groups[decision.group].nodes) {
    const graph::Node& node = graph.nodes[index];
    const auto is_float32 = [&](int value) { return graph.values[value].type == "float32"; };
    if (graph::is_contraction(node) && std::ranges::all_of(node.inputs(), is_float32))
      operations += graph::operations_of(graph, index);
  }
  return operations;
}

}  // namespace

PeakProbe::PeakProbe(const Place& host)
    : workload(square_product()), plan{"", {host}, {{{0}, Engine::Generated, kHost}}} {}

bool PeakProbe::is_needed_for(const PlanSpace& space) {
  const auto is_large = [&](const Decision& each) {
    return each.place == kHost && operations_in_products(space, each) >= kProbeOperations;
  };
  return space.is_open(kHost) && std::ranges::any_of(space.decisions, is_large);
}

double PeakProbe::peak_at(double seconds) { return kProbeOperations / seconds; }

double headroom_of(const PlanSpace& space, const Decision& decision, const Variant& variant,
                   double peak) {
  if (peak == 0 || decision.place != kHost) return 1;
  double operations = operations_in_products(space, decision);
  const auto regions = space.regions_of(space.groups[decision.group], variant, decision.place);
  if (regions[0].algorithm == graph::Algorithm::Winograd) operations *= kWinogradProducts;
  return std::max(1 - operations / peak / variant.cost.seconds, kLeastHeadroom);
}

}  // namespace tuneyard::plan
