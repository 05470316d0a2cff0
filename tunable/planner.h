// For a workload that is too large to search as a whole. Its planner measures nothing itself, but
// asks the coordinator for rounds of searches and races, of its parts and of its plans.
#pragma once

#include "tunable/tunable.h"

namespace tuneyard {

/// A search, or if it has candidates a race. It is passed over if no worker can run it, unless it
/// is on the planner's own hardware class.
struct Subtask {
  std::shared_ptr<const Tunable> tunable;
  HardwareClass hardware;
  Timing timing = Timing::Warm;
  std::shared_ptr<const Space> space = tunable->space(hardware);
  Budget budget;  ///< For a race, the seconds for which they are timed in turns.
  std::vector<Candidate> candidates;
  /// Gets a race's results, by candidate, while `next_round` is not running.
  std::function<void(const std::vector<Measurement>&)> on_results;
};

/// All that its subtasks find is stored, so after a restart a new one starts over and finds it
/// there.
class Planner {
 public:
  struct Progress {
    double spent_seconds = 0;
    /// The options of the stored winner of a search, if it has one.
    std::function<std::optional<Options>(const Subtask&)> find_winner;
  };

  struct Round {
    std::vector<Subtask> subtasks;
    std::optional<Winner> winner;  ///< Instead, in the last round.
  };

  virtual ~Planner() = default;

  /// Called on a background thread, once the previous round has ended. Throws InputError if the
  /// workload is at fault, and Error.
  virtual Round next_round(const Progress& progress) = 0;
};

}  // namespace tuneyard
