// Planning a model as the page has asked, in the background.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "runtime/client/jobs.h"
#include "tools/explorer/models.h"

namespace tuneyard::explorer {

struct PlanRequest {
  std::shared_ptr<const Model> model;
  plan::PlanConfig config;
  Device device;
  int64_t level = kDefaultLevel;  ///< At 0, a miss gives a plan whose times are predicted.
  bool retune = false;
  std::vector<Run> earlier;  ///< The cache's, of which it may replace one.
};

struct Execution {
  int64_t number = 0;
  PlanRequest asked;
  JobState state = JobState::Waiting;
  message::Progress progress;
  std::string error;
  std::optional<Run> run;  ///< Once it is done.
};

/// Safe from several threads. Those under way are cancelled when it goes, and keep their trials.
class Executions {
 public:
  explicit Executions(ClientSettings settings) : settings_(std::move(settings)) {}
  ~Executions();

  /// Returns its number. Throws InputError if too many are under way.
  int64_t start(PlanRequest asked);
  /// Throws NotFound.
  void cancel(int64_t number);
  /// For the same graph as `model`, oldest first.
  std::vector<Execution> of(const Model& model) const;

 private:
  struct Slot {
    Execution execution;
    std::jthread thread;
  };

  void carry_out(Execution& execution, const std::stop_token& stop);

  ClientSettings settings_;
  mutable std::mutex mutex_;
  int64_t count_ = 0;
  std::list<Slot> slots_;
};

}  // namespace tuneyard::explorer
