// The Auto-Tuning Association's T4 results format, version 1.0.0.
#pragma once

#include <string>

#include "cache/reader.h"
#include "tunable/tunable.h"

namespace tuneyard {

/// An entry for each configuration that has been tried for the key's workload and hardware class,
/// with its latest result. Of several versions, only the one tried last counts.
std::string t4_results(const CacheReader& reader, const Key& key, const Tunable& tunable);

/// How many results a text has, if it is a T4 file.
std::optional<size_t> count_t4_results(const std::string& text);

}  // namespace tuneyard
