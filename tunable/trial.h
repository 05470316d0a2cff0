// What a worker is asked to measure, and what it finds.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tunable/hardware.h"
#include "tunable/space.h"
#include "tunable/workload.h"

namespace tuneyard {

// The enumerations here are numbered as in common.capnp.

enum class Timing : uint8_t {
  Warm,  ///< Calls follow each other, so what fits in the caches stays there.
  Cold,  ///< The caches are flushed before each call.
};

constexpr Timing timing_of(bool is_cold) { return is_cold ? Timing::Cold : Timing::Warm; }

enum class Failure : uint8_t {
  None,
  CompileError,
  CompileTimeout,
  Crash,
  Timeout,
  OutOfMemory,
  WrongResult,
  TooSlow,      ///< Cut off, being far behind the best.
  Disturbed,    ///< The device could not be had, or its settings changed.
  BadWorkload,  ///< No candidate could succeed.
  WorkerLost,
  DeviceError,  ///< A GPU's driver reported a fault.
  Spills,       ///< Pruned before timing.
  Duplicate,    ///< Pruned, since the search has timed the same binary.
  Other,        ///< Of a kind that only a later release knows.
  Unfit,        ///< Its worker lacks software that the workload needs. It is never stored.
};

/// As in "wrong_result".
std::string_view name_of(Failure failure);
std::string_view name_of(Timing timing);
std::optional<Failure> failure_named(std::string_view name);
std::optional<Timing> timing_named(std::string_view name);

/// Whether the same candidate deserves another try, since the failure was not its fault.
constexpr bool is_circumstantial(Failure failure) {
  return failure >= Failure::Disturbed && failure <= Failure::WorkerLost;
}

/// Whether a candidate that ended so was merely no good, rather than at fault.
constexpr bool is_verdict(Failure failure) {
  return failure == Failure::None || failure == Failure::TooSlow || failure == Failure::Spills ||
         failure == Failure::Duplicate;
}

/// One way to run a workload.
struct Candidate {
  Options options;
  std::string plan;  ///< Instead, if its kind is planned. Only that kind reads it.

  bool empty() const { return options.empty() && plan.empty(); }
  auto operator<=>(const Candidate&) const = default;
};

struct Trial {
  Workload workload;
  Timing timing = Timing::Warm;
  uint64_t seed = 0;  ///< For the inputs.
  /// The finalists of a confirmation. Otherwise one to screen, and perhaps a yardstick: options
  /// known to be right, which are timed beside it to show how fast the machine is just then.
  std::vector<Candidate> candidates;
  double best_seconds = 0;       ///< The time to beat; 0 if there is none.
  double cutoff_seconds = 0;     ///< How long one call may take; 0 leaves it to the worker.
  double confirm_seconds = 0;    ///< Above 0, the candidates are timed in turns for this long.
  double yardstick_seconds = 0;  ///< The yardstick's time on the scale of `best_seconds`.
  bool probes_roofline = false;  ///< It asks for the yardstick's `Measurement::roofline_share`.
  /// Where its builder can: a candidate is screened so, and a finalist gets `rotating_seconds` too.
  bool rotates_outputs = false;
  uint64_t search = 0;  ///< The same for the trials of one search, and greater for a later one.
  std::string owner;    ///< Whose code may share a sandbox with it.
  /// If set, the candidates are only compiled, for a device of that class that is elsewhere.
  std::optional<HardwareClass> target;
  /// By candidate, where another worker has compiled it: its `Measurement::binary`.
  std::vector<std::string> binaries;
};

/// Larger ones are compiled again by the worker that measures them.
inline constexpr size_t kMostBinaryBytes = size_t{1} << 20;

struct Measurement {
  Failure failure = Failure::None;
  std::string detail;
  /// Seconds for one call. For `TooSlow`, the one sample is the time at which it was cut off.
  std::vector<double> samples;
  /// The samples are estimates, since something else was using the device or it was throttled.
  bool is_rough = false;
  /// `Builder::headers` on its worker. A trial with no candidates asks only that.
  std::string headers;
  /// The result of a trial that has a `target`, or what was timed if that took `Kind::tool`. Only
  /// its kind reads it.
  std::string binary;
  /// The least time that the device's peak rates allow, as a share of this one; 0 if unknown.
  double roofline_share = 0;
  /// A finalist's time with `SamplingPlan::rotates_outputs`; 0 if it was not taken.
  double rotating_seconds = 0;

  /// Nothing for a failure, or if no sample can be a time.
  std::optional<double> seconds() const;
  /// What a search ranks by: `rotating_seconds` if it has them, else `seconds`; 0 for a failure.
  double ranked_seconds() const;
  /// The samples that can be times: finite and above zero.
  std::vector<double> times() const;
  /// The standard error of a confirmation's `seconds`, as a share of them. It must have some.
  double error_of_median() const;
};

/// Times are in seconds, and 0 where they were not measured.
struct Winner {
  Options options;
  double seconds = 0;
  /// It was timed in turns with its rivals. A search that was cut short leaves one that was not.
  bool confirmed = false;
  double default_seconds = 0;
  double naive_seconds = 0;
  bool naive_cut_off = false;  ///< The naive schedule takes longer than `naive_seconds`.
  double spread = 0;           ///< The `relative_spread` of the samples behind `seconds`.
  std::string plan;            ///< As `Candidate::plan`.
  /// Instead of `confirmed`: its search ran to the end, but its time is rough or disputed.
  bool provisional = false;

  Candidate candidate() const { return {options, plan}; }
  /// Whether its search ran to the end, so that compile calls have no need of another.
  bool is_complete() const { return confirmed || provisional; }
};

}  // namespace tuneyard
