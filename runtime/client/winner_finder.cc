#include "runtime/client/winner_finder.h"

#include <array>

#include "cache/redis_copy.h"
#include "support/log.h"

namespace tuneyard {
namespace {

constexpr size_t kMostRemembered = 4096;
constexpr double kBreakSeconds = 30;
/// Redis may have to be dialled, greeted and asked, and the coordinator needs time after that.
constexpr double kRedisStepsPerLookup = 6;

auto worth_of(const Lookup& lookup) {
  const Answer& answer = lookup.answer;
  return std::tuple(answer.pinned, answer.winner.is_complete(), answer.cached && !answer.stale,
                    answer.winner.confirmed, answer.cached);
}

bool is_final(const Lookup& lookup) {
  return lookup.answer.pinned || (lookup.answer.winner.confirmed && !lookup.answer.stale);
}

}  // namespace

std::string_view name_of(Tier tier) {
  constexpr std::array kNames{"none", "memory", "local", "redis", "coordinator", "fetched"};
  return kNames.at(static_cast<size_t>(tier));
}

FetchedWinners fetched_winners(const ClientSettings& settings) {
  const bool is_of_redis = settings.coordinator.empty() && settings.redis;
  return {settings.cache, is_of_redis ? settings.redis->describe() : settings.coordinator};
}

WinnerFinder::WinnerFinder(ClientSettings settings, double memory_seconds)
    : settings_(std::move(settings)),
      memory_seconds_(memory_seconds),
      fetched_(fetched_winners(settings_)),
      winners_folder_(settings_.cache.winners()) {
  if (!settings_.coordinator.empty())
    check_address(settings_.coordinator, settings_.insecure || settings_.credentials);
  if (settings_.redis)
    redis_.emplace(*settings_.redis, settings_.lookup_seconds / kRedisStepsPerLookup);
}

std::vector<WinnerRecord> WinnerFinder::Breaker::through(
    const std::function<std::vector<WinnerRecord>()>& fetch) {
  if (closes_at > 0 && monotonic_seconds() < closes_at) return {};
  try {
    std::vector<WinnerRecord> records = fetch();
    *this = {};
    return records;
  } catch (const Error& error) {
    closes_at = monotonic_seconds() + kBreakSeconds;
    if (std::exchange(failure, error.what()).empty())
      log(LogLevel::Warning, "{}; going on without it", error.what());
    return {};
  }
}

// Each change to the winners ends in a flush, which makes a file and so dates the folder.
const Store& WinnerFinder::local() {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::file_time_type changed = fs::last_write_time(winners_folder_, ignored);
  if (snapshot_of_ == changed) return *snapshot_;
  // File times are coarse, so a change just after a recent one might not show.
  const bool has_settled =
      changed < fs::file_time_type::clock::now() - std::chrono::milliseconds(50);
  snapshot_of_ = has_settled ? std::optional(changed) : std::nullopt;
  return snapshot_.emplace(Store::open_for_lookups(settings_.cache));
}

std::vector<WinnerRecord> WinnerFinder::from_redis(const Key& key, const std::string& prefix) {
  if (!redis_) return {};
  return redis_breaker_.through([&] {
    std::vector<WinnerRecord> records = fetch_winners(*redis_, key, prefix);
    // A Redis that lacks them may just have been emptied.
    if (!records.empty() || settings_.coordinator.empty()) fetched_.keep(prefix, records);
    return records;
  });
}

std::vector<WinnerRecord> WinnerFinder::from_coordinator(const std::string& prefix,
                                                         double deadline) {
  if (settings_.coordinator.empty()) return {};
  return coordinator_breaker_.through([&] {
    // After a failure it is dropped, or a late reply would be taken for the next one.
    auto coordinator =
        coordinator_ ? std::move(coordinator_) : std::make_unique<CoordinatorClient>(settings_);
    const bool is_of_one_case = prefix.size() == kKeyPrefixLength;
    std::vector<WinnerRecord> records =
        RemoteCache(*coordinator, deadline).winners(prefix, /*with_binaries=*/is_of_one_case);
    coordinator_ = std::move(coordinator);
    if (is_of_one_case) fetched_.keep(prefix, records);
    return records;
  });
}

const std::string& WinnerFinder::outage() const {
  return (settings_.coordinator.empty() ? redis_breaker_ : coordinator_breaker_).failure;
}

std::vector<WinnerRecord> WinnerFinder::relatives(const std::string& structure, double deadline) {
  std::vector<WinnerRecord> records = local().winners(structure);
  std::ranges::move(from_coordinator(structure, deadline), std::back_inserter(records));
  if (!outage().empty())
    std::ranges::move(fetched_.with_structure(structure), std::back_inserter(records));
  return records;
}

TieredLookup WinnerFinder::find(const Key& key, const Space& space) {
  const double now = monotonic_seconds();
  const double deadline = now + settings_.lookup_seconds;
  const std::string id = key.id();
  const std::string prefix = id.substr(0, kKeyPrefixLength);
  const std::lock_guard lock(mutex_);
  if (const auto known = memory_.find(id); known != memory_.end() && now < known->second.first) {
    // A user's own space may be another than it was, under the same key.
    const TieredLookup& found = known->second.second;
    if (!space.is_fallible()) return found;
    if (Lookup again = choose_among({*found.record}, key, space);
        again.record && !again.answer.stale)
      return {std::move(again), Tier::Memory};
  }

  TieredLookup best;
  const auto consider = [&](Tier tier, std::vector<WinnerRecord> records) {
    if (records.empty()) return false;
    Lookup lookup = choose_among(std::move(records), key, space);
    if (worth_of(lookup) > worth_of(best)) best = {std::move(lookup), tier};
    return is_final(best);
  };
  const bool is_settled = consider(Tier::Local, local().versions(key, prefix)) ||
                          consider(Tier::Redis, from_redis(key, prefix)) ||
                          consider(Tier::Coordinator, from_coordinator(prefix, deadline)) ||
                          (!outage().empty() && consider(Tier::Fetched, fetched_.versions(key)));
  if (!best.record) {
    best = {choose_among({}, key, space)};
    std::vector<WinnerRecord> others = relatives(key.structure, deadline);
    explain_miss(others, key, best.answer);
    if (!outage().empty())
      best.answer.miss = fmt::format("{}, and this machine has no copy of a winner", outage());
    best.neighbour = of_nearby_shape(std::move(others), key);
  } else if ((is_settled || best.answer.winner.provisional) && memory_seconds_ > 0) {
    if (memory_.size() >= kMostRemembered) memory_.clear();
    memory_[id] = {now + memory_seconds_, {best, Tier::Memory}};
  }
  return best;
}

void WinnerFinder::forget(const Key& key) {
  const std::lock_guard lock(mutex_);
  memory_.erase(key.id());
}

std::vector<WinnerRecord> WinnerFinder::winners_of(const std::string& structure) {
  const double deadline = monotonic_seconds() + settings_.lookup_seconds;
  const std::lock_guard lock(mutex_);
  return relatives(structure, deadline);
}

std::vector<Device> WinnerFinder::devices_with_winners(const Summary& summary, Timing timing) {
  return devices_among(winners_of(summary.structure), summary, timing);
}

}  // namespace tuneyard
