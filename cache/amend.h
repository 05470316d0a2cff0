// The changes that users make to a store: merging, pinning and removing.
#pragma once

#include "cache/store.h"

namespace tuneyard {

/// Returns how many of the changes had an effect; the caller syncs. Throws InputError, having
/// changed nothing, if one of them is unsound.
int64_t apply(Store& store, const message::Amend& amend);

/// Throws Error unless all that `amend` would change is `principal`'s to change.
void check_rights(const CacheReader& store, const message::Amend& amend,
                  const Principal& principal);

/// Leaves no pin on any version of a winner, except perhaps on the one with the id `kept`.
int64_t unpin_versions(Store& store, const std::string& prefix, const std::string& kept);

}  // namespace tuneyard
