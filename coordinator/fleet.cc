#include "coordinator/fleet.h"

#include <algorithm>

#include "support/log.h"

namespace tuneyard {

void Fleet::join(const PeerId& peer, const message::Hello& hello) {
  leave(peer);
  Worker& worker = workers_[peer];
  worker.name = hello.name;
  for (const Device& device : hello.devices) {
    worker.offers.push_back({device});
    log(LogLevel::Info, "worker {} offers {}", hello.name, device.hardware.describe());
  }
}

void Fleet::leave(const PeerId& peer) {
  const auto entry = workers_.extract(peer);
  if (!entry) return;
  log(LogLevel::Info, "worker {} has left", entry.mapped().name);
  for (const auto& [id, lease] : entry.mapped().leases) lease.search->retry(lease.trial);
}

void Fleet::handle(const PeerId& peer, message::Pull pull) {
  constexpr uint32_t kMostSlots = 64;
  const auto worker = workers_.find(peer);
  if (worker == workers_.end() || pull.device >= worker->second.offers.size()) return;
  worker->second.offers[pull.device].slots = std::min(pull.slots, kMostSlots);
}

void Fleet::handle(const PeerId& peer, const message::Report& report) {
  const auto worker = workers_.find(peer);
  if (worker == workers_.end()) return;
  const auto entry = worker->second.leases.extract(report.lease);
  if (!entry) return;
  const Lease& lease = entry.mapped();
  log(LogLevel::Debug, "worker {} reports on lease {}", worker->second.name, report.lease);
  --worker->second.offers[lease.device].leased;
  lease.search->report(lease.trial, report.measurements);
}

std::vector<Device> Fleet::devices_of(const PeerId& peer) const {
  std::vector<Device> found;
  if (!has(peer)) return found;
  for (const Offer& offer : workers_.at(peer).offers) found.push_back(offer.device);
  return found;
}

std::vector<Device> Fleet::devices(std::string_view selector) const {
  std::vector<Device> found;
  for (const auto& [peer, worker] : workers_) {
    for (const Offer& offer : worker.offers) {
      const bool is_new = std::ranges::count(found, offer.device.hardware, &Device::hardware) == 0;
      if (is_new && offer.device.matches(selector)) found.push_back(offer.device);
    }
  }
  return found;
}

int Fleet::slots_for(const Key& key) const {
  uint32_t slots = 0;
  for (const auto& [peer, worker] : workers_) {
    for (const Offer& offer : worker.offers) slots += offer.serves(key) ? offer.slots : 0;
  }
  return static_cast<int>(slots);
}

void Fleet::withdraw_unwanted(const PeerId& peer, Worker& worker) {
  std::erase_if(worker.leases, [&](const auto& entry) {
    const auto& [id, lease] = entry;
    if (lease.search->wants(lease.trial)) return false;
    transport_.send(peer, message::Withdraw{id});
    --worker.offers[lease.device].leased;
    return true;
  });
}

std::optional<Fleet::Lease> Fleet::next_lease(
    const Worker& worker, const std::vector<std::shared_ptr<Search>>& searches) const {
  for (uint32_t device = 0; device < worker.offers.size(); ++device) {
    const Offer& offer = worker.offers[device];
    for (size_t turn = 0; turn < searches.size() && offer.leased < offer.slots; ++turn) {
      const std::shared_ptr<Search>& search = searches[(leases_made_ + turn) % searches.size()];
      if (!offer.serves(search->key())) continue;
      if (auto trial = search->next_trial()) return Lease{search, device, std::move(*trial)};
    }
  }
  return std::nullopt;
}

std::vector<PeerId> Fleet::dispatch(const std::vector<std::shared_ptr<Search>>& searches) {
  std::vector<std::pair<const PeerId, Worker>*> open;
  for (auto& entry : workers_) {
    withdraw_unwanted(entry.first, entry.second);
    open.push_back(&entry);
  }
  std::vector<PeerId> unreachable;
  while (!open.empty()) {
    const auto idlest = std::ranges::min_element(
        open, {}, [](const auto* entry) { return entry->second.leases.size(); });
    auto& [peer, worker] = **idlest;
    if (std::optional<Lease> next = next_lease(worker, searches)) {
      const Lease& lease = worker.leases.emplace(++leases_made_, std::move(*next)).first->second;
      ++worker.offers[lease.device].leased;
      if (transport_.send(peer, message::Lease{leases_made_, lease.device, lease.trial})) continue;
      unreachable.push_back(peer);
    }
    open.erase(idlest);
  }
  return unreachable;
}

}  // namespace tuneyard
