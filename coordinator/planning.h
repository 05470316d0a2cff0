// The task for a planned workload. It runs the searches and races that its Planner asks for as
// other tasks, on any hardware class and in the share of its owner, and stores the winner.
#pragma once

#include <list>

#include "coordinator/fleet.h"
#include "tunable/planner.h"

namespace tuneyard {

class Planning final : public Task {
 public:
  /// The fleet must outlive it.
  Planning(Context& context, Spec given, std::shared_ptr<const Tunable> tunable, Fleet& fleet);

  void stop(const std::string& reason) override;
  SearchStatus search_status() const override;

 private:
  /// What background threads work on.
  struct State {
    std::shared_ptr<const Tunable> tunable;
    std::unique_ptr<Planner> planner;
    std::optional<Planner::Round> round;  // Until it has begun.
    std::string refusal;                  // What is wrong with the workload.
  };

  struct Child {
    Subtask subtask;
    Device device;
    Key key;
    std::shared_ptr<Task> task;  // Once it has started.
  };

  void proceed(const Capacity& capacity) override;
  Answer answer_so_far() const override;

  void ask_for_round(bool has_tool);
  void begin(Planner::Round round);
  void start_children();
  /// Null if the cache has all that it would find.
  std::shared_ptr<Task> task_for(const Child& child) const;
  void collect_children();
  void store_winner(const Winner& winner);
  std::string token() const { return fmt::format("task {}", spec().number); }

  Fleet& fleet_;
  std::shared_ptr<State> state_;
  std::list<Child> waiting_;
  std::list<Child> running_;
  double started_at_;
  bool is_in_final_ = false;
  // Of the children that have ended.
  int64_t trials_ = 0;
  std::map<Failure, int64_t> failures_;
};

}  // namespace tuneyard
