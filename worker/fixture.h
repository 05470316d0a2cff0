// Inputs for a workload, room for its outputs, and the means to check them.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "support/random.h"
#include "worker/guarded_memory.h"
#include "worker/input_ranges.h"

namespace tuneyard {

enum class InputKind : uint8_t {
  /// Floats of both signs with all their digits, on cache lines. Timing uses these.
  Real,
  /// Floats are 1, 2 or 3, so sums and products are exact in any order, and a single term that is
  /// dropped from a million shows. Each tensor ends right at a page that cannot be touched.
  Whole,
};

void make_up(const GuardedMemory& memory, ScalarType type, const InputRange& range, InputKind kind,
             Random& random);

class Fixture {
 public:
  virtual ~Fixture() = default;

  InputKind kind() const { return kind_; }
  /// The inputs, which cannot be written, then the outputs.
  void* const* arguments() const { return arguments_.data(); }

  /// Fills the outputs with a pattern that a right result is unlikely to have, or with what they
  /// are to start from.
  virtual void poison();
  /// The outputs that a call also reads, which have to be put back before the next one.
  virtual std::vector<int> changed_inputs() const { return {}; }
  /// What one of those starts from.
  virtual const std::byte* start_of(int /*tensor*/) const { return nullptr; }

  /// What is wrong with the outputs, if anything.
  std::optional<std::string> verify();

  const Kernel& kernel() const { return kernel_; }

 protected:
  /// `kernel` must outlive it.
  Fixture(const Kernel& kernel, InputKind kind, GuardedMemory::Fit fit);

  virtual std::optional<std::string> find_fault(int tensor) = 0;

  GuardedMemory& memory(int tensor) { return memory_[tensor]; }
  Random random_for(uint64_t seed) const;
  uint64_t poison_for(ScalarType type) const;

 private:
  const Kernel& kernel_;
  InputKind kind_;
  std::deque<GuardedMemory> memory_;
  std::vector<void*> arguments_;
};

}  // namespace tuneyard
