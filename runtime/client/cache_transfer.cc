#include "runtime/client/cache_transfer.h"

#include <unistd.h>

#include <array>
#include <fstream>

#include "cache/table.h"
#include "support/log.h"
#include "tunable/tunable.h"

namespace tuneyard {
namespace {

namespace fs = std::filesystem;

std::string encode_as_imported(WorkloadRecord record) {
  record.workload.is_imported = kind_of(record.workload).is_users_code;
  return encode(record);
}

Imported import_export(const Path& file, CacheAccess& cache) {
  const Export contents = parse_export(read_text_file(file, kLongestExport), file.string());
  Imported imported{{{RecordType::Workloads, std::ssize(contents.workloads)},
                     {RecordType::Winners, std::ssize(contents.winners)}}};
  AmendBatcher batcher(cache, &message::Amend::merged);
  for (const auto& [id, record] : contents.workloads)
    batcher.add({RecordType::Workloads, id, encode_as_imported(record)});
  imported.taken[RecordType::Workloads] = batcher.finish();
  for (const WinnerRecord& record : contents.winners) batcher.add(entry_of(record));
  imported.taken[RecordType::Winners] = batcher.finish();
  return imported;
}

Imported import_folder(const Path& path, CacheAccess& cache) {
  const CacheFolder folder(path);
  if (!has_table(folder.winners()))
    throw InputError("{} is not a cache folder or a backup of one", path.string());
  const Store other = Store::open_to_read(folder, true);
  Imported imported;
  AmendBatcher batcher(cache, &message::Amend::merged);
  for (const RecordType type : {RecordType::Workloads, RecordType::Trials, RecordType::Winners}) {
    other.scan({type}, [&](std::string_view key, std::string_view value) {
      Entry entry{type, std::string(key), std::string(value)};
      try {
        check_entry(entry);
      } catch (const Error& error) {
        log(LogLevel::Warning, "leaving out the record {}: {}", key, error.what());
        return true;
      }
      if (type == RecordType::Workloads) entry.value = encode_as_imported(decode_workload(value));
      ++imported.offered[type];
      batcher.add(std::move(entry));
      return true;
    });
    imported.taken[type] = batcher.finish();
  }
  return imported;
}

RecordCounts copy_records(const CacheReader& reader, const CacheFolder& folder) {
  Store copy = Store::open(folder);
  RecordCounts counts;
  // Winners go first, so that none that is stored meanwhile lacks its workload or its trials.
  for (const RecordType type : {RecordType::Winners, RecordType::Workloads, RecordType::Trials}) {
    reader.scan({type}, [&](std::string_view key, std::string_view value) {
      copy.write({type, std::string(key), std::string(value)});
      ++counts[type];
      return true;
    });
  }
  for (const WinnerRecord& listed : copy.winners("")) {
    if (listed.binary_digest.empty()) continue;
    for (WinnerRecord& whole : reader.winners(listed.key.id(), /*with_binaries=*/true))
      copy.put(std::move(whole));
  }
  copy.sync();
  return counts;
}

}  // namespace

std::vector<WinnerRecord> all_winners(const CacheReader& reader) {
  reader.scan({.keys_only = true}, [](std::string_view, std::string_view) { return true; });
  return reader.winners("");
}

Export export_of(const CacheReader& reader, std::vector<WinnerRecord> winners) {
  Export contents{std::move(winners)};
  for (const WinnerRecord& record : contents.winners) {
    const std::string id = record.key.workload_id();
    if (contents.workloads.contains(id)) continue;
    for (WorkloadRecord& workload : reader.workloads(id))
      contents.workloads[id] = std::move(workload);
  }
  return contents;
}

void write_export(const Path& file, const Export& contents) {
  std::error_code ignored;
  if (fs::exists(file, ignored)) {
    std::array<char, 256> start{};
    const bool is_file = fs::is_regular_file(file, ignored);
    if (is_file) std::ifstream(file).read(start.data(), start.size() - 1);
    if (!is_file || (fs::file_size(file, ignored) > 0 &&
                     std::string_view(start.data()).find(kExportKind) == std::string::npos))
      throw InputError("{} is not an export, so it will not be replaced", file.string());
  }
  replace_file(file, {to_text(contents)});
  sync_to_disk(file);
}

Imported import_from(const Path& source, CacheAccess& cache) {
  std::error_code ignored;
  return fs::is_directory(source, ignored) ? import_folder(source, cache)
                                           : import_export(source, cache);
}

RecordCounts back_up(const CacheReader& reader, const Path& folder) {
  std::error_code error;
  const Path place = fs::absolute(folder / "").lexically_normal().parent_path();
  if (fs::exists(place, error) && !(fs::is_directory(place, error) && fs::is_empty(place, error)))
    throw InputError("{} is in the way; name a new or empty folder", folder.string());
  const Path draft = fmt::format("{}.{}.part", place.string(), getpid());
  try {
    RecordCounts counts = copy_records(reader, CacheFolder(draft));
    fs::rename(draft, place, error);
    if (error) throw Error("cannot make the folder {}: {}", folder.string(), error.message());
    sync_to_disk(place.parent_path());
    return counts;
  } catch (const Error&) {
    fs::remove_all(draft, error);
    throw;
  }
}

}  // namespace tuneyard
