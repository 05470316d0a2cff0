// Measures many schedules of each workload, for fitting the cost model and scoring searches.
#include <algorithm>
#include <condition_variable>
#include <set>

#include "kernels/cpu/host.h"
#include "kernels/gpu/cost_model.h"
#include "kernels/gpu/option_space.h"
#include "support/clock.h"
#include "support/descriptor.h"
#include "support/log.h"
#include "support/processors.h"
#include "support/text.h"
#include "tools/conformance/kernel_checker.h"
#include "tools/conformance/record.h"
#include "tools/gpu_report/parts.h"
#include "worker/device_queue.h"

namespace tuneyard::gpu_report {
namespace {

/// One that takes longer holds up those behind it.
constexpr double kCompileLimitSeconds = 10;
/// Beyond this many times the default's predicted time, one schedule would take that of hundreds.
constexpr double kHopeless = 50;

/// The suggestions, the default first. Of the rest, two in three are near one, as most of what a
/// search tries is.
std::vector<Point> points_to_record(const gpu::Lowered& lowered,
                                    const KnobSpace<gpu::Schedule>& options, int count) {
  const Space& space = options.space();
  const auto cycles_at = [&](const Point& point) {
    return total_cycles(launches_of(lowered, options.schedule_at(point)), lowered.target, {});
  };
  const double most = kHopeless * cycles_at(space.default_point());
  std::vector<Point> points;
  std::set<Point> seen;
  Random random(0);
  for (int i = 0; count_of(points) < count && i < 20 * count; ++i) {
    const Point point = i < count_of(space.suggestions)
                            ? space.suggestions[i]
                            : conformance::pick_point(space, i % 3 == 0 ? 1 : 3, random);
    if (seen.insert(point).second && cycles_at(point) <= most) points.push_back(point);
  }
  return points;
}

class Recorder {
 public:
  explicit Recorder(const Settings& settings)
      : settings_(settings),
        compilers_(binaries_.path(), count_of(allowed_processors())),
        runner_(settings.device.for_worker(), compilers_, 1, settings.program,
                {kCompileLimitSeconds}, [this](message::Report report) {
                  const std::lock_guard lock(mutex_);
                  results_[report.lease] = std::move(report.measurements[0]);
                  reported_.notify_one();
                }) {}

  /// The table, in the format of `tuneyard replay`. Counts in `faults` what should never happen.
  std::string table_of(const SweepCase& named, int& faults) {
    const Kernel kernel = analyse(named.workload).kernel;
    const gpu::Lowered lowered(kernel, gpu::Target::of(settings_.device.hardware));
    const auto options = gpu::option_space(lowered);
    const Space& space = options.space();
    const std::vector<Point> points = points_to_record(lowered, options, settings_.schedules);
    const uint64_t first = next_lease_;
    Trial trial{named.workload, named.timing};
    const auto add = [&](const Point& point) {
      trial.candidates = {{space.options_at(point)}};
      trial.search = next_lease_;  // So that none is pruned as the duplicate of another.
      runner_.add({next_lease_++, 0, trial});
    };
    add(points[0]);
    const auto usual = wait_for(first, 1, kPartSeconds)[first];
    if (!usual.seconds()) throw Error("the default schedule has failed: {}", usual.detail);
    trial.best_seconds = *usual.seconds();
    trial.cutoff_seconds = std::max(2.0, 100 * trial.best_seconds);
    std::for_each(points.begin() + 1, points.end(), add);
    const auto results = wait_for(first, points.size(), settings_.tune_seconds);

    std::string text;
    for (const Parameter& parameter : space.parameters) text += parameter.name + ",";
    text += "time_ms,status\n";
    for (const auto& [lease, result] : results) {
      if (is_circumstantial(result.failure)) continue;
      const Point& point = points[lease - first];
      if (!is_verdict(result.failure) && result.failure != Failure::CompileTimeout) {
        ++faults;
        log(LogLevel::Error, "{}: {}: {}\noptions: {}", named.name, name_of(result.failure),
            result.detail, to_string(space.options_at(point)));
      }
      for (size_t i = 0; i < point.size(); ++i)
        text += to_string(space.parameters[i].values[point[i]]) + ",";
      text += result.seconds() ? fmt::format("{:.5g},ok\n", 1e3 * result.seconds().value_or(0))
                               : fmt::format(",{}\n", name_of(result.failure));
    }
    log(LogLevel::Info, "{}: {} of {}", named.name, results.size(),
        counted(std::ssize(points), "schedule"));
    return text;
  }

 private:
  /// The results from lease `first` on. What has none in time is withdrawn.
  std::map<uint64_t, Measurement> wait_for(uint64_t first, size_t count, double seconds) {
    const double deadline = monotonic_seconds() + seconds;
    std::unique_lock lock(mutex_);
    results_.erase(results_.begin(), results_.lower_bound(first));
    while (results_.size() < count && monotonic_seconds() < deadline &&
           !wait_readable(settings_.interrupt, 0))
      reported_.wait_for(lock, std::chrono::milliseconds(100));
    auto results = results_;
    lock.unlock();
    runner_.withdraw_all();
    return results;
  }

  const Settings& settings_;
  TemporaryFolder binaries_;
  CompilePool compilers_;
  uint64_t next_lease_ = 1;
  std::mutex mutex_;
  std::condition_variable reported_;
  std::map<uint64_t, Measurement> results_;
  DeviceQueue runner_;
};

conformance::Record open_record(const Settings& settings, const Path& folder) {
  const LocalDevice& device = settings.device;
  make_folder(folder);
  if (std::filesystem::is_empty(folder)) {
    const Path module = device.gpu->target.is_nvidia() ? "nvidia" : "amdgpu";
    return {device.hardware, device.compiler,
            read_value(system_path("/sys/module" / module / "version"))};
  }
  conformance::Record earlier = conformance::Record::read(folder);
  if (earlier.hardware != device.hardware || earlier.compiler != device.compiler)
    throw InputError("{} has a record of other hardware; name another folder", folder.string());
  return earlier;
}

}  // namespace

bool record(const Settings& settings, const Part& part, const Path& folder,
            const std::string& command) {
  conformance::Record record = open_record(settings, folder);
  if (std::ranges::count(record.commands, command) == 0) record.commands.push_back(command);
  record.write(folder);
  if (part.kind == Part::Kind::Correctness)
    conformance::record_outputs(folder, settings.device, settings.program);
  if (part.kind == Part::Kind::Correctness || part.is_pythons()) return true;
  Recorder recorder(settings);
  int faults = 0;
  for (const SweepCase& named : part.workloads) {
    if (wait_readable(settings.interrupt, 0)) break;
    try {
      replace_file(folder / (named.name + ".csv"), {recorder.table_of(named, faults)});
      record.workloads[named.name] = named.workload;
      record.write(folder);
    } catch (const Error& error) {
      ++faults;
      log(LogLevel::Error, "{}: {}", named.name, error.what());
    }
  }
  return faults == 0;
}

}  // namespace tuneyard::gpu_report
