// Which task gets the next free slot of a hardware class: one with the highest priority, of the
// owner who has had the least device time, and of that owner's tasks one that is about to end,
// or else the one that has had the least. So a sweep of many jobs gets as much as another user's
// one.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "coordinator/task.h"

namespace tuneyard {

struct Share {
  std::shared_ptr<Task> task;
  double* owner_used = nullptr;
  double used = 0;  ///< Seconds of device time, counting an estimate for the leases that it holds.
  double trial_seconds = 0.1;  ///< That estimate.
  int held = 0;
  int phase = 0;        ///< The task's, when its leases were last looked at.
  double fraction = 0;  ///< Of the leases that were held after the last dispatch.
  bool has_begun = false;
  std::string owner;

  void charge(double seconds) {
    used += seconds;
    *owner_used += seconds;
  }
};

class Shares {
 public:
  void add(std::shared_ptr<Task> task, const std::string& owner);
  /// They must hold no leases.
  void remove_ended();

  /// By the number of their tasks, so the oldest first.
  std::map<uint64_t, Share>& all() { return shares_; }
  /// The task under way for a `Key::id`, or null.
  std::shared_ptr<Task> find(const std::string& id) const;

  /// A change of workload costs a worker a new reference. So a device stays with the task that it
  /// last served until that is `slack` seconds ahead.
  struct Turn {
    uint64_t task = 0;
    double slack = 0;
    int slots = 0;  ///< The device's.
  };
  /// The most deserving of those whose supply for `assignee` is at least `least`, or null.
  Share* choose(const Assignee& assignee, Task::Supply least, const Turn& turn);
  /// Charges it for a trial. Those that have had no use for devices do not save up for later.
  void grant(Share& share, double slack);

 private:
  std::map<uint64_t, Share> shares_;
  std::map<std::string, double> owners_;  // What each has used.
};

}  // namespace tuneyard
