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

}  // namespace tuneyard::tc
