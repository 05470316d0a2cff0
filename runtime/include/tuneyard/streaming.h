// For front ends of models whose weights lie in mapped files. docs/streaming.md has the whole.
#pragma once

#include <string>

#include "tuneyard/tensors.h"

namespace tuneyard::tt {

/// If `config` has `ram_budget_bytes`, it gets the positions of the weights that a plan may stream.
/// `compile` does this itself. `query` has no weights, so its caller must.
TUNEYARD_API std::string with_mapped_weights(const std::string& config, tc::Tensors weights);

/// Asks Linux to reclaim the pages of those that lie in mapped files. No value changes.
TUNEYARD_API void page_out(tc::Tensors tensors);

}  // namespace tuneyard::tt
