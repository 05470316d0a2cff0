#include "cache/lookup.h"

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace tuneyard {
namespace {

std::vector<double> logarithms_of_sizes(std::string shapes) {
  std::ranges::replace_if(shapes, [](char c) { return c < '0' || c > '9'; }, ' ');
  std::vector<double> logarithms;
  for (const std::string& word : split(shapes, ' ')) {
    if (const auto size = parse_real(word)) logarithms.push_back(std::log(*size));
  }
  return logarithms;
}

/// Fewer differing fields first, then closer sizes.
std::pair<size_t, double> distance(const Key& a, const Key& b) {
  const std::vector<double> first = logarithms_of_sizes(a.signature.shapes);
  const std::vector<double> second = logarithms_of_sizes(b.signature.shapes);
  double apart = 0;
  for (size_t i = 0; i < std::min(first.size(), second.size()); ++i)
    apart += std::fabs(first[i] - second[i]);
  return {differences(a, b).size(), apart};
}

void explain_miss(const Store& store, const Key& key, Answer& answer) {
  const std::vector<WinnerRecord> relatives = store.winners(key.structure);
  if (relatives.empty()) {
    answer.miss = "this kernel has not been tuned";
    return;
  }
  const auto nearest = std::ranges::min_element(
      relatives, {}, [&](const WinnerRecord& each) { return distance(each.key, key); });
  if (nearest->key.prefix() == key.prefix()) {
    answer.miss = "the stored winner's options are no longer legal";
    return;
  }
  answer.miss = "the nearest entry has " + join(differences(nearest->key, key), ", and ");
  answer.nearest = nearest->winner;
}

}  // namespace

bool Lookup::settles(const JobRequest& request) const {
  using Mode = JobRequest::Mode;
  if (request.only_looks()) return true;
  if (!record || answer.stale || !record->winner.confirmed || request.mode == Mode::Retune)
    return false;
  return request.mode == Mode::Tune || record->satisfies(request.budget);
}

Lookup look_up(const Store& store, const Key& key, const Space& space) {
  Lookup result{.answer = {.hardware = key.hardware}};
  std::vector<WinnerRecord> records = store.winners(key.prefix());
  std::erase_if(records,
                [&](const WinnerRecord& each) { return !space.try_point_of(each.winner.options); });
  if (records.empty()) {
    result.answer.winner.options = space.options_at(space.default_point());
    explain_miss(store, key, result.answer);
    return result;
  }
  // A search that was cut short does not displace a confirmed winner, even a stale one.
  const WinnerRecord& best =
      result.record.emplace(std::ranges::max(records, {}, [&](const WinnerRecord& each) {
        return std::tuple(each.winner.confirmed, each.key == key, each.unix_milliseconds);
      }));
  result.answer.winner = best.winner;
  result.answer.cached = true;
  result.answer.stale = best.key != key;
  return result;
}

std::vector<Device> devices_with_winners(const Store& store, const Analysis& analysis,
                                         Timing timing) {
  std::vector<WinnerRecord> records = store.winners(analysis.structure);
  std::ranges::sort(records, std::greater<>(), &WinnerRecord::unix_milliseconds);
  const Signature signature = signature_of(analysis.kernel);
  std::vector<Device> devices;
  for (const WinnerRecord& record : records) {
    const Key& key = record.key;
    if (key.signature == signature && key.timing == timing &&
        std::ranges::count(devices, key.hardware, &Device::hardware) == 0) {
      devices.push_back({key.hardware, key.compiler});
    }
  }
  return devices;
}

}  // namespace tuneyard
