#include "executor/plan/reference.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "ir/graph/passes.h"
#include "support/text.h"

namespace tuneyard::plan {
namespace {

double scale_of(const graph::Value& root, const std::byte* data, const TolerancePolicy& policy) {
  constexpr int64_t kSamples = 4096;
  const ScalarType type = *root.scalar_type();
  const int64_t count = product(root.shape);
  const int64_t samples = policy.is_on_users_data ? count : std::min(count, kSamples);
  std::vector<double> spread;
  double largest = 0;
  for (int64_t i = 0; i < samples; ++i) {
    const int64_t element = samples == count ? i : i * count / samples;
    const double value = to_double(load_scalar(data + element * root.element_bytes, type), type);
    if (std::isfinite(value)) largest = std::max(largest, std::fabs(value));
    if (!policy.is_on_users_data) spread.push_back(value);
  }
  return policy.is_on_users_data ? largest : typical_size(std::move(spread));
}

/// The float to which it is rounded. Other types are exact, and count as the widest.
ScalarType float_of(const graph::Value& value) {
  if (value.type == "bfloat16") return ScalarType::BFloat16;
  if (value.type == "float16" || value.type == "complex32") return ScalarType::Float16;
  return value.type == "float32" || value.type == "complex64" ? ScalarType::Float32
                                                              : ScalarType::Float64;
}

ScalarType narrower(ScalarType a, ScalarType b) {
  return a == ScalarType::BFloat16 || bytes_of(a) < bytes_of(b) ? a : b;
}

/// About how many terms go into one element of what a node computes.
double terms_of(const graph::Graph& graph, int node) {
  const auto largest_among = [&](const std::vector<int>& values) {
    int64_t count = 1;
    for (const int value : values)
      count = std::max(count, value == graph::kNoValue ? 0 : product(graph.values[value].shape));
    return real(count);
  };
  const double read = largest_among(graph.nodes[node].inputs());
  return std::max(operations_of(graph, node) / 2, read) / largest_among(graph.nodes[node].outputs);
}

bool is_on_gpu(const graph::Value& value) { return value.device != "cpu"; }

/// By node, whether LibTorch runs it on a GPU. Eager, as the reference, runs every region in it.
std::vector<bool> is_in_gpu_library(const Program& program, bool is_against_eager) {
  std::vector<bool> is(program.graph->nodes.size(),
                       is_against_eager && std::ranges::any_of(program.graph->values, is_on_gpu));
  for (const Region& region : program.plan.regions) {
    if (region.engine != Engine::Library || region.place == kHost) continue;
    for (const int node : region.nodes) is[node] = true;
  }
  return is;
}

/// In the host's memory. They are computed there too, unless the graph has an operator that only
/// its GPU can run, such as a fused attention.
std::map<int, Memory> host_reference(const aten::LibTorch& library, const graph::Graph& graph,
                                     const std::vector<Strided>& inputs,
                                     const std::vector<Strided>& weights,
                                     const std::vector<int>& wanted) {
  const auto on_gpu = std::ranges::find_if(graph.values, is_on_gpu);
  try {
    return reference_values(library, graph, inputs, weights, wanted);
  } catch (const Error& error) {
    // On the GPU, a fault of the inputs would ruin the context.
    const bool lacks_kernel = std::string(error.what()).find("Could not run") != std::string::npos;
    if (!lacks_kernel || on_gpu == graph.values.end() || !library.serves(on_gpu->device)) throw;
  }
  auto known = reference_values(library, graph, inputs, weights, wanted, on_gpu->device);
  std::map<int, Memory> copies;
  for (const int root : wanted) {
    const graph::Value& value = graph.values[root];
    copies[root] =
        conform(library, value, {known[root].data, value.strides, on_gpu->device}, "cpu");
  }
  return copies;
}

/// As `reference_values` on the host, one node at a time, so that only its weights are resident.
/// `known` has the inputs and the weights.
std::map<int, Memory> streamed_reference(const aten::LibTorch& library, const graph::Graph& graph,
                                         const MappedWeights& mapped, std::map<int, Memory> known,
                                         const std::vector<int>& wanted) {
  std::vector<int> last_readers(graph.values.size());
  for (int node = 0; node < count_of(graph.nodes); ++node) {
    for (const int value : graph.nodes[node].inputs()) last_readers[graph.root_of(value)] = node;
  }
  for (const int root : wanted) last_readers[root] = -1;
  for (int node = 0; node < count_of(graph.nodes); ++node) {
    std::map<int, Memory> own;
    for (const int value : graph.nodes[node].inputs()) {
      const int root = graph.root_of(value);
      own[root] = mapped.read(root, known.at(root));
    }
    std::vector<int> outputs = graph.nodes[node].outputs;
    std::erase(outputs, graph::kNoValue);
    evaluate(library, graph, {node}, outputs, own, "cpu");
    for (const int root : outputs) known[root] = own[root];
    for (const auto& [root, memory] : own) {
      if (last_readers[root] == node) known.erase(root);
    }
  }
  return known;
}

}  // namespace

std::vector<TolerancePolicy> tolerances_of(const Program& program, const std::string& precision,
                                           const TolerancePolicy& common) {
  // An operator may round what passes between its own steps. TF32 has as many digits as float16,
  // but cuts both operands of each product short.
  constexpr double kRoundingsOfOperator = 4;
  constexpr double kRoundingsOfTf32 = 16;
  const graph::Graph& graph = *program.graph;
  const std::vector<std::string> settings = split(precision, ' ');
  const bool sums_in_float16 = std::ranges::count(settings, "fp16_accumulation=1") > 0;
  const std::vector<bool> in_gpu_library = is_in_gpu_library(program, common.is_on_users_data);
  TolerancePolicy exact = common;
  exact.type = ScalarType::Float64;
  exact.roundings = 0;
  std::vector<TolerancePolicy> all(graph.values.size(), exact);
  for (int node = 0; node < count_of(graph.nodes); ++node) {
    TolerancePolicy chain = exact;
    for (const int input : graph.nodes[node].inputs()) {
      const TolerancePolicy& earlier = all[graph.root_of(input)];
      chain.type = narrower(chain.type, earlier.type);
      chain.roundings = std::max(chain.roundings, earlier.roundings);
      chain.terms = std::max(chain.terms, earlier.terms);
    }
    const bool is_tf32 = graph.nodes[node].allows_tf32 ||
                         (in_gpu_library[node] && may_use_tf32(graph.nodes[node], precision));
    chain.roundings += is_tf32 ? kRoundingsOfTf32 : kRoundingsOfOperator;
    chain.terms += terms_of(graph, node);
    for (const int root : graph.nodes[node].outputs) {
      if (root == graph::kNoValue) continue;
      const ScalarType own = float_of(graph.values[root]);
      all[root] = chain;
      all[root].type =
          narrower(chain.type, is_tf32 && own == ScalarType::Float32 ? ScalarType::Float16 : own);
      if (sums_in_float16 && in_gpu_library[node] && own == ScalarType::Float16 &&
          is_for_cublas(graph.nodes[node]))
        all[root].roundings += terms_of(graph, node);
    }
  }
  // An output may be a view of an input that has been written.
  for (const auto& [to, from] : graph.writes) all[graph.root_of(to)] = all[graph.root_of(from)];
  for (int value = 0; value < count_of(all); ++value) all[value] = all[graph.root_of(value)];
  return all;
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
                                           const std::byte* expected,
                                           const TolerancePolicy& policy) {
  // Only LibTorch computes other types, and what it makes of them shows in later values.
  const std::optional<ScalarType> type = root.scalar_type();
  if (!type) return std::nullopt;
  const Tolerance tolerance = policy.at_scale(scale_of(root, expected, policy));
  int64_t wrong = 0;
  double worst = -1;
  std::string example;
  for (int64_t at = 0; at < root.bytes(); at += root.element_bytes) {
    if (std::memcmp(actual + at, expected + at, root.element_bytes) == 0) continue;
    const double got = to_double(load_scalar(actual + at, *type), *type);
    const double wanted = to_double(load_scalar(expected + at, *type), *type);
    const double error = std::isfinite(got - wanted) ? std::fabs(got - wanted) : HUGE_VAL;
    const bool is_close = std::isfinite(wanted) && error <= tolerance.around(wanted);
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
                             const std::vector<Strided>& weights, const Shape& sizes,
                             const TolerancePolicy& common) {
  const Program program = with_graph_at(executor.program(), sizes);
  const std::vector<TolerancePolicy> policies = tolerances_of(program, library.precision(), common);
  const graph::Graph& graph = *program.graph;
  const std::vector<bool> is_random = random_values(graph);
  std::vector<int> wanted;
  for (const Buffer& buffer : program.buffers) {
    if (buffer.writer >= 0 && !program.steps[buffer.writer].is_transfer())
      wanted.push_back(buffer.value);
  }
  const std::shared_ptr<const MappedWeights> mapped = executor.mapped_weights();
  std::map<int, std::string> faults;  // By region.
  const auto find_faults = [&](const std::vector<int>& roots) {
    const std::map<int, Memory> expected =
        mapped->empty()
            ? host_reference(library, graph, inputs, weights, roots)
            : streamed_reference(library, graph, *mapped,
                                 reference_values(library, graph, inputs, weights, {}), roots);
    const Observer compare = [&](const Step& step, int root, const std::byte* data) {
      if (is_random[root] || !expected.contains(root)) return;
      if (auto fault =
              find_difference(graph.values[root], data, expected.at(root).data, policies[root]))
        faults.emplace(step.region, std::move(*fault));
    };
    executor.run(inputs, {.observer = compare, .sizes = sizes});
  };
  // A budget has no room for all the values at once, so they are kept only to trace a wrong result.
  if (!mapped->empty()) find_faults(graph.results);
  if (mapped->empty() || !faults.empty()) find_faults(wanted);
  if (faults.empty()) return "";
  const auto& [index, fault] = *faults.begin();
  const Region& region = program.plan.regions[index];
  std::vector<std::string> ids(region.nodes.size());
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = graph.nodes[region.nodes[i]].id;
  return fmt::format("region {} ({}; {} on {}): {}", index, join(ids), name_of(region.engine),
                     program.plan.machine[region.place].name, fault);
}

}  // namespace tuneyard::plan
