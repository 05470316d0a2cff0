// A pipeline's expressions, back in the kernel language. Index 2 is `i2`, and buffer 5 is `B5`.
#pragma once

#include <string>

#include "ir/expr.h"

namespace tuneyard::derivative {

std::string index_name(int axis);
std::string buffer_name(int buffer);
/// As in "B5(i0,i1)".
std::string element_of(const std::string& tensor, int rank);

/// It needs no brackets around it.
std::string text_of(const ExprPtr& expr);

}  // namespace tuneyard::derivative
