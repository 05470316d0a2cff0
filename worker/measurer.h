// Decides how a compiled candidate is checked and timed. Nothing is timed before it is right.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "tunable/tunable.h"
#include "worker/sandbox.h"

namespace tuneyard {

/// For one trial, on a device that nothing else is measuring on.
class Measurer {
 public:
  /// `call_seconds` is how long one call may take if the trial sets no cutoff, and for handwritten
  /// code in any case.
  Measurer(Sandbox& sandbox, const Trial& trial, const Builder& builder, double call_seconds,
           std::stop_token stop)
      : sandbox_(sandbox),
        trial_(trial),
        builder_(builder),
        call_seconds_(std::min(call_seconds, builder.call_seconds())),
        stop_(std::move(stop)) {}

  /// Checks the first executable and takes a few samples, in turns with the yardstick if there is a
  /// second; fewer if it is clearly behind the best.
  std::vector<Measurement> screen(const std::vector<Executable>& executables);

  /// Checks the executables and times them in turns, so that drift treats all alike. Their samples
  /// are with one set of outputs, as baselines are, whereas screening rotates those.
  std::vector<Measurement> confirm(const std::vector<Executable>& executables);

 private:
  bool is_behind(std::optional<double> seconds, double factor) const;
  Measurement rechecked(Measurement timed);
  Measurement first_look(const Executable& executable);
  void take_turn(const Executable& executable, const SamplingPlan& plan, Measurement& total);
  double roofline_share(const Executable& executable);
  Measurement load(const Executable& executable);
  Measurement check(InputKind inputs);
  Measurement sample(const SamplingPlan& plan);
  SamplingPlan rotating(SamplingPlan plan) const;
  Measurement verified(Measurement timed, InputKind inputs);
  double limit() const;

  Sandbox& sandbox_;
  const Trial& trial_;
  const Builder& builder_;
  bool is_handwritten_ = kind_of(trial_.workload).is_handwritten;
  bool rotates_ =
      trial_.rotates_outputs && trial_.timing == Timing::Warm && builder_.can_rotate_outputs();
  double call_seconds_;
  std::stop_token stop_;
};

}  // namespace tuneyard
