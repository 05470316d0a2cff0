// Records into and out of a cache.
#pragma once

#include "cache/export_file.h"
#include "runtime/client/cache_access.h"

namespace tuneyard {

using RecordCounts = std::map<RecordType, int64_t>;

/// As `CacheReader::winners`, but a damaged file throws ReadError instead of cutting the list
/// short.
std::vector<WinnerRecord> all_winners(const CacheReader& reader);

/// With their workloads.
Export export_of(const CacheReader& reader, std::vector<WinnerRecord> winners);
/// Throws InputError rather than replace a file that is not an export.
void write_export(const Path& file, const Export& contents);

struct Imported {
  RecordCounts offered;
  RecordCounts taken;  ///< The others were there already, or lost to what was.
};

/// Merges an export, or another cache's folder with its trials. Throws InputError, having changed
/// nothing, if it is neither.
Imported import_from(const Path& source, CacheAccess& cache);

/// Makes `folder`, which must be new or empty, a cache with all the records but the jobs. It
/// appears only once it is whole and on disk.
RecordCounts back_up(const CacheReader& reader, const Path& folder);

}  // namespace tuneyard
