// A file that programs add their winners to. It is an export, except that a key may have several
// winners, and that it may be empty or missing.
#pragma once

#include "cache/export_file.h"
#include "support/files.h"

namespace tuneyard {

/// Throws InputError if it is anything else.
Export read_winners_file(const Path& file);

/// Makes it if need be. Throws unless it can be added to.
void prepare_winners_file(const Path& file);

/// A winner takes the place of one with the same key and options. Other processes may do the same
/// meanwhile, and readers see the old file or the whole new one.
void add_to_winners_file(const Path& file, const Export& more);

}  // namespace tuneyard
