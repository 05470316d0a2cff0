#include "runtime/client/cache_access.h"

namespace tuneyard {

std::string short_id(const WinnerRecord& record) {
  constexpr size_t kLength = 12;
  return digest(record.key.id()).substr(0, kLength);
}

CacheAccess::CacheAccess(ClientSettings settings, bool with_trials)
    : settings_(std::move(settings)) {
  if (settings_.coordinator.empty())
    reader_ = std::make_unique<Store>(Store::open_to_read(settings_.cache, with_trials));
}

const CacheReader& CacheAccess::reader() const {
  if (!reader_) reader_ = std::make_unique<RemoteCache>(coordinator());
  return *reader_;
}

CoordinatorClient& CacheAccess::coordinator() const {
  if (!coordinator_) coordinator_ = std::make_unique<CoordinatorClient>(settings_);
  return *coordinator_;
}

int64_t CacheAccess::amend(const message::Amend& amend) const {
  return coordinator().ask<message::Amended>(amend).changed;
}

void AmendBatcher::add(Entry entry) {
  constexpr size_t kBytesAtOnce = size_t{1} << 20;
  if (bytes_ >= kBytesAtOnce) send(/*has_sequel=*/true);
  bytes_ += entry.key.size() + entry.value.size() + sizeof entry;
  (amend_.*list_).push_back(std::move(entry));
}

void AmendBatcher::send(bool has_sequel) {
  amend_.has_sequel = has_sequel;
  if (std::exchange(bytes_, 0) > 0)
    changed_ += cache_.amend(std::exchange(amend_, {.keeps_binaries = amend_.keeps_binaries}));
}

int64_t AmendBatcher::finish() {
  send(/*has_sequel=*/false);
  return std::exchange(changed_, 0);
}

}  // namespace tuneyard
