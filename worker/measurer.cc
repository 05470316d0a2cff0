#include "worker/measurer.h"

#include <algorithm>
#include <numeric>

#include "support/clock.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard {
namespace {

using Step = SandboxRequest::Step;

/// From here on, the call that was checked is timing enough for a candidate that is far behind.
constexpr double kSlowSeconds = 0.02;
constexpr double kFarBehind = 4;
constexpr double kBehind = 1.3;
constexpr SamplingPlan kFirstLook{3, 0.25};
constexpr int kFurtherLooks = 2;
constexpr SamplingPlan kTurn{3, 0.02};
constexpr size_t kFewestConfirmed = 7;
constexpr int kFewestRounds = 3;
/// A GPU's speed does not drift as a shared CPU's does. So after these rounds, times that are this
/// sure settle every gap that counts.
constexpr int kRoundsToSettle = 7;
constexpr double kSettledError = 0.0025;
/// How long a confirmation waits for a busy device beyond its own time, at most and as a multiple.
constexpr double kPatienceSeconds = 2;
constexpr double kPatienceFactor = 10;

bool failed(const Measurement& measurement) { return measurement.failure != Failure::None; }

/// Rough samples stand only until there is a sound one.
void extend(Measurement& total, Measurement more) {
  const bool replaces =
      !more.samples.empty() && (total.samples.empty() || (total.is_rough && !more.is_rough));
  if (failed(more) || replaces) {
    total = std::move(more);
  } else if (total.is_rough == more.is_rough) {
    total.samples.insert(total.samples.end(), more.samples.begin(), more.samples.end());
  }
}

bool is_settled(const Measurement& each) {
  return failed(each) || (each.seconds() && each.error_of_median() <= kSettledError);
}

Measurement disturbed() { return {Failure::Disturbed, "no sample could be taken"}; }

}  // namespace

double Measurer::limit() const {
  if (trial_.cutoff_seconds == 0) return call_seconds_;
  return is_handwritten_ ? std::min(trial_.cutoff_seconds, call_seconds_)
                         : std::max(trial_.cutoff_seconds, sandbox_.patience());
}

Measurement Measurer::load(const Executable& executable) {
  Measurement prepared = sandbox_.prepare(trial_, builder_, stop_);
  if (failed(prepared)) return prepared;
  // Such a sandbox may compile as it loads.
  const double compiling = kind_of(trial_.workload).is_slow_to_start
                               ? std::min(builder_.call_seconds(), builder_.context().seconds)
                               : 0;
  return sandbox_.call({.step = Step::Load, .executable = executable},
                       std::max(call_seconds_, compiling), stop_);
}

Measurement Measurer::verified(Measurement timed, InputKind inputs) {
  if (!failed(timed))
    extend(timed,
           sandbox_.call({.step = Step::Verify, .inputs = inputs}, kHousekeepingSeconds, stop_));
  return timed;
}

Measurement Measurer::check(InputKind inputs) {
  Measurement result =
      sandbox_.call({.step = Step::Poison, .inputs = inputs}, kHousekeepingSeconds, stop_);
  if (failed(result)) return result;
  const double allowed = limit();
  result = sandbox_.call({.step = Step::Run, .inputs = inputs}, allowed, stop_);
  // Generated code always ends, but a user's own may not.
  if (result.failure == Failure::Timeout && trial_.cutoff_seconds > 0 && !is_handwritten_) {
    return {Failure::TooSlow,
            fmt::format("it was cut off after {}", format_seconds(allowed)),
            {allowed}};
  }
  return verified(std::move(result), inputs);
}

Measurement Measurer::sample(const SamplingPlan& plan) {
  // A plan that runs late still makes a few calls, and flushes before them.
  return sandbox_.call({.step = Step::Sample, .plan = plan, .timing = trial_.timing},
                       plan.seconds + 5 * limit() + 2, stop_);
}

SamplingPlan Measurer::rotating(SamplingPlan plan) const {
  plan.rotates_outputs = rotates_;
  return plan;
}

bool Measurer::is_behind(std::optional<double> seconds, double factor) const {
  return trial_.best_seconds > 0 && seconds > factor * trial_.best_seconds;
}

void Measurer::take_turn(const Executable& executable, const SamplingPlan& plan,
                         Measurement& total) {
  if (!failed(total)) extend(total, load(executable));
  if (!failed(total)) extend(total, sample(plan));
}

