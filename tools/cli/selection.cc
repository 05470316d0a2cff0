#include "tools/cli/selection.h"

#include "runtime/cache_access.h"
#include "tools/cli/output.h"
#include "tools/cli/request.h"

namespace tuneyard::cli {

std::function<bool(const WinnerRecord&)> selection_of(const Arguments& arguments) {
  const std::string& which = arguments.file;
  const bool has_details =
      !arguments.sizes.empty() || !arguments.entry.empty() || !arguments.scalars.empty();
  if (which.empty() && has_details)
    throw InputError("--size, --entry and --scalar need the file that they are for");
  const std::optional<Timing> timing = timing_named(arguments.timing);
  if (which.empty() && arguments.device == "all" && !timing) return {};
  std::string workload_id;
  std::error_code ignored;
  if (has_details || which.ends_with(".tc") || which.ends_with(".toml") ||
      which.ends_with(".pt2") || std::filesystem::is_regular_file(which, ignored))
    workload_id = WorkloadRecord{workload_of(arguments), timing_of(arguments)}.id();
  return [=, device = arguments.device](const WinnerRecord& record) {
    const Key& key = record.key;
    if (!Device{key.hardware, key.compiler}.matches(device) || (timing && key.timing != *timing))
      return false;
    if (!workload_id.empty()) return key.workload_id() == workload_id;
    return which.empty() || (record.title + " ").starts_with(which + " ") || which == key.id() ||
           which == short_id(record);
  };
}

std::vector<WinnerRecord> selected(std::vector<WinnerRecord> records, const Arguments& arguments) {
  if (const auto selects = selection_of(arguments)) std::erase_if(records, std::not_fn(selects));
  return records;
}

Exit nothing_matches(const Arguments& arguments) {
  const std::string message = "no stored winner matches; 'tuneyard cache list' shows what there is";
  tell("error: " + message);
  if (arguments.json) print_error_document(message);
  return Exit::Miss;
}

}  // namespace tuneyard::cli
