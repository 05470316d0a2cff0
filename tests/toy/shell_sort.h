// A whole kind of workload, which the product knows nothing of: Shell sort of N numbers. A
// comparison counts as a nanosecond, so that its times are the same on every machine.
#pragma once

#include <algorithm>

#include "support/hash.h"
#include "support/random.h"
#include "tunable/builder.h"
#include "tunable/tunable.h"

namespace tuneyard::test {

class ShellSort final : public Tunable {
 public:
  using Tunable::Tunable;

  const Summary& summary() const override { return summary_; }

  std::shared_ptr<const Space> space(const HardwareClass& /*hardware*/) const override {
    // The gap shrinks by this factor, and a sort whose last gap is not 1 is wrong.
    return std::make_shared<Space>(
        Space{.parameters = {{"shrink", {0, 3, 40, 1000}}, {"last_gap", {1, 2}}},
              .naive = {3, 0},
              .suggestions = {{2, 0}}});
  }

 private:
  Summary summary_{.name = "sort",
                   .structure = digest("shell sort"),
                   .signature = {.shapes = std::to_string(workload().sizes.at("N"))}};
};

class ShellSortRunner final : public Runner {
 public:
  Measurement prepare(const Setup& setup, const Files& /*files*/) override {
    Random random(setup.seed);
    input_.resize(setup.workload.sizes.at("N"));
    for (uint64_t& each : input_) each = random.next();
    return {};
  }

  void load(const Executable& executable) override {
    shrink_ = std::get<int64_t>(executable.candidate.options.at("shrink"));
    last_gap_ = std::get<int64_t>(executable.candidate.options.at("last_gap"));
  }

  Measurement run(InputKind /*inputs*/) override {
    if (shrink_ == 0) std::abort();
    output_ = input_;
    double comparisons = 0;
    for (size_t gap = output_.size(); gap != last_gap_;) {
      gap = std::max(gap / shrink_, last_gap_);
      for (size_t i = gap; i < output_.size(); ++i) {
        for (size_t j = i; ++comparisons, j >= gap && output_[j] < output_[j - gap]; j -= gap)
          std::swap(output_[j], output_[j - gap]);
      }
    }
    return {.samples = {1e-9 * comparisons}};
  }

  Measurement verify(InputKind /*inputs*/) override {
    if (std::ranges::is_sorted(output_)) return {};
    return {Failure::WrongResult, "it is not sorted"};
  }

  Measurement sample(const SamplingPlan& plan, Timing /*timing*/) override {
    return {.samples = std::vector(plan.count, run(InputKind::Real).samples[0])};
  }

 private:
  std::vector<uint64_t> input_;
  std::vector<uint64_t> output_;
  size_t shrink_ = 0;
  size_t last_gap_ = 0;
};

inline Kind shell_sort_kind() {
  return {"shell sort", make_as<ShellSort>, make_runner_as<ShellSortRunner>};
}

}  // namespace tuneyard::test
