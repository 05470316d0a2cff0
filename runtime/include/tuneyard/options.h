#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tuneyard/api.h"

namespace tuneyard::tc {

/// A preset, and changes to it. It holds for any kernel and device: a compile call takes the
/// nearest legal options. docs/python.md says what each setter means where.
class TUNEYARD_API MappingOptions {
 public:
  /// A preset, such as "naive" or "best", or what `str` has returned.
  MappingOptions(const std::string& text);  // NOLINT(google-explicit-constructor)
  // NOLINTNEXTLINE(google-explicit-constructor)
  MappingOptions(const char* text = "naive") : MappingOptions(std::string(text)) {}

  /// As in "naive tile=4,32 unroll=2". It is the same for equal options, in every release.
  std::string str() const;
  const std::string& preset() const { return preset_; }
  const std::map<std::string, std::string>& changes() const { return changes_; }

  /// Any setter by its name, or one of the options of docs/options.md, with its value as `str` has
  /// it.
  MappingOptions& set(const std::string& name, const std::string& value);

  // NOLINTBEGIN(readability-identifier-naming): they are Tensor Comprehensions' names.
  MappingOptions& tile(const std::vector<int64_t>& sizes);
  MappingOptions& mapToThreads(const std::vector<int64_t>& counts);
  MappingOptions& mapToBlocks(const std::vector<int64_t>& counts);
  MappingOptions& unroll(int64_t steps);
  MappingOptions& maxSharedMemory(int64_t bytes);
  MappingOptions& useSharedMemory(bool on);
  MappingOptions& unrollCopyShared(bool on);
  MappingOptions& usePrivateMemory(bool on);
  MappingOptions& useReadOnlyCache(bool on);
  MappingOptions& matchLibraryCalls(bool on);
  MappingOptions& fixParametersBeforeScheduling(bool on);
  // These take "Max", "Min" or "Preserve3Coincident". The first sets both others.
  MappingOptions& scheduleFusionStrategy(const std::string& strategy);
  MappingOptions& outerScheduleFusionStrategy(const std::string& strategy);
  MappingOptions& intraTileScheduleFusionStrategy(const std::string& strategy);
  // NOLINTEND(readability-identifier-naming)

  bool operator==(const MappingOptions&) const = default;

 private:
  std::string preset_;
  std::map<std::string, std::string> changes_;
};

}  // namespace tuneyard::tc
