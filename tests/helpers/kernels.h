// Short ways to make, run and check kernels.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "executor/kernel_executor.h"
#include "ir/analysis.h"
#include "kernels/mapper.h"
#include "tunable/tunable.h"

namespace tuneyard::test {

using Sizes = std::map<std::string, int64_t>;
using Numbers = std::vector<double>;

inline constexpr const char* kMatmul =
    "def matmul(float(M,K) A, float(K,N) B) -> (C) { C(m,n) +=! A(m,k) * B(k,n) }";

Workload workload(const std::string& source, const Sizes& sizes = {});
Workload suite_workload(const std::string& entry, const Sizes& sizes);

Tensor tensor(ScalarType type, const Shape& shape, const Numbers& values);
/// In row-major order.
Numbers values_of(const Tensor& tensor);

/// The message of the InputError that `action` throws; a note that it threw none otherwise.
std::string refusal(const std::function<void()>& action);

/// A CPU class with `threads` threads, whatever this machine has.
HardwareClass cpu_class(const std::string& isa = "avx2", int threads = 3);
/// One for each instruction set that this machine can run, the best first.
std::vector<HardwareClass> runnable_classes();

/// `kernel` compiled for this machine with its default options.
std::unique_ptr<KernelExecutor> compile_default(const Kernel& kernel);

/// For each, there is a legal point at which changing it changes the code.
void expect_every_parameter_to_matter(const Mapper& mapper);

/// The source for `options`, once it has matched the interpreter.
std::string checked_source(const Workload& kernel, const HardwareClass& hardware,
                           const Options& options);

/// Runs the default options and `random_points` random ones in a sandbox, on both kinds of input,
/// and compares each with the interpreter.
testing::AssertionResult matches_interpreter(const Workload& workload,
                                             const HardwareClass& hardware, int random_points,
                                             uint64_t seed = 1);

}  // namespace tuneyard::test
