// Decides how a compiled candidate is checked and timed. Nothing is timed before it is right.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "worker/sandbox.h"

namespace tuneyard {

/// For one trial, on a device that nothing else is measuring on.
class Referee {
 public:
  /// `call_seconds` is how long one call may take if the trial sets no cutoff, and for a
  /// template in any case.
  Referee(Sandbox& sandbox, const Trial& trial, double call_seconds, std::stop_token stop)
      : sandbox_(sandbox), trial_(trial), call_seconds_(call_seconds), stop_(std::move(stop)) {}

  /// Checks the first library and takes a few samples, in turns with the yardstick if there is a
  /// second; fewer if it is clearly behind the best.
  std::vector<Measurement> screen(const std::vector<std::string>& libraries);

  /// Checks the libraries and times them in turns, so that drift treats all alike.
  std::vector<Measurement> confirm(const std::vector<std::string>& libraries);

 private:
  bool is_behind(std::optional<double> seconds, double factor) const;
  Measurement rechecked(Measurement timed);
  Measurement first_look(const std::string& library);
  void take_turn(const std::string& library, const SamplingPlan& plan, Measurement& total);
  Measurement load(const std::string& library);
  Measurement check(InputKind inputs);
  Measurement sample(const SamplingPlan& plan);
  Measurement verified(Measurement timed, InputKind inputs);
  double limit() const;

  Sandbox& sandbox_;
  const Trial& trial_;
  double call_seconds_;
  std::stop_token stop_;
};

}  // namespace tuneyard
