#include "executor/plan/reference.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "support/statistics.h"
#include "support/text.h"

namespace tuneyard::plan {
namespace {

/// Among an even spread of the elements that are finite and not zero.
double typical_size_of(const graph::Value& root, const std::byte* data, ScalarType type) {
  constexpr int64_t kSamples = 4096;
  const int64_t count = product(root.shape);
  const int64_t samples = std::min(count, kSamples);
  std::vector<double> sizes;
  for (int64_t i = 0; i < samples; ++i) {
    const double value =
        to_double(load_scalar(data + i * count / samples * root.element_bytes, type), type);
    if (std::isfinite(value) && value != 0) sizes.push_back(std::fabs(value));
  }
  return sizes.empty() ? 0 : median(std::move(sizes));
}

/// Whether LibTorch may round some float32 operands to TF32 on a GPU. cuDNN does so unless it is
/// told not to, and cuBLAS only if it is told to.
bool may_use_tf32(const Program& program, const std::string& precision) {
  const std::vector<std::string> settings = split(precision, ' ');
  std::vector<std::string_view> operators;
  if (std::ranges::count(settings, "cudnn_tf32=0") == 0) operators = {"conv", "lstm", "gru", "rnn"};
  if (std::ranges::count(settings, "matmul=high") > 0)
    operators.insert(operators.end(), {"mm", "linear", "matmul", "einsum", "attention", "conv"});
  for (const Region& region : program.plan.regions) {
    if (region.engine != Engine::Library || region.place == kHost) continue;
    for (const int node : region.nodes) {
      const std::string& op = program.graph->nodes[node].op;
      const auto is_in_op = [&](std::string_view word) {
        return op.find(word) != std::string::npos;
      };
      if (std::ranges::any_of(operators, is_in_op)) return true;
    }
  }
  return false;
}

}  // namespace

Tolerance rounding_of(const Program& program, const std::string& precision) {
  // TF32 has as many digits as float16.
  constexpr double kElevenBits = 2e-2;
  const double single = may_use_tf32(program, precision) ? kElevenBits : 1e-3;
  double share = 1e-9;
  for (const graph::Value& value : program.graph->values) {
    const auto type = value.scalar_type();
    if (type == ScalarType::Float32) share = std::max(share, single);
    if (type == ScalarType::Float16) share = std::max(share, kElevenBits);
    if (type == ScalarType::BFloat16) share = std::max(share, 1e-1);
  }
  return {0, share, share};
}

std::map<int, Memory> reference_values(const aten::LibTorch& library, const graph::Graph& graph,
                                       const std::vector<Strided>& inputs,
                                       const std::vector<Strided>& weights,
                                       const std::vector<int>& wanted, const std::string& device) {
  std::map<int, Memory> known;
  const auto add = [&](const std::vector<int>& roots, const std::vector<Strided>& tensors) {
    for (size_t i = 0; i < roots.size(); ++i)
      known[roots[i]] = conform(library, graph.values[roots[i]], tensors[i], device);
  };
  add(graph.inputs, inputs);
  add(graph.weights, weights);
  std::vector<int> nodes(graph.nodes.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  evaluate(library, graph, nodes, wanted, known, device);
  return known;
}

std::vector<bool> random_values(const graph::Graph& graph) {
  std::vector<bool> is_random(graph.values.size());
  for (const graph::Node& node : graph.nodes) {
    const auto is_tainted = [&](int value) -> bool { return is_random[graph.root_of(value)]; };
    if (!node.is_random && std::ranges::none_of(node.inputs(), is_tainted)) continue;
    for (const int root : node.outputs) {
      if (root != graph::kNoValue) is_random[root] = true;
    }
  }
  return is_random;
}

std::optional<std::string> find_difference(const graph::Value& root, const std::byte* actual,
                                           const std::byte* expected, const Tolerance& tolerance) {
  // Only LibTorch computes other types, and what it makes of them shows in later values.
  const std::optional<ScalarType> type = root.scalar_type();
  if (!type) return std::nullopt;
  const double absolute =
      tolerance.absolute + tolerance.of_typical * typical_size_of(root, expected, *type);
  int64_t wrong = 0;
  double worst = -1;
  std::string example;
  for (int64_t at = 0; at < root.bytes(); at += root.element_bytes) {
    if (std::memcmp(actual + at, expected + at, root.element_bytes) == 0) continue;
    const double got = to_double(load_scalar(actual + at, *type), *type);
    const double wanted = to_double(load_scalar(expected + at, *type), *type);
    const double error = std::isfinite(got - wanted) ? std::fabs(got - wanted) : HUGE_VAL;
    const bool is_close =
        std::isfinite(wanted) && error <= absolute + tolerance.relative * std::fabs(wanted);
    if (is_float(*type) && (is_close || (std::isnan(got) && std::isnan(wanted)))) continue;
    ++wrong;
    if (error <= worst) continue;
    worst = error;
    example = fmt::format("{} instead of {} (absolute error {:.3g}, relative {:.3g})", got, wanted,
                          error, error / std::fabs(wanted));
  }
  if (wrong == 0) return std::nullopt;
  return fmt::format("{} of {} differ; the worst is {}", counted(wrong, "element"), root.describe(),
                     example);
}

std::string first_difference(PlanExecutor& executor, const aten::LibTorch& library,
                             const std::vector<Strided>& inputs,
                             const std::vector<Strided>& weights, const Tolerance& tolerance) {
  const Program& program = executor.program();
  const graph::Graph& graph = *program.graph;
  const std::vector<bool> is_random = random_values(graph);
  std::vector<int> wanted;
  for (const Buffer& buffer : program.buffers) {
    if (buffer.writer >= 0 && !program.steps[buffer.writer].is_transfer())
      wanted.push_back(buffer.value);
  }
  const std::map<int, Memory> expected = reference_values(library, graph, inputs, weights, wanted);
  std::map<int, std::string> faults;  // By region.
  const Observer compare = [&](const Step& step, int root, const std::byte* data) {
    if (is_random[root]) return;
    if (auto fault = find_difference(graph.values[root], data, expected.at(root).data, tolerance))
      faults.emplace(step.region, std::move(*fault));
  };
  executor.run(inputs, {.observer = compare});
  if (faults.empty()) return "";
  const auto& [index, fault] = *faults.begin();
  const Region& region = program.plan.regions[index];
  std::vector<std::string> ids(region.nodes.size());
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = graph.nodes[region.nodes[i]].id;
  return fmt::format("region {} ({}; {} on {}): {}", index, join(ids), name_of(region.engine),
                     program.plan.machine[region.place].name, fault);
}

}  // namespace tuneyard::plan
