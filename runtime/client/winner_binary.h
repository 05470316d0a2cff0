// Lets a machine with no Triton run a winner that Triton printed.
#pragma once

#include <string>

#include "cache/records.h"
#include "kernels/binary_cache.h"

namespace tuneyard {

/// If `record` has a binary, `cache` then gives that for `source`, which must be what its options
/// generate. Throws Error.
void adopt_binary(const WinnerRecord& record, const std::string& source, const Toolchain& toolchain,
                  const BinaryCache& cache);

/// For such a winner that has failed to compile or to load, and gives way to the default options.
void warn_of_unusable_winner(const std::string& title, const Error& reason);

}  // namespace tuneyard
