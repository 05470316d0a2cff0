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
  /// Jobs wait until `warm_up_seconds` after the start, so that after a restart they see all the
  /// workers again before choosing their hardware classes.
  Coordinator(Services services, Transport& transport, double warm_up_seconds);

  /// Call `advance` after a burst of these.
  void receive(const PeerId& peer, const Message& message);

  /// Does all that the time and the events so far allow. Call it several times a second, and after
  /// background work has finished.
  void advance();

  /// Ends every job, keeping its best so far. Clients are told nothing, so that they wait for the
  /// next coordinator and carry on.
  void shut_down();

  int client_count() const;
  /// Makes `Farewell` tell the last client that this coordinator will end.
  void close_when_idle() { closes_when_idle_ = true; }

 private:
  void greet(const PeerId& peer, const message::Hello& hello);
  void forget(const PeerId& peer);
  void send(const PeerId& peer, const Message& message);
  void advance_searches();

  Services services_;
  Transport& transport_;
  double ready_at_;
  bool closes_when_idle_ = false;
  Fleet fleet_;
  std::set<PeerId> peers_;
  std::vector<PeerId> unreachable_;
  std::map<PeerId, Job> jobs_;
  Searches searches_;
  double progress_at_ = 0;
  double heartbeat_at_ = 0;
};

}  // namespace tuneyard
