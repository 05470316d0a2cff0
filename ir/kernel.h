// A computation with concrete shapes and types: what schedulers and the interpreter take.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/expr.h"
#include "tunable/workload.h"

namespace tuneyard {

using Shape = std::vector<int64_t>;

/// Half-open, and never empty.
struct Range {
  int64_t begin = 0;
  int64_t end = 1;

  int64_t extent() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

/// In elements, for row-major order with no gaps.
Shape dense_strides(const Shape& shape);

/// A stride that a call gives: `unit` times the value of the int64 input `scalar`.
struct VaryingStride {
  int scalar = 0;
  int64_t unit = 1;
};

/// By the value that an extent has at its widest, which no other extent has: the int32 input that
/// gives it in a call. It is at least 1.
using VaryingExtents = std::map<int64_t, int>;

class BoundedKernel;

struct TensorInfo {
  std::string name;  ///< For messages only.
  ScalarType type = ScalarType::Float32;
  Shape shape;
  Shape strides;
  /// The value of an integer scalar that the kernel is specialised on.
  std::optional<int64_t> fixed_value;
  /// By axis. `strides` then has only what they are when all is at its widest.
  std::map<int, VaryingStride> varying_strides;

  /// From its first element to the end of its last.
  int64_t bytes() const;
  /// As in "float32(3,4)".
  std::string describe() const;
};

struct Statement {
  int tensor = 0;
  /// One per index: those on the left, then the reduced ones.
  std::vector<Range> ranges;
  std::optional<Op> reduction;
  /// The reduction starts from the tensor's values instead of its identity.
  bool folds = false;
  /// In the accumulator's type. Storing converts the result to the tensor's.
  ExprPtr value;
};

struct Kernel {
  std::string name;  ///< For messages only.
  /// The inputs, then the outputs, then the temporaries. Written ones start as zeros.
  std::vector<TensorInfo> tensors;
  int input_count = 0;
  int output_count = 0;
  std::vector<Statement> statements;
  /// If its def gives sizes bounds, this is what a back end compiles, for all of them at once.
  std::shared_ptr<const BoundedKernel> bounded;
  /// Empty but in such a `BoundedKernel::general`.
  VaryingExtents varying;

  int argument_count() const { return input_count + output_count; }
};

Work work_of(const Kernel& kernel);

Shape extents_of(const std::vector<Range>& ranges);

}  // namespace tuneyard
