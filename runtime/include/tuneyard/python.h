// For the Python package, which describes a function or a kernel as a workload. Results are JSON.
// C++ programs have no use for it, and it may change with any release.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "tuneyard/tensors.h"

namespace tuneyard::py {

using tc::Settings;
using tc::Watcher;

struct Launch {
  std::string description;
  std::map<std::string, std::string> files;  ///< A lookup needs only the code.
  std::string device;                        ///< As in "cpu" or "cuda:0".
  std::string python;                        ///< For a local worker that a search starts.
};

/// `winner` is one that may be run with no search, `nearby` one of a size within a factor of four
/// or of other versions, and `nearest` one of any size on this hardware; each may be null. It also
/// has `hardware` and `miss`.
TUNEYARD_API std::string look_up(const Launch& launch, const Settings& settings);

/// A winner for each class that `target` names, or for that of the device if it is empty. Each has
/// `trials`, `faults` and `error` too.
TUNEYARD_API std::string tune(const Launch& launch, const std::string& target, bool retune,
                              const Settings& settings, const Watcher& watcher);

/// A search that goes on even if this process ends.
class TUNEYARD_API BackgroundSearch {
 public:
  BackgroundSearch(const Launch& launch, const Settings& settings);

  /// Once there is one. It does not wait, and asks no service.
  std::optional<std::string> winner() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Those of the same code, at all sizes and on all hardware.
TUNEYARD_API std::string list_winners(const Launch& launch, const Settings& settings);

// For a winner that Inductor has found, which Tuneyard only keeps. `name` covers the hardware too.
TUNEYARD_API std::optional<std::string> recall(const std::string& name, const Settings& settings);
TUNEYARD_API void remember(const std::string& name, const std::string& winner,
                           const Settings& settings);

}  // namespace tuneyard::py
