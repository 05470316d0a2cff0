// What a caller's source and tensors ask for.
#pragma once

#include "ir/workload.h"
#include "tuneyard/tensors.h"

namespace tuneyard::tc {

struct Problem {
  /// Throws InputError.
  Problem(const std::string& source, const std::string& entry, Tensors inputs);

  std::vector<TensorSpec> outputs() const;

  DLDevice place;
  Workload workload;
  Analysis analysis;
};

}  // namespace tuneyard::tc
