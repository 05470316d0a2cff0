// The coordinator as a state machine on one thread. It owns no socket, clock or disk, so a test can
// replay any order of events.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "coordinator/job.h"

namespace tuneyard {

class Coordinator {
 public:
  enum class Kind : uint8_t {
    Standing,  ///< It runs until it is stopped.
    OnDemand,  ///< It has a worker of its own, and ends when its last client has gone.
  };

  Coordinator(Services services, Transport& transport, Kind kind);

  /// Call `advance` after a burst of these.
  void receive(const PeerId& peer, const Message& message);

  /// Does all that the time and the events so far allow. Call it several times a second, and after
  /// background work has finished.
  void advance();

  /// Ends every job, keeping its best so far. Clients are told nothing, so that they wait for the
  /// next coordinator and carry on.
  void shut_down();

  int client_count() const;

 private:
  void greet(const PeerId& peer, const message::Hello& hello);
  /// A device has changed its class. If no other has the old one, ends the searches for that.
  void abandon(const HardwareClass& was, const HardwareClass& is);
  void forget(const PeerId& peer);
  void send(const PeerId& peer, const Message& message);
  bool is_fleet_complete() const;
  void advance_searches();

  Services services_;
  Transport& transport_;
  Kind kind_;
  double started_at_;
  Fleet fleet_;
  std::set<PeerId> peers_;
  std::vector<PeerId> unreachable_;
  std::map<PeerId, Job> jobs_;
  Searches searches_;
  double progress_at_ = 0;
  double heartbeat_at_ = 0;
};

}  // namespace tuneyard
