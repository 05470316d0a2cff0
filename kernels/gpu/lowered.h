// A kernel made ready for one GPU: what all its schedules have in common.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "kernels/fusion.h"
#include "kernels/gpu/target.h"

namespace tuneyard::gpu {

/// A sum of products of two 16-bit factors, seen as a matrix product.
struct Contraction {
  ScalarType type = ScalarType::Float16;
  /// The rows and the columns: each is used by one factor alone, and the columns come later.
  std::array<int, 2> sides{};
  int depth = 0;       ///< The reduced axis that both use.
  int row_factor = 0;  ///< Which operand of the product uses the rows.
};

struct Lowered {
  Lowered(const Kernel& kernel, Target gpu);

  Target target;
  Fusion fusion;
  /// The pipeline's, except that a temporary whose values are 16-bit floats is stored as such.
  std::vector<TensorInfo> buffers;
  /// By stage, if the target has matrix units for it.
  std::vector<std::optional<Contraction>> contractions;
};

/// The 16-bit float that holds every value of `expr`, if there is one; else its own type.
ScalarType narrowest_type(const ExprPtr& expr, const std::vector<TensorInfo>& buffers);

/// Whether a subscript in `expr` is checked when the kernel runs.
bool has_checks(const ExprPtr& expr);

}  // namespace tuneyard::gpu
