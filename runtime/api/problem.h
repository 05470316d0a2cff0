// What a caller's source and tensors ask for.
#pragma once

#include "ir/analysis.h"
#include "tunable/tunable.h"
#include "tuneyard/tensors.h"

namespace tuneyard::tc {

std::vector<TensorSpec> outputs_of(const Kernel& kernel);

struct Problem {
  /// Throws InputError.
  Problem(const std::string& source, const std::string& entry, Tensors inputs);

  std::vector<TensorSpec> outputs() const { return outputs_of(analysis.kernel); }
  std::string title() const { return title_of(analysis.name, workload.sizes, workload.scalars); }

  DLDevice place;
  Workload workload;
  Analysis analysis;
};

}  // namespace tuneyard::tc
