// The language's arithmetic in Triton, whose own differs in places: its integers divide towards
// zero, its `/` is not correctly rounded, and its maximum drops a NaN.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "ir/kernel.h"
#include "kernels/gpu/target.h"

namespace tuneyard::triton {

/// As in "tl.float16".
std::string dtype_of(ScalarType type);
/// As a signature has it, as in "fp16".
std::string signature_of(ScalarType type);
std::string constant_text(ScalarType type, Scalar value, const Shape& shape = {});
/// Whether Triton has the function `name`, or this file makes up for it.
bool has_function(std::string_view name, const gpu::Target& target);

/// Each function takes the names of values, and gives an expression.
class Arithmetic {
 public:
  /// `has_float16` says whether the kernel stores or rounds to that type anywhere.
  Arithmetic(const gpu::Target& target, bool has_float16)
      : is_nvidia_(target.is_nvidia()), has_float16_(has_float16) {}

  /// An operation from Negate to Or.
  std::string operate(Op op, ScalarType type, const std::vector<std::string>& args);
  /// `has_several` says whether the value has more than one element.
  std::string cast(const std::string& value, ScalarType from, ScalarType to, bool has_several);
  std::string call(std::string_view function, ScalarType type,
                   const std::vector<std::string>& args);
  /// 2 to that power, where what is too small to be normal may be 0.
  std::string weight(const std::string& power);
  /// For a type of at least 32 bits.
  std::string reduce(Op op, const std::string& value, int axis);

  /// The functions that those expressions call.
  std::string definitions() const;

 private:
  std::string helper(const std::string& name, const std::vector<std::string>& args);

  bool is_nvidia_;
  bool has_float16_;
  std::set<std::string> used_;
};

}  // namespace tuneyard::triton
