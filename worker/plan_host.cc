#include "worker/plan_host.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "executor/plan/reference.h"
#include "kernels/cpu/host.h"
#include "support/clock.h"
#include "support/log.h"
#include "worker/made_up.h"

namespace tuneyard {
namespace {

using graph::Value;
using Step = SandboxRequest::Step;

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

}  // namespace

CachedBinary build_plan(const std::shared_ptr<const graph::Graph>& graph, const Options& candidate,
                        const BinaryCache& binaries, const std::string& program, double seconds,
                        const std::stop_token& stop) {
  plan::Lowerings lowerings(graph);
  const plan::Program scheduled = schedule(lowerings, plan::from_options(candidate));
  std::map<std::string, std::unique_ptr<Toolchain>> toolchains;
  const auto compile = [&](const HardwareClass& hardware, const std::string& source) {
    std::unique_ptr<Toolchain>& toolchain = toolchains[hardware.id()];
    if (!toolchain) toolchain = find_toolchain(hardware, program);
    return binaries.get(*toolchain, source, seconds, stop).path();
  };
  Json document{{"plan", scheduled.plan.essence()}, {"binaries", Json::object()}};
  for (const auto& [name, path] : build(scheduled, compile, 1))
    document["binaries"][name] = path.string();
  return {{Compiled::Outcome::Done, document.dump()}};
}

void PlanHost::prepare(const SandboxRequest& request) {
  results_.clear();
  candidates_.clear();
  values_.clear();
  if (library_ == nullptr) {
    library_ = &aten::LibTorch::open();
    if (request.backend != "cpu") {
      gpu::Gpu leased = gpu::vendor_of(request.backend).devices().at(request.ordinal);
      devices_.push_back({{leased.hardware()}, std::move(leased)});
    }
    devices_.push_back({{cpu::host_hardware()}});
  }
  library_->set_precision(plan::Directions::from_scalars(request.workload.scalars).precision);
  const graph::Graph& graph = *lowerings_.emplace(analyse(request.workload).graph).graph();
  Random random(request.seed);
  const auto made_up = [&](const std::vector<int>& roots) {
    std::vector<plan::Strided> tensors(roots.size());
    for (size_t i = 0; i < roots.size(); ++i) {
      const Value& value = graph.values[roots[i]];
      const plan::Memory& memory = values_[roots[i]] = library_->allocate(value.bytes(), "cpu");
      make_up(value, memory.data, random);
      tensors[i] = {memory.data, value.strides};
    }
    return tensors;
  };
  const std::vector<plan::Strided> inputs = made_up(graph.inputs);
  values_.merge(
      plan::reference_values(*library_, graph, inputs, made_up(graph.weights), graph.results));
}

void PlanHost::load(const std::string& library) {
  results_.clear();
  if (const auto known = candidates_.find(library); known != candidates_.end()) {
    current_ = &known->second;
    return;
  }
  const Json document = Json::parse(library);
  plan::Binaries binaries;
  for (const auto& [name, path] : document["binaries"].items())
    binaries[name] = path.get<std::string>();
  plan::Program program = schedule(*lowerings_, plan::read_plan(document["plan"]));
  const plan::Machine& machine = program.plan.machine;
  std::vector<LocalDevice> offered = devices_;
  // With one GPU it is the leased one, which the worker has locked.
  for (size_t i = 1; i < machine.size() && machine.size() > 2; ++i)
    add_gpus(machine[i].hardware.backend, offered);
  const std::vector<LocalDevice> devices = locate(machine, program.used_places(), offered);
  Candidate made{
      std::make_unique<plan::PlanExecutor>(std::move(program), devices, binaries, *library_)};

  const graph::Graph& graph = *lowerings_->graph();
  std::vector<plan::Strided> weights;
  for (const int root : graph.weights) {
    const Value& value = graph.values[root];
    // A constant is copied to where it is needed in any case.
    if (lowerings_->is_constant_value(root)) {
      weights.push_back({values_.at(root).data, value.strides});
    } else {
      weights.push_back(hand_over(root, made));
    }
  }
  made.executor->set_weights(std::move(weights));
  made.inputs.reserve(graph.inputs.size());
  for (const int root : graph.inputs) made.inputs.push_back(hand_over(root, made));
  current_ = &(candidates_[library] = std::move(made));
}

plan::Strided PlanHost::hand_over(int root, Candidate& candidate) const {
  const Value& value = lowerings_->graph()->values[root];
  plan::Station& station = candidate.executor->station_of(root);
  return {candidate.memory.emplace_back(station.from_host(values_.at(root), value.bytes())).data,
          value.strides, station.name()};
}

void PlanHost::call() {
  results_.clear();
  results_ = current_->executor->run(current_->inputs);
}

Measurement PlanHost::verify() const {
  const graph::Graph& graph = *lowerings_->graph();
  const std::vector<bool> is_random = plan::random_values(graph);
  const plan::Tolerance tolerance = plan::rounding_of(graph);
  for (size_t i = 0; i < results_.size(); ++i) {
    const int root = graph.results[i];
    if (is_random[root]) continue;
    const Value& value = graph.values[root];
    const std::byte* expected = values_.at(root).data;
    const plan::Memory actual =
        current_->executor->station_of(root).to_host(results_[i], value.bytes());
    if (const auto fault = plan::find_difference(value, actual.data, expected, tolerance))
      return {Failure::WrongResult, fmt::format("in result {}, {}", i + 1, *fault)};
  }
  return {};
}

Measurement PlanHost::serve(const SandboxRequest& request) {
  try {
    const double start = monotonic_seconds();
    switch (request.step) {
      case Step::Prepare: prepare(request); break;
      case Step::Load: load(request.library); break;
      case Step::Run: call(); return {.samples = {monotonic_seconds() - start}};
      case Step::Verify: return verify();
      case Step::Sample:
        // Its threads are LibTorch's and its own, which the pool knows nothing of.
        return {.samples =
                    take_samples({[this] { call(); }, {}, 1, true}, pool_, request.plan, nullptr)};
      default: break;
    }
    return {};
  } catch (const gpu::DriverError& error) {
    return {Failure::DeviceError, error.what()};
  } catch (const Error& error) {
    if (request.step == Step::Prepare) return {Failure::BadWorkload, error.what()};
    return {request.step == Step::Load ? Failure::CompileError : Failure::Crash, error.what()};
  }
}

}  // namespace tuneyard
