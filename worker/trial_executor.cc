#include "worker/trial_executor.h"

#include <algorithm>

#include "support/clock.h"
#include "support/log.h"
#include "support/text.h"
#include "worker/device_lock.h"
#include "worker/measurer.h"

namespace tuneyard {
namespace {

constexpr size_t kRememberedWorkloads = 8;
constexpr size_t kRememberedSearches = 4;

/// The reading lags by up to a second.
bool falls_idle(const WorkerDevice::Gpu& gpu, int64_t percent, const std::stop_token& stop) {
  const double deadline = monotonic_seconds() + 2;
  while (gpu.busy_percent() > percent && !stop.stop_requested()) {
    if (monotonic_seconds() > deadline) return false;
    sleep_seconds(0.05);
  }
  return true;
}

int64_t idle_percent() {
  const std::string text = environment("TUNEYARD_GPU_IDLE_PERCENT").value_or("15");
  if (const auto percent = parse_integer(text); percent >= 0 && percent <= 100) return *percent;
  throw InputError("TUNEYARD_GPU_IDLE_PERCENT must be from 0 to 100, not '{}'", text);
}

}  // namespace

TrialExecutor::TrialExecutor(WorkerDevice device, std::string program, Path binaries,
                             WorkerLimits limits)
    : context_{std::move(device), std::move(program), std::move(binaries), limits.compile_seconds},
      limits_(std::move(limits)),
      idle_percent_(idle_percent()) {}

TrialExecutor::Recent* TrialExecutor::find_recent(const Trial& trial) {
  const auto known = std::ranges::find_if(recent_, [&](const Recent& each) {
    return each.target == trial.target && each.workload == trial.workload;
  });
  return known != recent_.end() ? &*known : nullptr;
}

TrialExecutor::Recent& TrialExecutor::recent(const Trial& trial) {
  if (Recent* known = find_recent(trial)) return *known;
  const Workload& workload = trial.workload;
  if (kind_of(workload).is_users_code && !context_.device.takes_users_code())
    throw InputError(
        "the worker cannot confine others' code, so it takes no templates, Python or models");
  BuildContext context = context_;
  context.confinement = limits_.confining.of(workload);
  if (trial.target) context.device = {{*trial.target}};
  Recent made{workload, trial.target, make_tunable(workload)->builder(context)};
  if (recent_.size() == kRememberedWorkloads) recent_.pop_front();
  return recent_.emplace_back(std::move(made));
}

// A header may change between any two trials, and a trusted configuration's outputs with it.
std::string TrialExecutor::refresh(const Trial& trial) {
  const bool is_new = find_recent(trial) == nullptr;
  Builder& builder = *recent(trial).builder;
  if (is_new || builder.refresh()) sandbox_.forget(trial.workload);
  return builder.headers();
}

std::vector<TrialExecutor::Build> TrialExecutor::builds_for(const Trial& trial,
                                                            const std::stop_token& stop) {
  std::vector<Build> builds;
  builds.reserve(trial.candidates.size());
  for (const Candidate& candidate : trial.candidates) {
    std::string binary = builds.size() < trial.binaries.size() ? trial.binaries[builds.size()] : "";
    builds.emplace_back([builder = recent(trial).builder, candidate, binary = std::move(binary),
                         stop]() -> BuildResult {
      if (stop.stop_requested()) return {{Failure::CompileTimeout}};
      try {
        if (!binary.empty()) builder->adopt(candidate, binary);
        return builder->build(candidate, stop);
      } catch (const std::exception& error) {
        return {{Failure::CompileError, error.what()}};
      }
    });
  }
  return builds;
}

std::optional<Measurement> TrialExecutor::reason_to_prune(const Trial& trial,
                                                          const std::vector<BuildResult>& built) {
  const BuildResult& candidate = built[0];
  // Some kernels spill however they are scheduled, so the yardstick's amount is allowed.
  if (trial.best_seconds > 0 &&
      candidate.spilled_bytes > (built.size() > 1 ? built[1].spilled_bytes : 0)) {
    return Measurement{Failure::Spills, fmt::format("each thread spills {} bytes of registers",
                                                    candidate.spilled_bytes)};
  }
  const auto& timed = recent(trial).timed[trial.search];
  const auto twin = timed.find(candidate.fingerprint);
  if (twin == timed.end() || twin->second == trial.candidates[0].options) return std::nullopt;
  return Measurement{Failure::Duplicate,
                     "it compiles to the same binary as " + to_string(twin->second)};
}

// A list of processes would not do: an idle one is harmless, and a container hides the others.
bool TrialExecutor::is_used_by_others(const std::stop_token& stop) {
  const WorkerDevice::Gpu& gpu = *context_.device.gpu;
  if (falls_idle(gpu, idle_percent_, stop)) return false;
  // Some Radeons count as fully busy for as long as any process has a queue on them.
  sandbox_.close();
  return !falls_idle(gpu, idle_percent_, stop);
}

std::vector<Measurement> TrialExecutor::measure_alone(const Trial& trial,
                                                      const std::vector<Executable>& executables,
                                                      const std::stop_token& stop) {
  const WorkerDevice& device = context_.device;
  Measurer measurer(sandbox_, trial, *recent(trial).builder, limits_.call_seconds, stop);
  const bool confirms = trial.confirm_seconds > 0;
  const auto take_turn = [&] {
    // Beside a GPU's sandbox, which interprets and polls, nothing may be timed on the CPU.
    // A plan may use the CPU and any GPU of the box.
    const bool shares = device.gpu && !kind_of(trial.workload).is_planned;
    const DeviceLock turn(shares ? FileLock::Mode::Shared : FileLock::Mode::Exclusive, stop);
    if (stop.stop_requested()) return std::vector<Measurement>(executables.size());
    return confirms ? measurer.confirm(executables) : measurer.screen(executables);
  };
  if (!device.gpu) return take_turn();

  const WorkerDevice::Gpu& gpu = *device.gpu;
  const DeviceLock turn(gpu.serial, stop);
  const bool was_used = confirms && is_used_by_others(stop);
  std::vector<Measurement> results = take_turn();
  // With no process on it, any GPU's clock is low.
  if (sandbox_.process_id() != 0) gpu.recheck_clock_lock();
  if (gpu.hardware() != device.hardware)
    return {executables.size(),
            Measurement{Failure::Disturbed, "the device's hardware class changed"}};
  if (was_used || (confirms && is_used_by_others(stop))) {
    for (Measurement& each : results) each.is_rough = each.seconds().has_value();
  }
  return results;
}

Measurement TrialExecutor::prepare_ahead(const Trial& trial, const std::stop_token& stop) {
  const std::optional<WorkerDevice::Gpu>& gpu = context_.device.gpu;
  if (!gpu || trial.target || trial.confirm_seconds > 0 || kind_of(trial.workload).is_planned)
    return {};
  try {
    const DeviceLock turn(gpu->serial, stop);
    const DeviceLock host(FileLock::Mode::Shared, stop);
    if (stop.stop_requested()) return {};
    return sandbox_.prepare(trial, *recent(trial).builder, stop);
  } catch (const std::exception& error) {
    log(LogLevel::Error, "{}", error.what());
    return {Failure::WorkerLost, error.what()};
  }
}

std::vector<Measurement> TrialExecutor::measure(const Trial& trial,
                                                const std::vector<BuildResult>& built,
                                                const Measurement& prepared,
                                                const std::stop_token& stop) {
  std::vector<Measurement> results(built.size());
  std::vector<Executable> executables;
  for (size_t i = 0; i < built.size(); ++i) {
    results[i] = built[i].outcome;
    if (trial.target && built[i].binary.size() <= kMostBinaryBytes)
      results[i].binary = built[i].binary;
    if (results[i].failure == Failure::None && !trial.target)
      executables.push_back({trial.candidates[i], built[i].files});
  }
  const bool screens = trial.confirm_seconds == 0;
  if (executables.empty() || (screens && results[0].failure != Failure::None)) return results;
  if (prepared.failure != Failure::None) {
    results[0] = prepared;
    return results;
  }
  if (auto pruned = screens ? reason_to_prune(trial, built) : std::nullopt) {
    results[0] = std::move(*pruned);
    return results;
  }

  std::vector<Measurement> measured;
  try {
    measured = measure_alone(trial, executables, stop);
    if (!screens) sandbox_.release(stop);
  } catch (const std::exception& error) {
    log(LogLevel::Error, "{}", error.what());
    measured.assign(executables.size(), {Failure::WorkerLost, error.what()});
  }
  for (auto next = measured.begin(); Measurement & result : results) {
    if (result.failure == Failure::None) result = std::move(*next++);
  }
  const Kind& kind = kind_of(trial.workload);
  for (size_t i = 0; i < built.size(); ++i) {
    const std::string& binary = built[i].binary;
    const bool was_given = i < trial.binaries.size() && !trial.binaries[i].empty();
    if (!kind.tool.empty() && !was_given && results[i].seconds() &&
        binary.size() <= kMostBinaryBytes)
      results[i].binary = binary;
  }
  if (screens && results[0].seconds() && !built[0].fingerprint.empty()) {
    auto& timed = recent(trial).timed;
    timed[trial.search].emplace(built[0].fingerprint, trial.candidates[0].options);
    if (timed.size() > kRememberedSearches) timed.erase(timed.begin());
  }
  return results;
}

}  // namespace tuneyard
