#include "cache/lookup.h"

#include <algorithm>

#include "cache/baseline.h"
#include "support/text.h"

namespace tuneyard {
namespace {

/// Whether a winner's searches have been as long as `request` asks.
bool has_searched_enough(const Lookup& lookup, const JobRequest& request) {
  using Mode = JobRequest::Mode;
  if (!lookup.record || lookup.answer.stale || request.mode == Mode::Retune) return false;
  return request.mode == Mode::Tune || lookup.record->satisfies(request.budget);
}

}  // namespace

void explain_miss(const std::vector<WinnerRecord>& relatives, const Key& key, Answer& answer) {
  if (relatives.empty()) {
    answer.miss = "it has not been tuned";
    return;
  }
  const WinnerRecord* nearest = nearest_first(relatives, key)[0];
  if (nearest->key.has_case_of(key)) {
    answer.miss = nearest->withdrawn ? "the stored winner gave a wrong result, and was withdrawn"
                                     : "the stored winner's options are no longer legal";
    return;
  }
  answer.miss = "the nearest entry has " + join(differences(nearest->key, key), ", and ");
  if (!nearest->withdrawn) answer.nearest = nearest->winner;
}

bool Lookup::settles(const JobRequest& request) const {
  if (request.mode == JobRequest::Mode::Query || request.budget.trials == 0 || answer.pinned)
    return true;
  return answer.winner.confirmed && has_searched_enough(*this, request);
}

bool Lookup::only_needs_retiming(const JobRequest& request) const {
  return answer.winner.provisional && has_searched_enough(*this, request);
}

bool Lookup::yields_to(const Winner& winner) const {
  if (answer.pinned) return false;
  if (winner.provisional) return !answer.winner.confirmed || answer.stale;
  return winner.confirmed || !answer.winner.is_complete();
}

Lookup choose_among(std::vector<WinnerRecord> records, const Key& key, const Space& space) {
  // A search that was cut short does not displace a complete one's winner, even a stale one.
  std::ranges::sort(records, std::greater<>(), [&](const WinnerRecord& each) {
    return std::tuple(each.pinned, each.winner.is_complete(), each.key == key,
                      each.unix_milliseconds);
  });
  Lookup result{.answer = {.hardware = key.hardware}};
  Answer& answer = result.answer;
  for (WinnerRecord& each : records) {
    result.baseline = better_of(result.baseline, each.baseline);
    if (!result.record && !each.withdrawn && space.allows(each.winner.options))
      result.record = std::move(each);
  }
  answer.baseline_seconds = result.baseline.seconds;
  if (!result.record) {
    answer.winner.options = space.options_at(space.default_point());
    return result;
  }
  answer.winner = result.record->winner;
  answer.cached = true;
  answer.stale = result.record->key != key || result.record->edition != space.edition;
  answer.pinned = result.record->pinned;
  return result;
}

Lookup find_winner(const CacheReader& store, const Key& key, const Space& space) {
  return choose_among(store.versions(key, key.prefix()), key, space);
}

Lookup look_up(const CacheReader& store, const Key& key, const Space& space) {
  Lookup result = find_winner(store, key, space);
  if (!result.record) explain_miss(winners_near(store, key), key, result.answer);
  return result;
}

std::vector<Device> devices_among(std::vector<WinnerRecord> records, const Summary& summary,
                                  Timing timing) {
  std::ranges::sort(records, std::greater<>(), &WinnerRecord::unix_milliseconds);
  std::vector<Device> devices;
  for (const WinnerRecord& record : records) {
    const Key& key = record.key;
    if (key.signature == summary.signature && key.timing == timing &&
        std::ranges::count(devices, key.hardware, &Device::hardware) == 0) {
      devices.push_back({key.hardware, key.compiler});
    }
  }
  return devices;
}

std::vector<Device> devices_with_winners(const CacheReader& store, const Summary& summary,
                                         Timing timing) {
  const std::string id = Key::of(summary, {}, timing).workload_id();
  return devices_among(winners_of_workload(store, id), summary, timing);
}

}  // namespace tuneyard
