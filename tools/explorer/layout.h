// Where the boxes and arrows of a graph go, as Graphviz's dot lays them out.
#pragma once

#include <stop_token>
#include <string>

#include "support/json.h"

namespace tuneyard::explorer {

/// `sketch` has only numbers, so no name of a user's reaches dot:
///
///     {"boxes": [[width, height, frame], ...], "frames": [parent, ...], "edges": [[from, to],
///     ...]}
///
/// A frame's parent comes before it, and -1 stands for none. The result is dot's own JSON, in which
/// box 3 is called "n3" and frame 3 "cluster3". Throws InputError, and Error if dot is missing.
std::string lay_out(const Json& sketch, const std::stop_token& stop);

}  // namespace tuneyard::explorer
