// A folder of files with a manifest of their checksums. docs/models.md describes it.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "support/files.h"

namespace tuneyard {

inline constexpr int kArtifactFormat = 1;
/// The file that lists an artifact's models, with their plans.
inline constexpr const char* kArtifactContents = "models.json";

/// The file with the graph of the model at that position.
inline std::string artifact_graph_file(size_t model) {
  return "graph-" + std::to_string(model) + ".json";
}

/// Readers see the old folder or the whole new one. The names of `files` have no slash.
/// Throws InputError if `folder` has something else in it, and Error.
void write_artifact(const Path& folder, const std::map<std::string, std::string_view>& files);

/// Every file, by name. Throws InputError, which names the one that is missing or has changed.
std::map<std::string, std::string> read_artifact(const Path& folder);

}  // namespace tuneyard
