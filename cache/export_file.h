// Winners and their workloads as JSON text, in a fixed order. docs/cache.md describes the format.
#pragma once

#include <string>
#include <vector>

#include "cache/records.h"
#include "tunable/options_json.h"

namespace tuneyard {

inline constexpr std::string_view kExportKind = "tuneyard cache export";
inline constexpr int kExportFormat = 1;
inline constexpr int64_t kLongestExport = int64_t{1} << 30;

struct Export {
  std::vector<WinnerRecord> winners;
  std::map<std::string, WorkloadRecord> workloads;  ///< By `Key::workload_id`.
};

/// As an export has it.
Json to_json(const WinnerRecord& record);

std::string to_text(const Export& contents);

/// Throws InputError, whose message calls the text `origin`.
Export parse_export(const std::string& text, const std::string& origin);

}  // namespace tuneyard
