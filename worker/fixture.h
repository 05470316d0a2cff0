// Made-up inputs for a workload, room for its outputs, and what the interpreter says they should
// be.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "ir/interpreter.h"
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

/// `kernel` must outlive it.
class Fixture {
 public:
  /// The interpreter gets about `effort` steps; if that does not cover the outputs, it covers their
  /// corners and an even spread. Throws as `lay_stepping_stones` does.
  Fixture(const Kernel& kernel, const std::vector<InputRange>& ranges, InputKind kind,
          uint64_t seed, int64_t effort = 6'000'000);

  InputKind kind() const { return kind_; }
  /// The inputs, which cannot be written, then the outputs.
  void* const* arguments() const { return arguments_.data(); }

  /// Fills the outputs with a pattern that a right result is unlikely to have.
  void poison();
  /// What is wrong with the outputs, if anything.
  std::optional<std::string> verify();

 private:
  struct Expectation {
    int64_t element;
    Estimate estimate;
  };

  std::vector<Tensor> make_tensors(const std::vector<InputRange>& ranges, uint64_t seed);
  std::vector<Expectation> expectations_for(int tensor, int64_t effort);
  std::optional<std::string> verify(int tensor, const std::vector<Expectation>& expectations);
  std::optional<std::string> find_unwritten(int tensor);
  Scalar actual(int tensor, int64_t element) const;
  std::string place(int tensor, int64_t element) const;
  uint64_t poison_for(ScalarType type) const;

  const Kernel& kernel_;
  InputKind kind_;
  std::deque<GuardedMemory> memory_;
  std::vector<void*> arguments_;
  std::vector<Tensor> inputs_;
  Interpreter interpreter_;
  std::vector<std::vector<Expectation>> expectations_;  // By output.
};

}  // namespace tuneyard
