#include "tunable/trial.h"

#include <array>
#include <cmath>

#include "support/statistics.h"

namespace tuneyard {

std::string_view name_of(Failure failure) {
  constexpr std::array kNames{"none",      "compile_error", "compile_timeout", "crash",
                              "timeout",   "out_of_memory", "wrong_result",    "too_slow",
                              "disturbed", "bad_workload",  "worker_lost",     "device_error",
                              "spills",    "duplicate",     "other",           "unfit"};
  return kNames.at(static_cast<size_t>(failure));
}

std::optional<Failure> failure_named(std::string_view name) {
  for (int i = 0; i <= static_cast<int>(Failure::Unfit); ++i) {
    if (name == name_of(static_cast<Failure>(i))) return static_cast<Failure>(i);
  }
  return std::nullopt;
}

std::string_view name_of(Timing timing) { return timing == Timing::Cold ? "cold" : "warm"; }

std::optional<Timing> timing_named(std::string_view name) {
  for (const Timing timing : {Timing::Warm, Timing::Cold}) {
    if (name == name_of(timing)) return timing;
  }
  return std::nullopt;
}

std::optional<double> Measurement::seconds() const {
  std::vector<double> all = times();
  if (failure != Failure::None || all.empty()) return std::nullopt;
  return median(std::move(all));
}

std::vector<double> Measurement::times() const {
  std::vector<double> all = samples;
  std::erase_if(all, [](double sample) { return !std::isfinite(sample) || sample <= 0; });
  return all;
}

double Measurement::ranked_seconds() const {
  return seconds() && rotating_seconds > 0 ? rotating_seconds : seconds().value_or(0);
}

double Measurement::error_of_median() const {
  // For normal noise, this share of the range of the middle half is the error of one sample.
  constexpr double kErrorInSpread = 0.93;
  // The samples of one turn share their noise.
  constexpr double kSamplesInTurn = 3;
  const std::vector<double> all = times();
  return kErrorInSpread * relative_spread(all) /
         std::sqrt(std::max(static_cast<double>(all.size()) / kSamplesInTurn, 1.0));
}

}  // namespace tuneyard
