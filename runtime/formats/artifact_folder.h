// A folder of files with a manifest of their checksums. docs/models.md describes it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "support/digester.h"
#include "support/mapped_file.h"

namespace tuneyard {

inline constexpr int kArtifactFormat = 1;
/// The file that lists an artifact's models, with their plans.
inline constexpr const char* kArtifactContents = "models.json";

/// The file with their weights, which may be larger than memory.
inline constexpr const char* kArtifactWeights = "weights.bin";

/// The file with the graph of the model at that position.
inline std::string artifact_graph_file(size_t model) {
  return "graph-" + std::to_string(model) + ".json";
}

/// Readers see the old folder or the whole new one. The names of `files` have no slash.
/// Throws InputError if `folder` has something else in it, and Error.
void write_artifact(const Path& folder, const std::map<std::string, std::string>& files,
                    const ByteSource& weights);

struct ArtifactFiles {
  std::map<std::string, std::string> files;  ///< By name, all but the weights.
  MappedBytes weights;                       ///< A private mapping, of which no page is resident.
  int64_t weight_bytes = 0;
};

/// Throws InputError, which names the file that is missing or has changed.
ArtifactFiles read_artifact(const Path& folder);

}  // namespace tuneyard
