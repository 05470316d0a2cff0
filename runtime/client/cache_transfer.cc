#include "runtime/client/cache_transfer.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <fstream>

#include "cache/table.h"
#include "support/log.h"
#include "support/text_stream.h"
#include "tunable/tunable.h"

namespace tuneyard {
namespace {

namespace fs = std::filesystem;

std::string encode_as_imported(WorkloadRecord record) {
  record.workload.is_imported = kind_of(record.workload).is_users_code;
  return encode(record);
}

/// Nothing is sent until the whole file has been read and checked.
Imported import_export(const Path& file, CacheAccess& cache) {
  SpillMap winners;
  SpillMap workloads;
  const std::unique_ptr<std::streambuf> buffer = open_text_file(file);
  std::istream text(buffer.get());
  read_export(
      text, file.string(),
      {[&](const WinnerRecord& record) { winners.append(record.key.id() + encode(record)); },
       [&](const std::string& id, WorkloadRecord record) {
         workloads.put(id, encode_as_imported(std::move(record)));
       }});
  Imported imported{{{RecordType::Workloads, 0}, {RecordType::Winners, 0}}};
  AmendBatcher batcher(cache, &message::Amend::merged);
  const auto offer = [&](RecordType type, std::string_view key, std::string_view value) {
    ++imported.offered[type];
    batcher.add({type, std::string(key), std::string(value)});
  };
  workloads.visit([&](std::string_view id, std::string_view bytes) {
    offer(RecordType::Workloads, id, bytes);
  });
  imported.taken[RecordType::Workloads] = batcher.finish();
  winners.visit([&](std::string_view /*number*/, std::string_view both) {
    offer(RecordType::Winners, both.substr(0, kKeyIdLength), both.substr(kKeyIdLength));
  });
  imported.taken[RecordType::Winners] = batcher.finish();
  return imported;
}

Imported import_folder(const Path& path, CacheAccess& cache, bool is_trusted) {
  const CacheFolder folder(path);
  if (!has_table(folder.winners()))
    throw InputError("{} is not a cache folder or a backup of one", path.string());
  const Store other = Store::open_to_read(folder, true);
  Imported imported;
  AmendBatcher batcher(cache, &message::Amend::merged, is_trusted);
  for (const RecordType type : {RecordType::Workloads, RecordType::Trials, RecordType::Winners}) {
    other.scan({.record_type = type, .with_binaries = is_trusted},
               [&](std::string_view key, std::string_view value) {
                 Entry entry{type, std::string(key), std::string(value)};
                 try {
                   check_entry(entry);
                 } catch (const Error& error) {
                   log(LogLevel::Warning, "leaving out the record {}: {}", key, error.what());
                   return true;
                 }
                 if (type == RecordType::Workloads && !is_trusted)
                   entry.value = encode_as_imported(decode_workload(value));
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
  copy.visit_winners("", [&](const WinnerRecord& listed) {
    if (listed.binary_digest.empty()) return;
    for (WinnerRecord& whole : reader.winners(listed.key.id(), /*with_binaries=*/true))
      copy.put(std::move(whole));
  });
  copy.sync();
  return counts;
}

RecordCounts copy_snapshot(CoordinatorClient& coordinator, const CacheFolder& folder) {
  StoreCopy copy(folder.path() / "incoming");
  for (uint64_t part = 0, parts = 1; part < parts; ++part) {
    const auto chunk = coordinator.ask<message::Chunk>(message::Copy{"", 1, part});
    if (chunk.parts == 0)
      throw Error("the coordinator has restarted, or cannot take a snapshot; its log says which");
    copy.append(chunk.file, chunk.bytes);
    parts = chunk.parts;
  }
  copy.install(folder);
  // This also checks every block.
  const Store store = Store::open_to_read(folder, true);
  RecordCounts counts;
  for (const RecordType type :
       {RecordType::Winners, RecordType::Workloads, RecordType::Trials, RecordType::Jobs}) {
    store.scan({type}, [&](std::string_view /*key*/, std::string_view /*value*/) {
      ++counts[type];
      return true;
    });
  }
  return counts;
}

RecordCounts make_backup(const Path& folder,
                         const std::function<RecordCounts(const CacheFolder&)>& fill) {
  std::error_code error;
  const Path place = fs::absolute(folder / "").lexically_normal().parent_path();
  if (fs::exists(place, error) && !(fs::is_directory(place, error) && fs::is_empty(place, error)))
    throw InputError("{} is in the way; name a new or empty folder", folder.string());
  const Path draft = fmt::format("{}.{}.part", place.string(), getpid());
  const Watchdog watchdog(draft);
  try {
    RecordCounts counts = fill(CacheFolder(draft));
    fs::rename(draft, place, error);
    if (error) throw Error("cannot make the folder {}: {}", folder.string(), error.message());
    sync_to_disk(place.parent_path());
    return counts;
  } catch (const Error&) {
    fs::remove_all(draft, error);
    throw;
  }
}

/// In one scan from the first to the last, since a coordinator would be slow to answer for each.
void add_workloads(const CacheReader& reader, const SpillMap& ids, ExportWriter& writer) {
  std::string first;
  std::string last;
  ids.visit([&](std::string_view id, std::string_view /*value*/) {
    if (first.empty()) first = id;
    last = id;
  });
  if (first.empty()) return;
  const message::Scan range{.record_type = RecordType::Workloads, .from = first};
  reader.scan(range, [&](std::string_view id, std::string_view bytes) {
    if (!ids.find(id)) return id < last;
    std::optional<WorkloadRecord> record;
    try {
      record = decode_workload(bytes);
    } catch (const Error& error) {
      log(LogLevel::Warning, "leaving out the record {}: {}", id, error.what());
    }
    if (record) writer.add(id, *record);
    return id < last;
  });
}

void require_replaceable(const Path& file) {
  std::error_code ignored;
  if (!fs::exists(file, ignored)) return;
  std::array<char, 256> start{};
  const bool is_file = fs::is_regular_file(file, ignored);
  if (is_file) std::ifstream(file).read(start.data(), start.size() - 1);
  if (!is_file || (fs::file_size(file, ignored) > 0 &&
                   std::string_view(start.data()).find(kExportKind) == std::string::npos))
    throw InputError("{} is not an export, so it will not be replaced", file.string());
}

}  // namespace

int64_t write_export(const CacheReader& reader, const WinnerFilter& selects, const ByteSink& sink) {
  ExportWriter writer(sink);
  SpillMap workload_ids;
  int64_t count = 0;
  reader.visit_winners("", [&](const WinnerRecord& record) {
    if (selects && !selects(record)) return;
    writer.add(record);
    workload_ids.put(record.key.workload_id());
    ++count;
  });
  if (selects && count == 0) return 0;
  add_workloads(reader, workload_ids, writer);
  writer.finish();
  return count;
}

int64_t write_export(const CacheReader& reader, const WinnerFilter& selects, const Path& file) {
  require_replaceable(file);
  DraftFile draft(file);
  // A long export may well be interrupted.
  const Watchdog watchdog(fs::absolute(draft.draft()));
  const int64_t count =
      write_export(reader, selects, [&](std::string_view bytes) { draft.write(bytes); });
  if (selects && count == 0) return 0;
  draft.sync();
  draft.commit();
  return count;
}

Imported import_from(const Path& source, CacheAccess& cache) {
  std::error_code ignored;
  return fs::is_directory(source, ignored) ? import_folder(source, cache, false)
                                           : import_export(source, cache);
}

Imported restore_from(const Path& backup, CacheAccess& cache) {
  return import_folder(backup, cache, true);
}

RecordCounts back_up(const CacheReader& reader, const Path& folder) {
  return make_backup(folder, [&](const CacheFolder& draft) { return copy_records(reader, draft); });
}

RecordCounts back_up_exactly(CoordinatorClient& coordinator, const Path& folder) {
  return make_backup(folder,
                     [&](const CacheFolder& draft) { return copy_snapshot(coordinator, draft); });
}

}  // namespace tuneyard
