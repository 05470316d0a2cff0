// The work of a kernel that no schedule avoids. With a CPU's peak rates, it gives the roofline.
#pragma once

#include <vector>

#include "ir/kernel.h"
#include "kernels/cpu/target.h"

namespace tuneyard::cpu {

/// It errs towards too little.
struct LeastWork {
  /// In sums of products. One of float64 counts as two, and one of bfloat16 as half.
  double multiply_adds = 0;
  /// That pass through the caches, by argument. Streaming stores can spare a large output that.
  std::vector<int64_t> bytes;
};

LeastWork least_work_of(const Kernel& kernel, const Isa& isa);

}  // namespace tuneyard::cpu
