// The coordinator as a state machine on one thread. It owns no socket, clock or disk, so a test can
// replay any order of events. If a call throws WriteError it must not be used again; another, on
// the reopened store, carries on from all that was acknowledged.
#pragma once

#include <map>
#include <vector>

#include "coordinator/idle_retimer.h"
#include "coordinator/job_table.h"
#include "coordinator/snapshots.h"

namespace tuneyard {

class Coordinator {
 public:
  enum class Lifetime : uint8_t {
    Permanent,  ///< It runs until it is stopped.
    OnDemand,   ///< It has a worker of its own, and ends when it has no client and no job.
  };

  Coordinator(Dependencies dependencies, Transport& transport, Lifetime lifetime);
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;

  /// Call `advance` after a burst of these. `keyholder` is whom the peer's key stands for, if it
  /// has one.
  void receive(const PeerId& peer, const Message& message,
               const std::optional<Principal>& keyholder);

  /// Does all that the time and the events so far allow, syncs the store, and then replies. Call it
  /// several times a second, and after background work has finished. One that is on demand stays
  /// if it `awaits_client`, and tells those who leave.
  void advance(bool awaits_client = false);

  /// Tells the clients why it cannot go on. Workers wait for the next coordinator.
  void refuse_clients(const std::string& reason);

  bool has_clients() const { return std::ssize(peers_) > fleet_.worker_count(); }
  /// How long messages may wait, to be handled together. It is 0 unless the devices have plenty in
  /// hand, and no client has just asked for something.
  double batch_seconds() const;
  bool has_jobs() const { return jobs_.open_count() > 0; }
  const Counters& counters() const { return context_.counters; }
  std::vector<JobSummary> jobs() const { return jobs_.summaries(); }
  std::vector<DeviceStatus> devices() const { return fleet_.statuses(); }
  std::vector<QueuedWork> queued() const;

 private:
  struct Peer {
    std::string owner;
    int silent_ticks = 0;
    std::vector<QueuedWork> awaited;
  };

  void handle(const PeerId& peer, const Message& message, const Principal& principal);
  void greet(const PeerId& peer, const message::Hello& hello);
  void forget(const PeerId& peer, bool said_goodbye);
  void await(const PeerId& peer, const message::ListWorkers& list);
  void serve(const PeerId& peer, const message::Scan& scan);
  void serve(const PeerId& peer, const message::Amend& amend, const Principal& principal);
  bool is_fleet_complete() const;
  void tick();

  Context context_;
  Transport& transport_;
  Lifetime lifetime_;
  double started_at_;
  Outbox outbox_;
  Fleet fleet_;
  JobTable jobs_;
  Snapshots snapshots_;
  std::optional<IdleRetimer> retimer_;  // One that is on demand would not last until it is quiet.
  std::map<PeerId, Peer> peers_;
  std::vector<PeerId> leaving_;
  bool owes_compaction_ = false;
  double tick_at_ = 0;
  double commit_at_ = 0;
  double winners_due_at_ = 0;  // Until then, jobs and replies wait for more to share a sync.
  double asked_at_ = 0;        // By a client.
};

}  // namespace tuneyard
