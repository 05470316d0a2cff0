// Finds the matrix product in an operation, from the axes that each factor uses.
#pragma once

#include <array>
#include <optional>

#include "kernels/pipeline.h"

namespace tuneyard::tile {

/// A sum of products of two factors, seen as a matrix product.
struct Contraction {
  ScalarType type = ScalarType::Float16;  ///< That holds both factors.
  /// The rows and the columns: each is used by one factor alone, and the columns come later.
  std::array<int, 2> sides{};
  int depth = 0;         ///< The reduced axis that both use.
  int row_factor = 0;    ///< Which of the factors uses the rows.
  bool is_tf32 = false;  ///< Both factors are float32, and may be rounded to TF32.
};

/// The two factors of a sum of products. The guard of a padded convolution goes into the factor
/// that it keeps in range, so that the padding counts as zeros.
std::optional<std::array<ExprPtr, 2>> factors_of(const Stage& stage);
std::optional<Contraction> contraction_of(const Stage& stage,
                                          const std::vector<TensorInfo>& buffers);

/// The 16-bit float that holds every value of `expr`, if there is one; else its own type.
ScalarType narrowest_type(const ExprPtr& expr, const std::vector<TensorInfo>& buffers);
/// Whether a subscript in `expr` is checked when the kernel runs.
bool has_checks(const ExprPtr& expr);
/// `kernel` with `x` for each `tf32(x)`, for a device that gains nothing by rounding.
Kernel without_tf32(Kernel kernel);

}  // namespace tuneyard::tile
