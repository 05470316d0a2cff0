// The reference for what a kernel computes. It walks the statements' expressions one element at a
// time, and shares nothing with the code generators. It only ever checks; it never serves a call.
#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "ir/estimate.h"
#include "ir/tensor.h"

namespace tuneyard {

/// Works on demand and remembers, so a few elements of a large result come cheaply.
/// `kernel` must outlive it.
class Interpreter {
 public:
  /// A tensor's elements, by their offsets. They need not be in host memory.
  struct Elements {
    Shape strides;
    std::function<Scalar(int64_t offset)> at;
  };

  /// With `has_matrix_units`, the bounds allow for the way in which those add.
  Interpreter(const Kernel& kernel, std::vector<Elements> inputs, bool has_matrix_units);
  Interpreter(const Kernel& kernel, const std::vector<Tensor>& inputs);

  /// The final value of an element, numbered in row-major order. Throws InputError if that takes
  /// a read outside a tensor.
  Estimate element(int tensor, int64_t element);

  /// Every element of every output.
  std::vector<Tensor> outputs();

  /// From now on, later statements read `values` for what `statement` leaves in its tensor, with
  /// the error and fragility of `doubt`. It must be that tensor's last statement.
  void take_as_known(int statement, Elements values, const Estimate& doubt);

  /// The nodes evaluated so far: a measure of effort that does not depend on the machine.
  int64_t steps() const { return steps_; }

 private:
  struct Known {
    int statement;
    Elements values;
    Estimate doubt;
  };

  Estimate element_before(int statement, int tensor, int64_t element);
  Estimate execute(int statement, int64_t element, Shape indices);
  Estimate evaluate(const Expr& expr, int statement, const Shape& indices);
  Estimate choose(const Expr& expr, int statement, const Shape& indices);
  Estimate read(const Expr& expr, int statement, const Shape& indices);

  const Kernel& kernel_;
  std::vector<Elements> inputs_;
  std::vector<bool> may_truncate_;                              // By statement.
  std::vector<ExprPtr> centres_;                                // By statement.
  std::vector<std::unordered_map<int64_t, Estimate>> written_;  // By statement, then element.
  std::unordered_map<int, Known> known_;                        // By tensor.
  int64_t steps_ = 0;
};

}  // namespace tuneyard
