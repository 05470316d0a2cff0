// Searching for a kernel's fastest options, and looking winners up.
#pragma once

#include <optional>

#include "tuneyard/options.h"
#include "tuneyard/tensors.h"

namespace tuneyard::tc {

/// With no budget, any cached winner will do, and a search has that of `Settings::level`. With one,
/// earlier searches count towards it, unless `retune` is set.
struct TunerConfig {
  std::optional<int64_t> trials;
  std::optional<double> seconds;
  bool retune = false;
  std::string strategy;
  uint64_t seed = 0;
  std::string target;      ///< As the command line's --device. Else, the inputs' hardware class.
  std::string cache_file;  ///< Gets the winner too. It may exist, and may be empty.

  // For a local worker that the search starts.
  int threads = 0;           ///< The most compilers at once.
  std::vector<int> devices;  ///< The GPUs that it may use, numbered as the inputs' are.
};

struct Result {
  MappingOptions options;  ///< Without a winner, those that a search would start from.
  bool found = false;
  bool confirmed = false;
  bool stale = false;
  double seconds = 0;
  int64_t trials = 0;  ///< That this call has measured.
  std::string hardware;
  std::string miss;  ///< Why there is no winner.
  /// Instead of `confirmed`: it is right, but was timed on a busy device. `tune` times it again.
  bool provisional = false;
};

/// Tries `start` early on. The inputs only say what to tune for: workers make up their own. If
/// `config.target` has several hardware classes, all are tuned, and the result is of the inputs'
/// own or else the first.
TUNEYARD_API Result tune(const std::string& source, const std::string& entry, Tensors inputs,
                         const MappingOptions& start = "default", const TunerConfig& config = {},
                         const Settings& settings = {}, const Watcher& watcher = {});

/// Never measures.
TUNEYARD_API Result query(const std::string& source, const std::string& entry, Tensors inputs,
                          const Settings& settings = {});

/// Up to `count` of the winners that a `cache_file` has for these inputs, the fastest first.
TUNEYARD_API std::vector<MappingOptions> load_options(const std::string& cache_file,
                                                      const std::string& source,
                                                      const std::string& entry, Tensors inputs,
                                                      int64_t count);

}  // namespace tuneyard::tc
