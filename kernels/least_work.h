// The work of a kernel that no schedule avoids. With a device's peak rates, it gives the roofline.
#pragma once

#include <vector>

#include "ir/kernel.h"

namespace tuneyard {

/// It errs towards too little.
struct LeastWork {
  /// In sums of products. One of float64 counts as two, and one of bfloat16 as half.
  double multiply_adds = 0;
  std::vector<int64_t> bytes;  ///< That are read or written, by argument.
};

LeastWork least_work_of(const Kernel& kernel);

}  // namespace tuneyard
