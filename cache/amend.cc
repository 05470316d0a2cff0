#include "cache/amend.h"

#include <algorithm>

#include "cache/baseline.h"
#include "cache/relatives.h"

namespace tuneyard {
namespace {

void check(const message::Amend& amend) {
  for (const Entry& entry : amend.merged) {
    try {
      if (entry.record_type == RecordType::Jobs)
        throw Error("jobs belong to their own coordinator");
      check_entry(entry);
    } catch (const Error& error) {
      throw InputError("cannot take the record {}: {}", entry.key, error.what());
    }
  }
  for (const Entry& entry : amend.removed) {
    if (entry.record_type == RecordType::Trials && entry.key.size() < kKeyIdLength)
      throw InputError("'{}' is not the key of a trial or a winner", entry.key);
  }
  for (const auto* ids : {&amend.pinned, &amend.unpinned}) {
    for (const std::string& id : *ids) {
      if (!is_key_id(id)) throw InputError("'{}' is not the id of a winner", id);
    }
  }
}

/// Its value, or that of the first trial whose key starts so.
std::optional<std::string> find(const CacheReader& store, const Entry& entry) {
  std::optional<std::string> found;
  store.scan({entry.record_type, entry.key}, [&](std::string_view key, std::string_view value) {
    if (entry.record_type == RecordType::Trials || key == entry.key) found = value;
    return false;
  });
  return found;
}

/// The same whichever is merged into which. The baseline is the better one, since only a sweep's
/// user may let it worsen.
WinnerRecord merged(const WinnerRecord& ours, const WinnerRecord& theirs) {
  WinnerRecord best = std::ranges::max(ours, theirs, {}, [](const WinnerRecord& each) {
    return std::tie(each.pinned, each.winner.confirmed, each.winner.provisional,
                    each.unix_milliseconds, each.winner.options, each.winner.plan);
  });
  if (best.winner.candidate() == ours.winner.candidate()) best.binary_digest = ours.binary_digest;
  best.baseline = better_of(ours.baseline, theirs.baseline);
  if (best.owner.empty()) best.owner = std::max(ours.owner, theirs.owner);
  // An earlier export must not bring back what has been found wrong since.
  for (const WinnerRecord* each : {&ours, &theirs}) {
    if (!each->withdrawn || each->winner.options != best.winner.options ||
        each->winner.plan != best.winner.plan)
      continue;
    best.withdrawn = true;
    best.pinned = best.winner.confirmed = best.winner.provisional = false;
  }
  return best;
}

/// Gives the baseline of a winner that is about to go to its other versions.
void hand_on_baseline(Store& store, const std::string& id) {
  for (const WinnerRecord& going : store.winners(id)) {
    for (WinnerRecord& other : store.winners(going.key.prefix())) {
      const Baseline better = better_of(other.baseline, going.baseline);
      if (std::exchange(other.baseline, better).seconds != better.seconds)
        store.write(entry_of(other));
    }
  }
}

bool merge_winner(Store& store, const Entry& entry, bool keeps_binary) {
  WinnerRecord theirs = decode_winner(entry.value);
  // What is imported may be anyone's, and clients would run its binary.
  const std::string binary = keeps_binary ? theirs.binary : "";
  theirs.set_binary("");
  const std::vector<WinnerRecord> ours = store.winners(entry.key);
  WinnerRecord best = ours.empty() ? theirs : merged(ours[0], theirs);
  if (!binary.empty() && best.binary_digest.empty() &&
      best.winner.candidate() == theirs.winner.candidate()) {
    best.set_binary(binary);
    store.add(std::move(best));
    return true;
  }
  const std::string value = encode(best);
  if (!ours.empty() && value == encode(ours[0])) return false;
  store.write({entry.record_type, entry.key, value});
  return true;
}

bool merge(Store& store, const Entry& entry, bool keeps_binary) {
  if (entry.record_type == RecordType::Winners) return merge_winner(store, entry, keeps_binary);
  if (const auto stored = find(store, entry); stored && is_sealed(*stored)) return false;
  store.write(entry);
  return true;
}

}  // namespace

void check_rights(const CacheReader& store, const message::Amend& amend,
                  const Principal& principal) {
  if (principal.rights != Principal::Rights::Own) return;
  check(amend);
  if (!amend.merged.empty())
    throw Error("it takes the role 'admin' to import, since all would believe what is imported");
  const auto require = [&](std::string_view act, const std::vector<WinnerRecord>& records) {
    for (const WinnerRecord& record : records)
      principal.require_right_to(fmt::format("{} the winner of {}", act, record.title),
                                 record.owner);
  };
  for (const std::string& id : amend.pinned)
    require("pin", store.winners(id.substr(0, kKeyPrefixLength)));
  for (const std::string& id : amend.unpinned)
    require("unpin", store.winners(id.substr(0, kKeyPrefixLength)));
  for (const Entry& entry : amend.removed) {
    if (!find(store, entry)) continue;
    std::vector<WinnerRecord> records;
    if (entry.record_type == RecordType::Workloads) {
      // One whose winners have gone is of no use to anyone.
      records = winners_of_workload(store, entry.key);
    } else {
      if (entry.record_type != RecordType::Jobs)
        records = store.winners(entry.key.substr(0, kKeyIdLength));
      if (records.empty()) principal.require_right_to("remove the record " + entry.key, "");
    }
    require("remove", records);
  }
}

int64_t unpin_versions(Store& store, const std::string& prefix, const std::string& kept) {
  int64_t changed = 0;
  for (WinnerRecord& record : store.winners(prefix)) {
    if (record.key.id() == kept || !std::exchange(record.pinned, false)) continue;
    store.write(entry_of(record));
    ++changed;
  }
  return changed;
}

int64_t apply(Store& store, const message::Amend& amend) {
  check(amend);
  int64_t changed = 0;
  for (const Entry& entry : amend.merged)
    changed += merge(store, entry, amend.keeps_binaries) ? 1 : 0;
  for (const std::string& id : amend.unpinned)
    changed += unpin_versions(store, id.substr(0, kKeyPrefixLength), "");
  for (const std::string& id : amend.pinned) {
    for (WinnerRecord& record : store.winners(id)) {
      if (record.withdrawn) continue;
      unpin_versions(store, id.substr(0, kKeyPrefixLength), id);
      changed += std::exchange(record.pinned, true) ? 0 : 1;
      store.write(entry_of(record));
    }
  }
  // All are looked for first, since RocksDB sorts its erased ranges anew for each scan.
  std::vector<Entry> removed = amend.removed;
  std::erase_if(removed, [&](const Entry& entry) { return !find(store, entry); });
  for (const Entry& entry : removed) {
    if (entry.record_type == RecordType::Winners) hand_on_baseline(store, entry.key);
    store.erase(entry.record_type, entry.key);
  }
  return changed + std::ssize(removed);
}

}  // namespace tuneyard
