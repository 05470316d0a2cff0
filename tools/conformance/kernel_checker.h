// Holds generated code to the interpreter, on any device. The tests and gpu-report share it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "harness/compiled.h"
#include "kernels/local_device.h"
#include "worker/sandbox.h"

namespace tuneyard::conformance {

/// The default for number 0. Mending a wholly random point tends to shrink it, so every third is
/// near a suggestion instead.
/// It is for `printer`, if the space has that.
Point pick_point(const Space& space, int number, Random& random,
                 const std::string& printer = "native");

/// For one thread.
class KernelChecker {
 public:
  /// `program` is the tuneyard executable.
  KernelChecker(const LocalDevice& device, const std::string& program);

  /// Runs `source` in a sandbox on both kinds of input.
  Measurement check_source(const Workload& workload, const std::string& source, uint64_t seed = 1);

  /// Checks the default options and `random_points` others. Returns the first failure, with what it
  /// takes to repeat it.
  std::optional<std::string> check(const Workload& workload, int random_points, uint64_t seed,
                                   const std::string& printer = "native");

 private:
  TemporaryFolder folder_;
  BuildContext context_;
  std::unique_ptr<Toolchain> toolchain_;
  Workload workload_;  // That of the builder.
  std::unique_ptr<Builder> builder_;
  Sandbox sandbox_;
};

}  // namespace tuneyard::conformance
