#pragma once

#include <string>

#include "support/files.h"

namespace tuneyard::graph {

/// The graph in a .pt2 file, as our JSON. Only PyTorch can read its archives, so this runs a
/// Python. Throws InputError for a bad file, and Error if no Python can read it.
std::string read_export(const Path& path);

}  // namespace tuneyard::graph
