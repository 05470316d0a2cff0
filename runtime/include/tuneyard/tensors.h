#pragma once

// There can be only one DLPack header in a program, and PyTorch needs its own.
#if __has_include(<ATen/dlpack.h>)
#include <ATen/dlpack.h>
#else
#include <dlpack/dlpack.h>
#endif

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "tuneyard/api.h"

namespace tuneyard::tc {

/// A call's tensors, which are only looked at while it lasts. A scalar has no dimensions. It may be
/// on the host whatever the device, and is then converted to the type that the def has for it.
class Tensors : public std::span<const DLTensor> {
 public:
  using span::span;
  // NOLINTNEXTLINE(google-explicit-constructor)
  Tensors(std::initializer_list<DLTensor> tensors) : span(tensors.begin(), tensors.size()) {}
};

struct TensorSpec {
  std::string name;
  DLDataType type;
  std::vector<int64_t> shape;
};

struct Def {
  struct Input {
    std::string name;
    DLDataType type;
    bool is_scalar;
  };

  std::string name;
  std::vector<Input> inputs;
  std::vector<std::string> outputs;
};

/// Those of `source`, sorted by name.
TUNEYARD_API std::vector<Def> parse_defs(const std::string& source);

/// It needs no device, and no data but that of integer scalars.
TUNEYARD_API std::vector<TensorSpec> infer_outputs(const std::string& source,
                                                   const std::string& entry, Tensors inputs);

/// A def's backward pass, for inputs of certain shapes.
struct Backward {
  /// An input's gradient is the sum of its parts, and 0 if it has none.
  struct Part {
    int input = 0;
    /// It takes two outputs: terms, and the position of each among the input's elements in
    /// row-major order. Otherwise it takes one, which is shaped like the input.
    bool is_scattered = false;
  };

  /// One def, which takes the same inputs and then the seeds. Empty if there are no parts.
  std::string source;
  std::vector<Part> parts;
};

/// For the gradients of the inputs `wanted`, given those of the outputs `seeded`. Both are
/// positions. It needs what `infer_outputs` does.
TUNEYARD_API Backward differentiate(const std::string& source, const std::string& entry,
                                    Tensors inputs, const std::vector<int>& seeded,
                                    const std::vector<int>& wanted);

}  // namespace tuneyard::tc
