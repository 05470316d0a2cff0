// Differentiates one expression with respect to what it reads.
#pragma once

#include <string>
#include <vector>

#include "ir/expr.h"

namespace tuneyard::derivative {

/// What one read's element gains from one iteration.
struct Share {
  ExprPtr read;
  ExprPtr guard;  ///< Under which the read happens; null if it always does.
  std::string text;
};

/// `seed` is the gradient of `value`. `is_active` is by buffer, and says whose reads count. Where
/// a function has a corner, it does as PyTorch does. Throws InputError for one without a
/// derivative.
std::vector<Share> shares_of(const ExprPtr& value, const std::string& seed,
                             const std::vector<bool>& is_active);

/// Whether a change to an active buffer could change `expr` smoothly.
bool depends_on(const ExprPtr& expr, const std::vector<bool>& is_active);

}  // namespace tuneyard::derivative
