// One client's request: for each hardware class that it names, a lookup and perhaps a search.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "coordinator/fleet.h"

namespace tuneyard {

/// The searches under way, by `Key::id`. There is one per key, however many jobs want it.
using Searches = std::map<std::string, std::shared_ptr<Search>>;

class Job {
 public:
  Job(Services services, JobRequest request);

  /// Returns the client's last message once there is one. `is_fleet_complete` says that workers
  /// have had the time to come back since the coordinator started.
  std::optional<Message> advance(const Fleet& fleet, bool is_fleet_complete, Searches& searches);

  /// Stops its searches, and returns what there is.
  message::Finished cancel(const std::string& reason);

  message::Progress progress() const;

 private:
  struct Target {
    Key key;
    std::shared_ptr<const Mapper> mapper;
    std::shared_ptr<Search> search;
    bool owns_search = false;  // Else it waits for another job's, and then looks again.
    std::optional<Answer> answer;
  };
  /// What the background thread fills in.
  struct Preparation {
    Analysis analysis;
    std::vector<Target> targets;
    bool is_running = false;
    std::exception_ptr error;
  };

  void prepare(std::function<void(Preparation&)> step);
  void choose_targets(const Fleet& fleet, bool is_fleet_complete);
  void wait_for_worker(const Fleet& fleet);
  bool is_settled_by_store() const;
  void serve(Target& target, Searches& searches);

  Services services_;
  JobRequest request_;
  double submitted_at_;
  std::shared_ptr<Preparation> preparation_ = std::make_shared<Preparation>();
  std::vector<Target> targets_;
  bool needs_worker_ = false;
  std::string note_;
};

}  // namespace tuneyard
