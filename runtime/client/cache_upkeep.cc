#include "runtime/client/cache_upkeep.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "support/version.h"
#include "tunable/tunable.h"

namespace tuneyard {
namespace {

bool is_legal(const CacheReader& reader, const WinnerRecord& record) {
  try {
    for (const WorkloadRecord& stored : reader.workloads(record.key.workload_id())) {
      make_tunable(stored.workload)->space(record.key.hardware)->point_of(record.winner.options);
    }
    return true;
  } catch (const InputError&) {
    return false;
  }
}

/// Between different compilers, or headers, only the date can tell.
bool supersedes(const WinnerRecord& later, const WinnerRecord& earlier) {
  const Key& a = later.key;
  const Key& b = earlier.key;
  if (!later.winner.confirmed) return false;
  if (a.generator != b.generator) return a.generator > b.generator;
  const std::string ours = a.compiler.substr(0, a.compiler.find(", headers "));
  const std::string theirs = b.compiler.substr(0, b.compiler.find(", headers "));
  if (ours == theirs || ours.substr(0, ours.find(' ')) != theirs.substr(0, theirs.find(' ')))
    return later.unix_milliseconds > earlier.unix_milliseconds;
  return is_older(theirs, ours);
}

struct TrialSpan {
  int64_t count = 0;
  int64_t last_milliseconds = 0;
};

std::map<std::string, TrialSpan> trials_by_id(const CacheReader& reader) {
  std::map<std::string, TrialSpan> spans;
  reader.scan({.record_type = RecordType::Trials, .keys_only = true},
              [&](std::string_view key, std::string_view /*value*/) {
                TrialSpan& span = spans[std::string(key.substr(0, kKeyIdLength))];
                span = {span.count + 1, unix_milliseconds_of_trial(key)};
                return true;
              });
  return spans;
}

}  // namespace

Verification verify(const CacheReader& reader) {
  Verification result;
  for (const RecordType type :
       {RecordType::Winners, RecordType::Workloads, RecordType::Trials, RecordType::Jobs}) {
    const auto examine = [&](std::string_view key, std::string_view value) {
      try {
        check_entry({type, std::string(key), std::string(value)});
        ++result.sound[type];
      } catch (const Error& error) {
        result.problems.push_back({Entry{type, std::string(key)}, error.what()});
      }
      return true;
    };
    try {
      reader.scan({type}, examine);
    } catch (const ReadError& error) {
      result.problems.push_back({std::nullopt, error.what()});
    }
  }
  if (!result.problems.empty()) return result;
  for (const WinnerRecord& record : reader.winners("")) {
    if (!is_legal(reader, record)) result.illegal.push_back(record.key.id());
  }
  return result;
}

PrunePlan plan_prune(const CacheReader& reader, const PruneRule& rule) {
  const std::vector<WinnerRecord> winners = all_winners(reader);
  std::map<std::string, TrialSpan> trials = trials_by_id(reader);
  std::map<std::string, std::vector<const WinnerRecord*>> versions;  // By prefix.
  for (const WinnerRecord& record : winners) versions[record.key.prefix()].push_back(&record);
  const auto is_superseded = [&](const WinnerRecord& record) {
    return std::ranges::any_of(versions[record.key.prefix()], [&](const WinnerRecord* other) {
      return supersedes(*other, record);
    });
  };
  const auto is_old = [&](int64_t date) {
    return rule.before_milliseconds == 0 || date < rule.before_milliseconds;
  };

  PrunePlan plan;
  const auto remove_trials = [&](const std::string& id, const TrialSpan& span) {
    plan.trials += span.count;
    if (span.count > 0 && is_key_id(id)) plan.removed.push_back({RecordType::Trials, id});
  };
  std::set<std::string> needed;
  std::set<std::string> bereft;
  for (const WinnerRecord& record : winners) {
    const std::string id = record.key.id();
    const TrialSpan span = std::exchange(trials[id], {});
    const bool matches = (!rule.selects || rule.selects(record)) &&
                         is_old(std::max({record.unix_milliseconds, record.audited_milliseconds,
                                          span.last_milliseconds})) &&
                         (!rule.superseded || is_superseded(record));
    plan.pins_kept += matches && record.pinned ? 1 : 0;
    if (matches && !record.pinned) remove_trials(id, span);
    const bool goes = matches && !record.pinned && !rule.keeps_winners;
    (goes ? bereft : needed).insert(record.key.workload_id());
    if (!goes) continue;
    plan.winners.push_back(record);
    plan.removed.push_back({RecordType::Winners, id});
  }
  for (const std::string& id : bereft) {
    if (!needed.contains(id)) plan.removed.push_back({RecordType::Workloads, id});
  }
  // What is left are the trials of searches that failed, or are under way.
  for (const auto& [id, span] : trials) {
    if (!rule.selects && !rule.superseded && rule.before_milliseconds > 0 &&
        is_old(span.last_milliseconds))
      remove_trials(id, span);
  }
  return plan;
}

}  // namespace tuneyard
