#include "cache/reader.h"

#include "support/log.h"

namespace tuneyard {

void CacheReader::visit_sound(const message::Scan& range,
                              const std::function<void(std::string_view, std::string_view)>& visit,
                              size_t most) const {
  try {
    scan(range, [&](std::string_view key, std::string_view bytes) {
      try {
        visit(key, bytes);
      } catch (const Error& error) {
        log(LogLevel::Warning, "ignoring the cache's record {}: {}", key, error.what());
      }
      return --most > 0;
    });
  } catch (const ReadError& error) {
    log(LogLevel::Warning, "{}", error.what());
  }
}

std::vector<WinnerRecord> CacheReader::winners(const std::string& prefix,
                                               bool with_binaries) const {
  std::vector<WinnerRecord> records;
  const message::Scan range{.prefix = prefix, .with_binaries = with_binaries};
  visit_sound(range, [&](std::string_view id, std::string_view bytes) {
    WinnerRecord record = decode_winner(bytes);
    if (record.key.id() != id) throw Error("it is filed under another key than its own");
    records.push_back(std::move(record));
  });
  return records;
}

std::vector<WinnerRecord> CacheReader::versions(const Key& key, const std::string& prefix) const {
  std::vector<WinnerRecord> records;
  const message::Scan range{.prefix = prefix, .with_binaries = true};
  visit_sound(range, [&](std::string_view /*id*/, std::string_view bytes) {
    records.push_back(decode_version(bytes, key));
  });
  return records;
}

std::vector<WinnerRecord> CacheReader::winners_from(const std::string& id, size_t most) const {
  std::vector<WinnerRecord> records;
  for (const bool has_wrapped : {false, true}) {
    if (records.size() == most) break;
    const auto keep = [&](std::string_view key, std::string_view bytes) {
      if (!has_wrapped || key < id) records.push_back(decode_winner(bytes));
    };
    visit_sound({.from = has_wrapped ? "" : id}, keep, most - records.size());
  }
  return records;
}

std::vector<WorkloadRecord> CacheReader::workloads(const std::string& prefix) const {
  std::vector<WorkloadRecord> records;
  visit_sound({RecordType::Workloads, prefix},
              [&](std::string_view /*id*/, std::string_view bytes) {
                records.push_back(decode_workload(bytes));
              });
  return records;
}

void CacheReader::visit_trials(const std::string& id,
                               const std::function<void(TrialRecord)>& visit) const {
  visit_sound({RecordType::Trials, id},
              [&](std::string_view /*id*/, std::string_view bytes) { visit(decode_trial(bytes)); });
}

void CacheReader::visit_jobs(const std::function<void(JobRecord)>& visit) const {
  visit_sound({RecordType::Jobs},
              [&](std::string_view /*id*/, std::string_view bytes) { visit(decode_job(bytes)); });
}

std::optional<JobRecord> CacheReader::job(uint64_t number) const {
  std::optional<JobRecord> record;
  visit_sound({RecordType::Jobs, job_key(number)},
              [&](std::string_view /*id*/, std::string_view bytes) { record = decode_job(bytes); });
  return record;
}

}  // namespace tuneyard
