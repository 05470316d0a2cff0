// What the service has to know of a Python workload. The Python package writes it, as the
// workload's source; docs/architecture.md has the format. The code and the arguments are
// attachments, which only the host reads.
#pragma once

#include <memory>
#include <optional>

#include "tunable/budget.h"
#include "tunable/hardware.h"
#include "tunable/space.h"
#include "tunable/workload.h"

namespace tuneyard::python {

inline constexpr const char* kKind = "python";
inline constexpr const char* kCodeFile = "code.json";
/// All of a workload's attachments. A lookup needs only the first.
inline constexpr std::array kFiles{kCodeFile, "call.json", "values.zlib"};
inline constexpr int64_t kMostAttachedBytes = int64_t{6} << 20;

struct Description {
  /// Its scalars replace the versions that it needs. Throws InputError.
  explicit Description(const Workload& workload);

  /// As in "numba 0.68, numpy 2.4".
  std::string versions() const;

  std::string runner;  ///< The host's module for it.
  Summary summary;
  Backends backends;
  /// Python packages, each with how its version must start. An empty one may be any.
  std::map<std::string, std::string> needs;
  std::shared_ptr<const Space> space;
  bool has_reference = false;
  std::optional<Point> trusted;
  double call_seconds = 0;
  std::optional<Budget> budget;
};

}  // namespace tuneyard::python
