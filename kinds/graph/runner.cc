#include "kinds/graph/runner.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "executor/plan/reference.h"
#include "harness/gpu_instruments.h"
#include "ir/graph/passes.h"
#include "kernels/cpu/host.h"
#include "kinds/graph/inputs.h"
#include "kinds/graph/weight_file.h"
#include "support/clock.h"
#include "support/log.h"

namespace tuneyard {
namespace {

using graph::Value;

void add_gpus(const std::string& backend, std::vector<LocalDevice>& devices) {
  try {
    for (gpu::Gpu& gpu : gpu::vendor_of(backend).devices()) {
      const auto is_it = [&](const LocalDevice& each) {
        return each.gpu && each.gpu->serial == gpu.serial;
      };
      if (std::ranges::none_of(devices, is_it))
        devices.push_back({{gpu.hardware()}, std::move(gpu)});
    }
  } catch (const Error& error) {
    log(LogLevel::Debug, "{}", error.what());
  }
}

bool is_residual(const graph::Graph& graph, int root) {
  return graph.residual_count > 0 &&
         std::none_of(graph.outputs.begin(), graph.outputs.end() - graph.residual_count,
                      [&](int output) { return graph.root_of(output) == root; }) &&
         std::ranges::none_of(graph.writes,
                              [&](const auto& each) { return graph.root_of(each.from) == root; });
}

/// A ReLU's mask or a pool's index tips where floats are within `rtol` of a tie, and about that
/// share of them is.
bool are_rounded_apart(const Value& value, const void* actual, const void* expected, double rtol) {
  int64_t tipped = 0;
  for (int64_t at = 0; at < value.bytes(); at += value.element_bytes) {
    tipped += std::memcmp(static_cast<const char*>(actual) + at,
                          static_cast<const char*>(expected) + at, value.element_bytes) != 0
                  ? 1
                  : 0;
  }
  return real(tipped) <= std::ceil(rtol * real(product(value.shape)));
}

}  // namespace

PlanRunner::LeasedGpu::LeasedGpu(const gpu::Gpu& gpu, const Path& binary)
    : instruments(gpu, binary), memory(make_gpu_memory(instruments)), sampler(instruments) {}

void PlanRunner::open(const Setup& setup, const Files& files) {
  if (setup.backend != "cpu") {
    auto [leased, instruments] = leased_gpu(setup, files);
    gpu_.emplace(leased, instruments);
    devices_.push_back({{leased.target.hardware()}, std::move(leased)});
  }
  devices_.push_back({{cpu::host_hardware()}});
  library_ = &aten::LibTorch::open();
}

bool PlanRunner::is_on_gpu(int root) const {
  return gpu_ && lowerings_->graph()->values[root].device != "cpu";
}

TrialMemory& PlanRunner::memory_for(int root) const {
  return is_on_gpu(root) ? *gpu_->memory : host_memory();
}

plan::Strided PlanRunner::view_of(int root, bool on_host) const {
  const Shape& strides = lowerings_->graph()->values[root].strides;
  if (in_file_.contains(root)) return {in_file_.at(root).get(), strides};
  const TrialTensor& tensor = *values_.at(root);
  if (on_host || !is_on_gpu(root)) return {const_cast<std::byte*>(tensor.on_host()), strides};
  return {tensor.data(), strides, plan::name_of(devices_[0])};
}

Measurement PlanRunner::prepare(const Setup& setup, const Files& files) {
  results_.clear();
  loaded_.clear();
  values_.clear();
  in_file_.clear();
  if (library_ == nullptr) open(setup, files);
  lowerings_.emplace(std::make_shared<const graph::Graph>(
      without_checks(plan::with_stand_ins(*graph::analyse_graph(setup.workload).graph))));
  const graph::Graph& graph = *lowerings_->graph();
  const plan::PlanConfig config = plan::PlanConfig::from_scalars(setup.workload.scalars);
  precision_ = config.precision;
  has_vram_budget_ = gpu_ && config.vram_bytes > 0;
  Random random(setup.seed);
  in_file_ = make_up_in_file(graph, config.mapped_weights, random);
  const std::vector<double> fan_ins = fan_ins_of_inputs(graph);
  for (const std::vector<int>& roots : {graph.inputs, graph.weights}) {
    for (const int root : roots) {
      if (!in_file_.contains(root))
        (values_[root] = make_up(graph.values[root], memory_for(root), random, fan_ins[root]))
            ->seal();
    }
  }
  bool on_host = !std::ranges::all_of(graph.results, [&](int root) { return is_on_gpu(root); }) ||
                 !library_->serves(plan::name_of(devices_[0]));
  if (!on_host) {
    try {
      library_->set_precision("cudnn_tf32=0 fp16_reduction=0 bf16_reduction=0");
      compute_reference(false);
    } catch (const Error& error) {
      log(LogLevel::Debug, "the reference is computed on the host: {}", error.what());
      on_host = true;
    }
  }
  library_->set_precision(precision_);
  if (on_host) compute_reference(true);
  return {};
}

void PlanRunner::compute_reference(bool on_host) {
  const graph::Graph& graph = *lowerings_->graph();
  const auto views_of = [&](const std::vector<int>& roots) {
    std::vector<plan::Strided> views(roots.size());
    for (size_t i = 0; i < roots.size(); ++i) views[i] = view_of(roots[i], on_host);
    return views;
  };
  const std::string device = on_host ? "cpu" : plan::name_of(devices_[0]);
  const std::shared_ptr<void> entered =
      on_host ? nullptr : library_->enter_stream(device, gpu_->instruments.context().stream());
  const std::map<int, plan::Memory> computed = plan::reference_values(
      *library_, graph, views_of(graph.inputs), views_of(graph.weights), graph.results, device);
  for (const int root : graph.results) {
    const Value& value = graph.values[root];
    std::byte* data = computed.at(root).data;
    TrialTensor& expected = *(values_[root] = allocate(value, memory_for(root)));
    if (on_host) {
      expected.write([&](std::byte* to) { std::copy_n(data, value.bytes(), to); });
    } else {
      expected.copy_from(data);
    }
    expected.seal();
  }
}

void PlanRunner::load(const Executable& executable) {
  const std::string& text = executable.candidate.plan;
  results_.clear();
  if (const auto known = loaded_.find(text); known != loaded_.end()) {
    current_ = &known->second;
    return;
  }
  // The GPU may have room for only one plan.
  if (has_vram_budget_) loaded_.clear();
  const plan::Binaries binaries(executable.files.begin(), executable.files.end());
  plan::Program program = schedule(*lowerings_, plan::read_plan(text));
  const plan::Machine& machine = program.plan.machine;
  std::vector<LocalDevice> offered = devices_;
  if (machine.size() > 2) {
    if (gpu_) offered[0].hardware = gpu_->instruments.gpu().hardware();
    for (size_t i = 1; i < machine.size(); ++i) add_gpus(machine[i].hardware.backend, offered);
  } else if (gpu_) {
    // It is the leased GPU, which the worker has locked, and whose class the worker watches.
    offered[0].hardware = machine.back().hardware;
  }
  const std::vector<LocalDevice> devices = locate(machine, program.used_places(), offered);
  LoadedPlan made{
      std::make_unique<plan::PlanExecutor>(std::move(program), devices, binaries, *library_)};

  const graph::Graph& graph = *lowerings_->graph();
  std::vector<plan::Strided> weights;
  for (const int root : graph.weights) {
    // LibTorch copies a constant to where it is needed.
    if (lowerings_->is_constant_value(root)) {
      weights.push_back(view_of(root, !library_->serves(plan::name_of(devices_[0]))));
    } else {
      weights.push_back(hand_over(root, made));
    }
  }
  made.executor->set_weights(std::move(weights));
  made.inputs.reserve(graph.inputs.size());
  for (const int root : graph.inputs) made.inputs.push_back(hand_over(root, made));
  current_ = &(loaded_[text] = std::move(made));
}

plan::Strided PlanRunner::hand_over(int root, LoadedPlan& loaded) const {
  const Value& value = lowerings_->graph()->values[root];
  plan::DeviceRuntime& runtime = loaded.executor->runtime_of(root);
  if (plan::Strided own = view_of(root, false); own.device == runtime.name()) return own;
  const plan::Memory on_host{view_of(root, true).data};
  return {loaded.memory.emplace_back(runtime.from_host(on_host, value.bytes())).data, value.strides,
          runtime.name()};
}

// A part is timed on the sampler's stream.
plan::Invocation PlanRunner::invocation() const {
  const plan::Program& program = current_->executor->program();
  plan::Invocation how{.sizes = typical_sizes(*lowerings_->graph())};
  if (program.plan.is_part) how.stream = gpu_->instruments.context().stream();
  return how;
}

void PlanRunner::call(const plan::Invocation& how) {
  results_.clear();
  results_ = current_->executor->run(current_->inputs, how);
}

Measurement PlanRunner::run(InputKind /*inputs*/) {
  plan::Invocation how = invocation();
  const double start = monotonic_seconds();
  how.is_checked = how.is_poisoned = true;
  call(how);
  current_->executor->synchronize(how);
  const double seconds = monotonic_seconds() - start;
  if (current_->executor->program().plan.is_replayed) {
    call(invocation());
    current_->executor->synchronize(how);
    if (std::string failure = current_->executor->capture_failure(); !failure.empty())
      return {Failure::Crash, "it cannot be captured in a graph: " + failure};
  }
  return {.samples = {seconds}};
}

Measurement PlanRunner::verify(InputKind /*inputs*/) {
  const plan::PlanExecutor& executor = *current_->executor;
  const graph::Graph& graph = *lowerings_->graph();
  const std::vector<bool> is_random = plan::random_values(graph);
  const std::vector<TolerancePolicy> policies =
      plan::tolerances_of(with_graph_at(executor.program(), typical_sizes(graph)), precision_);
  executor.synchronize(invocation());
  for (size_t i = 0; i < results_.size(); ++i) {
    const int root = graph.results[i];
    const Value& value = graph.values[root];
    if (is_random[root] || value.bytes() == 0) continue;
    TolerancePolicy policy = policies[root];
    // Gradients cancel, and their channels differ in size, as real data does.
    policy.is_on_users_data = graph.is_backward;
    const TrialTensor& expected = *values_.at(root);
    plan::DeviceRuntime& runtime = executor.runtime_of(root);
    // What is well within the tolerance never leaves the GPU. Integers have none.
    if (is_on_gpu(root) && view_of(root, false).device == runtime.name()) {
      const Tolerance tolerance =
          is_float(expected.info().type) ? policy.at_scale(typical_size(expected)) : Tolerance{};
      if (expected.compare(results_[i].data, tolerance, 0.75).empty()) continue;
    }
    const plan::Memory actual = runtime.to_host(results_[i], value.bytes());
    if (is_residual(graph, root) && !is_float(expected.info().type) &&
        are_rounded_apart(value, actual.data, expected.on_host(), policy.at_scale(1).relative))
      continue;
    if (const auto fault = plan::find_difference(value, actual.data, expected.on_host(), policy))
      return {Failure::WrongResult, fmt::format("in result {}, {}", i + 1, *fault)};
  }
  return {};
}

Measurement PlanRunner::sample(const SamplingPlan& sampling, Timing timing) {
  const plan::Invocation how = invocation();
  const plan::Program& program = current_->executor->program();
  if (program.plan.is_part && !current_->waits) {
    constexpr int kLaunchesPerOperator = 4;
    const GpuTimedCall timed{.call = [&] { call(how); },
                             .launches = kLaunchesPerOperator * count_of(program.graph->nodes),
                             .can_be_captured = false};
    if (auto samples = gpu_->sampler.take_samples(timed, sampling, timing))
      return std::move(*samples);
    current_->waits = true;
  }
  const auto whole_call = [&] {
    call(how);
    current_->executor->synchronize(how);
  };
  // Its threads are LibTorch's and its own, which the pool knows nothing of.
  return take_samples({whole_call, {}, 1, true}, pool_, sampling, nullptr);
}

}  // namespace tuneyard
