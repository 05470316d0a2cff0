#include "worker/examiner.h"

#include <algorithm>

#include "ir/template/template.h"
#include "kernels/gpu/clock_lock.h"
#include "support/clock.h"
#include "support/log.h"
#include "support/text.h"
#include "worker/device_lock.h"
#include "worker/plan_host.h"
#include "worker/referee.h"

namespace tuneyard {
namespace {

constexpr size_t kRememberedWorkloads = 8;
constexpr size_t kRememberedSearches = 4;

Measurement compile_outcome(const Compiled& compiled) {
  if (compiled.outcome == Compiled::Outcome::Done) return {};
  return {
      compiled.outcome == Compiled::Outcome::Late ? Failure::CompileTimeout : Failure::CompileError,
      compiled.bytes};
}

/// A template's binaries can differ in no more than the names of what they call.
const std::string& mark_of(const CachedBinary& binary, const Trial& trial) {
  return trial.workload.is_template() ? binary.digest : binary.fingerprint;
}

/// The reading lags by up to a second.
bool falls_idle(const gpu::Monitor& monitor, int64_t percent, const std::stop_token& stop) {
  const double deadline = monotonic_seconds() + 2;
  while (monitor.busy_percent() > percent && !stop.stop_requested()) {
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

Examiner::Examiner(LocalDevice device, const BinaryCache& binaries, const std::string& program,
                   WorkerLimits limits)
    : device_(std::move(device)),
      binaries_(binaries),
      toolchain_(find_toolchain(device_.hardware, program)),
      program_(program),
      limits_(std::move(limits)),
      idle_percent_(idle_percent()),
      sandbox_(program, device_, *toolchain_, binaries, &limits_.confining) {}

Examiner::Memo& Examiner::memo_for(const Workload& workload) {
  const auto known = std::ranges::find(memos_, workload, &Memo::workload);
  if (known != memos_.end()) return *known;
  const Analysis analysis = analyse(workload);
  Memo memo{workload, make_mapper(analysis, device_.hardware), toolchain_, limits_.call_seconds};
  if (const auto& bound = analysis.user_template) {
    memo.user_template = bound;
    memo.call_seconds = std::min(memo.call_seconds, bound->call_seconds);
  }
  if (memos_.size() == kRememberedWorkloads) memos_.pop_front();
  return memos_.emplace_back(std::move(memo));
}

std::vector<Examiner::Job> Examiner::compile_jobs(const Trial& trial, const std::stop_token& stop) {
  if (trial.workload.is_users_code() && !device_.takes_users_code())
    throw InputError("the worker cannot confine others' code, so it takes no templates or models");
  Memo& memo = memo_for(trial.workload);
  // A header may change between any two trials, and a trusted configuration's outputs with it.
  if (memo.user_template) {
    std::shared_ptr now =
        toolchain_->for_template(*memo.user_template, limits_.confining.of(trial.workload));
    if (now->recipe() != memo.toolchain->recipe()) sandbox_.forget(trial.workload);
    memo.toolchain = std::move(now);
  }
  const auto graph = trial.workload.is_graph() ? analyse(trial.workload).graph : nullptr;
  std::vector<Job> jobs;
  jobs.reserve(trial.candidates.size());
  for (const Options& options : trial.candidates) {
    jobs.emplace_back([this, graph, mapper = memo.mapper, toolchain = memo.toolchain, options,
                       stop]() -> CachedBinary {
      if (stop.stop_requested()) return {{Compiled::Outcome::Late}};
      try {
        if (graph)
          return build_plan(graph, options, binaries_, program_, limits_.compile_seconds, stop);
        return binaries_.get(*toolchain, mapper->generate(mapper->space().point_of(options)),
                             limits_.compile_seconds, stop);
      } catch (const std::exception& error) {
        return {{Compiled::Outcome::Refused, error.what()}};
      }
    });
  }
  return jobs;
}

std::optional<Measurement> Examiner::reason_to_prune(const Trial& trial,
                                                     const std::vector<CachedBinary>& binaries) {
  const CachedBinary& candidate = binaries[0];
  // Some kernels spill however they are scheduled, so the yardstick's amount is allowed. A user's
  // own may be fastest when it does.
  if (trial.best_seconds > 0 && !trial.workload.is_template() &&
      candidate.spilled_bytes > (binaries.size() > 1 ? binaries[1].spilled_bytes : 0)) {
    return Measurement{Failure::Spills, fmt::format("each thread spills {} bytes of registers",
                                                    candidate.spilled_bytes)};
  }
  const auto& timed = memo_for(trial.workload).timed[trial.search];
  const auto twin = timed.find(mark_of(candidate, trial));
  if (twin == timed.end() || twin->second == trial.candidates[0]) return std::nullopt;
  return Measurement{Failure::Duplicate,
                     "it compiles to the same binary as " + to_string(twin->second)};
}

// A list of processes would not do: an idle one is harmless, and a container hides the others.
bool Examiner::is_used_by_others(const std::stop_token& stop) {
  const gpu::Monitor& monitor = *device_.gpu->monitor;
  if (falls_idle(monitor, idle_percent_, stop)) return false;
  // Some Radeons count as fully busy for as long as any process has a queue on them.
  sandbox_.close();
  return !falls_idle(monitor, idle_percent_, stop);
}

std::vector<Measurement> Examiner::referee(const Trial& trial,
                                           const std::vector<std::string>& files,
                                           const std::stop_token& stop) {
  Referee referee(sandbox_, trial, memo_for(trial.workload).call_seconds, stop);
  const bool confirms = trial.confirm_seconds > 0;
  const auto judge = [&] {
    // Beside a GPU's sandbox, which interprets and polls, nothing may be timed on the CPU.
    // A plan may use the CPU and any GPU of the box.
    const bool shares = device_.gpu && !trial.workload.is_graph();
    const DeviceLock turn(shares ? FileLock::Mode::Shared : FileLock::Mode::Exclusive, stop);
    if (stop.stop_requested()) return std::vector<Measurement>(files.size());
    return confirms ? referee.confirm(files) : referee.screen(files);
  };
  if (!device_.gpu) return judge();

  const gpu::Gpu& gpu = *device_.gpu;
  const DeviceLock turn(gpu, stop);
  const bool was_used = confirms && is_used_by_others(stop);
  std::vector<Measurement> results = judge();
  // With no process on it, any GPU's clock is low.
  if (sandbox_.process_id() != 0) recheck_clock_lock(gpu);
  if (gpu.hardware() != device_.hardware)
    return {files.size(), Measurement{Failure::Disturbed, "the device's hardware class changed"}};
  if (was_used || (confirms && is_used_by_others(stop))) {
    for (Measurement& each : results) each.is_rough = each.seconds().has_value();
  }
  return results;
}

std::vector<Measurement> Examiner::measure(const Trial& trial,
                                           const std::vector<CachedBinary>& binaries,
                                           const std::stop_token& stop) {
  std::vector<Measurement> results(binaries.size());
  std::ranges::transform(binaries, results.begin(), compile_outcome);
  std::vector<std::string> files;
  for (const CachedBinary& binary : binaries) {
    if (binary.outcome == Compiled::Outcome::Done) files.push_back(binary.bytes);
  }
  const bool screens = trial.confirm_seconds == 0;
  if (files.empty() || (screens && results[0].failure != Failure::None)) return results;
  if (auto pruned = screens ? reason_to_prune(trial, binaries) : std::nullopt) {
    results[0] = std::move(*pruned);
    return results;
  }

  std::vector<Measurement> measured;
  try {
    measured = referee(trial, files, stop);
  } catch (const std::exception& error) {
    log(LogLevel::Error, "{}", error.what());
    measured.assign(files.size(), {Failure::WorkerLost, error.what()});
  }
  for (auto next = measured.begin(); Measurement & result : results) {
    if (result.failure == Failure::None) result = std::move(*next++);
  }
  if (auto& timed = memo_for(trial.workload).timed; screens && results[0].seconds()) {
    timed[trial.search].emplace(mark_of(binaries[0], trial), trial.candidates[0]);
    if (timed.size() > kRememberedSearches) timed.erase(timed.begin());
  }
  return results;
}

}  // namespace tuneyard
