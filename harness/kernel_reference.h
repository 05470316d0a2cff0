// What the interpreter says that a kernel's outputs should be, for one set of inputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/trial_tensor.h"
#include "ir/interpreter.h"

namespace tuneyard {

/// As in "C(3,4)".
std::string describe_element(const TensorInfo& info, int64_t element);
/// As in "C(3,4) is 1, but should be 2 within 0.1".
std::string mismatch(const TensorInfo& info, int64_t element, Scalar actual,
                     const Estimate& expected);

/// `kernel` and the inputs, which are sealed, must outlive it.
class KernelReference {
 public:
  /// The interpreter gets about `effort` steps; if that does not cover the outputs, it covers their
  /// corners and an even spread. Throws as `supply_intermediates` does.
  KernelReference(const Kernel& kernel, TrialMemory& memory,
                  const std::vector<TrialTensor*>& inputs, int64_t effort = 6'000'000);

  struct Expectations {
    std::vector<int64_t> elements;  ///< Those that are covered, in order.
    std::vector<Estimate> estimates;
  };
  const Expectations& expectations(int tensor) const {
    return expectations_[tensor - kernel_.input_count];
  }
  Estimate element(int tensor, int64_t element) { return interpreter_.element(tensor, element); }

  /// Looks for elements that still hold the bytes of `poison`.
  std::optional<std::string> find_unwritten(int tensor, const TrialTensor& output, uint64_t poison);

 private:
  Expectations expectations_for(int tensor, int64_t effort);

  const Kernel& kernel_;
  Interpreter interpreter_;
  std::vector<Expectations> expectations_;  // By output.
};

/// For kernels in which one output element depends on too much to interpret, such as a
/// loss summed over a large matrix product.
///
/// Generated code computes every tensor once. In the order in which they are finished, each is
/// compared with the interpreter on a spread of elements, and from then on the interpreter reads it
/// instead of computing it. So every statement is still held to the interpreter, a step at a time.
///
/// Does nothing if a single output element takes about `effort` steps or fewer, or if `memory`
/// cannot compute. Throws Error if a tensor is wrong or cannot be computed, and InputError if the
/// inputs lead outside a tensor.
void supply_intermediates(const Kernel& kernel, TrialMemory& memory,
                          const std::vector<TrialTensor*>& inputs, Interpreter& interpreter,
                          int64_t effort);

}  // namespace tuneyard
