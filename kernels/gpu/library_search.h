// Finds a vendor's library wherever people have it: in a toolkit, in the system, or in a wheel.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/files.h"

namespace tuneyard::gpu {

struct LibrarySearch {
  std::vector<std::string> stems;  ///< Such as "libnvrtc".
  /// Names the file, and if it is set nothing else is tried.
  const char* variable = "";
  /// Variables that may name a toolkit, and patterns for the usual places of toolkits.
  std::vector<const char*> toolkit_variables;
  std::vector<Path> toolkits;
  std::vector<Path> wheels;  ///< Folders under Python's site-packages.
};

/// The first file that `accepts`, with links resolved. It looks along LD_LIBRARY_PATH, in toolkits,
/// in the system's folders, among the packages beside Tuneyard's own, and then in those of the
/// `python3` on PATH.
std::optional<Path> find_library(const LibrarySearch& search,
                                 const std::function<bool(const Path&)>& accepts);

}  // namespace tuneyard::gpu
