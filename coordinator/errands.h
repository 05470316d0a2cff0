// The tasks that another task has others do for it, on any hardware class.
#pragma once

#include <functional>
#include <list>

#include "coordinator/fleet.h"

namespace tuneyard {

/// It starts as many at a time as a class has devices, since a change of workload is dear to each.
class Errands {
 public:
  struct Errand {
    Device device;
    std::string id;  ///< Of the task's key. While another task has it, this waits.
    /// May give null, for nothing to do.
    std::function<std::shared_ptr<Task>()> start;
    std::function<void(const Task&)> on_end;
  };

  /// They run for `master`, which must outlive this, in the share of its owner.
  Errands(Fleet& fleet, const Task& master) : fleet_(fleet), master_(master) {}

  void add(Errand errand) { waiting_.push_back(std::move(errand)); }
  void advance();
  bool are_done() const { return waiting_.empty() && running_.empty(); }
  /// Stops those that nobody else wants, and forgets all.
  void abandon(const std::string& reason);

  /// Of all so far, whether they have ended or not.
  int64_t trials() const;
  const std::map<Failure, int64_t>& failures() const { return failures_; }

 private:
  std::string token() const;
  void collect();

  Fleet& fleet_;
  const Task& master_;
  std::list<Errand> waiting_;
  std::list<std::pair<Errand, std::shared_ptr<Task>>> running_;
  int64_t trials_ = 0;
  std::map<Failure, int64_t> failures_;
};

}  // namespace tuneyard
