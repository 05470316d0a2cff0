#include "runtime/api/model/shape_counts.h"

#include <algorithm>

namespace tuneyard::tt {
namespace {

/// Hot sizes have one call in this many, or more.
constexpr int64_t kHotShare = 10;
constexpr int kMostHot = 8;
constexpr size_t kMostEntries = 4096;
constexpr size_t kLeaders = 16;

}  // namespace

bool ShapeCounts::count(const Shape& sizes) {
  // Sizes with the share that makes them hot outlive this.
  if (entries_.size() == kMostEntries && !entries_.contains(sizes)) {
    const int64_t rare = 2 * calls_ / static_cast<int64_t>(kMostEntries);
    std::erase_if(entries_, [&](const auto& each) {
      return !each.second.is_hot && each.second.calls <= rare;
    });
  }
  Entry& entry = entries_.try_emplace(sizes, Entry{sizes}).first->second;
  ++entry.calls;
  ++calls_;
  if (entry.is_hot || hot_ == kMostHot || entry.calls < kLeastHotCalls ||
      kHotShare * entry.calls < calls_)
    return false;
  ++hot_;
  return entry.is_hot = true;
}

std::vector<ShapeCounts::Entry> ShapeCounts::leaders() const {
  std::vector<Entry> all;
  all.reserve(entries_.size());
  for (const auto& [sizes, entry] : entries_) all.push_back(entry);
  std::ranges::stable_sort(all, std::greater(), &Entry::calls);
  const auto rest = all.begin() + std::min(std::ssize(all), std::ptrdiff_t{kLeaders});
  all.erase(std::remove_if(rest, all.end(), [](const Entry& each) { return !each.is_hot; }),
            all.end());
  return all;
}

}  // namespace tuneyard::tt
