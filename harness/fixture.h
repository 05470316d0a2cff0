// Inputs for a workload, room for its outputs, and the means to check them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/trial_tensor.h"

namespace tuneyard {

class Fixture {
 public:
  virtual ~Fixture() = default;

  InputKind kind() const { return kind_; }
  /// The addresses of the inputs, which must not be written, of the numbers that a kernel with
  /// bounds takes, and then of the outputs.
  const std::vector<void*>& arguments() const { return arguments_; }
  /// The values of those numbers.
  const Shape& numbers() const { return numbers_; }
  TrialTensor& tensor(int id) const { return *tensors_[id]; }

  /// Fills the outputs with a pattern that a right result is unlikely to have, or with what they
  /// are to start from.
  virtual void poison();
  /// What puts back the outputs that a call also reads; empty if there are none.
  virtual std::function<void()> restorer() { return {}; }

  /// What is wrong with the outputs, or has been done to the inputs, if anything.
  std::optional<std::string> verify();
  /// Takes the outputs as they are for the reference. Returns why they cannot be one, if so.
  virtual std::optional<std::string> trust_outputs() { return verify(); }

  const Kernel& kernel() const { return kernel_; }

 protected:
  /// `kernel` and `memory` must outlive it.
  Fixture(const Kernel& kernel, TrialMemory& memory, InputKind kind, GuardedMemory::Fit fit);

  virtual std::optional<std::string> find_fault(int tensor) = 0;

  TrialMemory& memory() const { return memory_; }
  Random random_for(uint64_t seed) const;
  uint64_t poison_for(ScalarType type) const;

 private:
  void add_numbers(const BoundedKernel& bounded);

  const Kernel& kernel_;
  TrialMemory& memory_;
  InputKind kind_;
  TrialTensors tensors_;
  Shape numbers_;
  TrialTensors scalars_;  // That hold the numbers.
  std::vector<void*> arguments_;
};

}  // namespace tuneyard