// The two are timed one after the other, so that the machine's speed is the same for both.
double Measurer::roofline_share(const Executable& executable) {
  Measurement timed;
  take_turn(executable, rotating(kTurn), timed);
  const std::optional<double> seconds = timed.seconds();
  if (!seconds || timed.is_rough) return 0;
  const Measurement least =
      sandbox_.call({.step = Step::Roofline, .plan = kTurn, .timing = trial_.timing},
                    kHousekeepingSeconds, stop_);
  if (least.failure == Failure::Crash)
    log(LogLevel::Warning, "probing the roofline has failed: {}", least.detail);
  return least.seconds().value_or(0) / *seconds;
}

// Timed calls find the right outputs in place, so they would hide code that has stopped writing.
// Only a user's own can, since generated code keeps no state.
Measurement Measurer::rechecked(Measurement timed) {
  if (failed(timed) || !is_handwritten_) return timed;
  Measurement again = check(InputKind::Real);
  return failed(again) ? again : timed;
}

Measurement Measurer::first_look(const Executable& executable) {
  Measurement result = load(executable);
  if (!failed(result)) result = check(InputKind::Whole);
  if (failed(result) ||
      (result.seconds() > kSlowSeconds && is_behind(result.seconds(), kFarBehind)))
    return result;
  result = check(InputKind::Real);
  if (failed(result)) return result;
  // Checked once more, since some faults show only when a call follows another.
  result = rechecked(verified(sample(rotating(kFirstLook)), InputKind::Real));
  return failed(result) || result.seconds() ? result : disturbed();
}

std::vector<Measurement> Measurer::screen(const std::vector<Executable>& executables) {
  std::vector<Measurement> results(executables.size());
  Measurement& candidate = results[0] = first_look(executables[0]);
  for (int look = 0;
       look < kFurtherLooks && candidate.seconds() && !is_behind(candidate.seconds(), kFarBehind);
       ++look) {
    double seconds = candidate.seconds().value_or(0);
    if (executables.size() > 1) {
      take_turn(executables[1], rotating(kTurn), results[1]);
      seconds *= trial_.yardstick_seconds / results[1].seconds().value_or(trial_.yardstick_seconds);
    }
    if (seconds > kSlowSeconds || is_behind(seconds, kBehind)) break;
    take_turn(executables[0], rotating(kTurn), candidate);
  }
  if (trial_.probes_roofline && builder_.has_roofline() && results.size() > 1 &&
      results[1].seconds())
    results[1].roofline_share = roofline_share(executables[1]);
  return results;
}

std::vector<Measurement> Measurer::confirm(const std::vector<Executable>& executables) {
  std::vector<Measurement> results;
  for (const Executable& executable : executables) {
    Measurement& result = results.emplace_back(load(executable));
    for (const InputKind inputs : {InputKind::Whole, InputKind::Real}) {
      if (!failed(result)) result = check(inputs);
    }
    result.samples.clear();
  }
  const auto lacks_samples = [](const Measurement& each) {
    return !failed(each) && (each.is_rough || each.samples.size() < kFewestConfirmed);
  };
  const double patience = std::min(kPatienceSeconds, kPatienceFactor * trial_.confirm_seconds);
  const double end = monotonic_seconds() + trial_.confirm_seconds;
  const bool is_on_gpu = builder_.context().device.gpu.has_value();
  // In a fixed order, each would always inherit the caches and the heat of the same rival.
  Random random(trial_.seed);
  std::vector<size_t> order(executables.size());
  std::vector<Measurement> rotated(executables.size());
  std::iota(order.begin(), order.end(), 0);
  for (int round = 0; !stop_.stop_requested() && !std::ranges::all_of(results, failed); ++round) {
    const bool waits = std::ranges::any_of(results, lacks_samples);
    if (round >= kFewestRounds * (waits ? 2 : 1) &&
        monotonic_seconds() >= end + (waits ? patience : 0))
      break;
    if (is_on_gpu && !waits && round >= kRoundsToSettle && std::ranges::all_of(results, is_settled))
      break;
    for (size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[random.below(i + 1)]);
    for (const size_t i : order) {
      take_turn(executables[i], kTurn, results[i]);
      if (rotates_ && !failed(results[i])) {
        extend(rotated[i], sample(rotating(kTurn)));
        if (failed(rotated[i])) results[i] = rotated[i];
      }
      if (round == 0) results[i] = verified(std::move(results[i]), InputKind::Real);
    }
  }
  for (size_t i = 0; i < executables.size() && is_handwritten_; ++i) {
    take_turn(executables[i], kTurn, results[i]);
    results[i] = rechecked(std::move(results[i]));
  }
  for (size_t i = 0; Measurement & each : results) {
    const Measurement& other_way = rotated[i++];
    each.rotating_seconds = other_way.seconds().value_or(0);
    each.is_rough = lacks_samples(each) || (!failed(each) && other_way.is_rough);
    if (each.is_rough && !each.seconds()) each = disturbed();
  }
  return results;
}

}  // namespace tuneyard
