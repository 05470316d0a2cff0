// A kernel's backward pass, as another def. It is compiled and tuned like any.
#pragma once

#include <string>
#include <vector>

#include "ir/kernel.h"

namespace tuneyard::derivative {

struct Backward {
  /// An input's gradient is the sum of its parts, and 0 if it has none.
  struct Part {
    int input = 0;
    /// It takes two outputs: terms, and the position of each among the input's elements in
    /// row-major order. Otherwise it takes one, which is shaped like the input.
    bool is_scattered = false;
  };

  /// It takes the kernel's inputs and then the seeds, and computes again what else it needs. Empty
  /// if there are no parts.
  std::string source;
  std::vector<Part> parts;
};

/// The gradients of the inputs `wanted`, given those of the outputs `seeded`. Throws InputError.
Backward differentiate(const Kernel& kernel, const std::vector<int>& seeded,
                       const std::vector<int>& wanted);

}  // namespace tuneyard::derivative
