// Holds single functions, operators and casts to the interpreter, on special values and numbers of
// every size.
#pragma once

#include <string>
#include <vector>

#include "ir/analysis.h"
#include "ir/tensor.h"
#include "kernels/local_device.h"

namespace tuneyard::conformance {

/// These are written in terms of A(i) to D(i).
std::vector<std::string> every_function();
std::vector<std::string> operators_and_casts();

/// Has an output for each of `expressions`.
Workload arithmetic_workload(const std::vector<std::string>& expressions, ScalarType type,
                             int count);
/// Its inputs: special values, then numbers of every size.
std::vector<Tensor> awkward_inputs(ScalarType type, int count);

/// A line, which starts with it, for each of `expressions` that is out of its bound for one of
/// `count` inputs of `type`. `program` is the tuneyard executable. Throws Error if they cannot be
/// run.
std::vector<std::string> disagreements(const std::vector<std::string>& expressions, ScalarType type,
                                       int count, const LocalDevice& device,
                                       const std::string& program,
                                       const std::string& printer = "native");

}  // namespace tuneyard::conformance
