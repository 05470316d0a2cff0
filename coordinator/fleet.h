// The workers that are connected, and the trials that they hold.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "coordinator/search.h"
#include "protocol/sockets.h"

namespace tuneyard {

class Fleet {
 public:
  explicit Fleet(Transport& transport) : transport_(transport) {}

  void join(const PeerId& peer, const message::Hello& hello);
  /// Its trials go back to their searches.
  void leave(const PeerId& peer);
  bool has(const PeerId& peer) const { return workers_.contains(peer); }

  void handle(const PeerId& peer, message::Pull pull);
  void handle(const PeerId& peer, const message::Report& report);

  /// Those of one worker, in its own order; none for another peer.
  std::vector<Device> devices_of(const PeerId& peer) const;
  /// A device for each hardware class that `selector` matches.
  std::vector<Device> devices(std::string_view selector) const;
  /// How many trials for `key` the workers can hold.
  int slots_for(const Key& key) const;

  /// Withdraws what is no longer wanted, and fills free slots from `searches` in turn. Returns the
  /// workers that could not be reached.
  std::vector<PeerId> dispatch(const std::vector<std::shared_ptr<Search>>& searches);

 private:
  struct Offer {
    Device device;
    uint32_t slots = 0;
    uint32_t leased = 0;

    bool serves(const Key& key) const {
      return device.hardware == key.hardware && device.compiler == key.compiler;
    }
  };
  struct Lease {
    std::shared_ptr<Search> search;
    uint32_t device = 0;
    Trial trial;
  };
  struct Worker {
    std::string name;
    std::vector<Offer> offers;
    std::map<uint64_t, Lease> leases;
  };

  void withdraw_unwanted(const PeerId& peer, Worker& worker);
  std::optional<Lease> next_lease(const Worker& worker,
                                  const std::vector<std::shared_ptr<Search>>& searches) const;

  Transport& transport_;
  std::map<PeerId, Worker> workers_;
  uint64_t leases_made_ = 0;
};

}  // namespace tuneyard
