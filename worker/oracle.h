// What the interpreter says that a kernel's outputs should be, for one set of inputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/interpreter.h"

namespace tuneyard {

/// Elements of one output, in row-major order.
struct Output {
  const TensorInfo& info;
  const std::byte* data;

  Scalar at(int64_t element) const;
  /// As in "C(3,4)".
  std::string place(int64_t element) const;
  /// As in "C(3,4) is 1, but should be 2 within 0.1".
  std::string mismatch(int64_t element, const Estimate& expected) const;
};

/// `kernel` must outlive it. Its functions return what is wrong with an output, if anything.
class Oracle {
 public:
  /// The interpreter gets about `effort` steps; if that does not cover the outputs, it covers their
  /// corners and an even spread. Throws as `lay_stepping_stones` does.
  Oracle(const Kernel& kernel, const std::vector<Tensor>& inputs, int64_t effort = 6'000'000);

  struct Expectation {
    int64_t element;
    Estimate estimate;
  };
  /// Those that are covered, in order.
  const std::vector<Expectation>& expectations(int tensor) const {
    return expectations_[tensor - kernel_.input_count];
  }
  Estimate element(int tensor, int64_t element) { return interpreter_.element(tensor, element); }

  /// Looks for elements that still hold the bytes of `poison`.
  std::optional<std::string> find_unwritten(int tensor, const Output& output, uint64_t poison);

 private:
  std::vector<Expectation> expectations_for(int tensor, int64_t effort);

  const Kernel& kernel_;
  Interpreter interpreter_;
  std::vector<std::vector<Expectation>> expectations_;  // By output.
};

}  // namespace tuneyard
