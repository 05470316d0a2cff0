// Dequantising a weight as PyTorch does takes many conversions, most of which change nothing.
#pragma once

#include "ir/kernel.h"

namespace tuneyard::cpu {

/// `kernel` without each narrowing and rounding of a whole number that is sure to fit.
Kernel without_exact_conversions(Kernel kernel);

}  // namespace tuneyard::cpu
