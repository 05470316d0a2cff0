// A search's proposer, wherever it runs: on a worker of a large pool, or else on the coordinator's
// background threads. It keeps all that the proposer was told, so that another can take its place.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <unordered_set>

#include "coordinator/proposer_hosts.h"
#include "coordinator/task.h"

namespace tuneyard {

class ProposerProxy {
 public:
  /// `context` and `search` must outlive it.
  ProposerProxy(Context& context, const Task& search, Proposer::Setup setup)
      : context_(context), search_(search), setup_(std::move(setup)) {}

  bool is_waiting() const { return order_.has_value(); }
  bool is_on_worker() const { return hosting_ != nullptr; }
  /// Unless it is waiting. `hosts` is null if the pool is too small to need them.
  void ask(Feedback feedback, const Proposer::Order& order, ProposerHosts* hosts);
  /// The answer, once it has come: new points of the space. It would be too dear to check that a
  /// worker's are legal and canonical. Throws what a proposer on the coordinator has thrown.
  std::optional<Proposals> poll(ProposerHosts* hosts);

 private:
  /// What a background thread works on.
  struct Local {
    std::unique_ptr<Proposer> proposer;
    Proposals proposals;
    bool has_ended = false;
    std::exception_ptr error;
  };

  Proposer::Setup setup_for_history() const;
  bool start_on_worker(ProposerHosts& hosts);
  void run_here(Feedback feedback);
  /// Why the worker's answer is of no use, or "".
  std::string fault_in(const message::Proposed& proposed) const;
  Proposals accept(Proposals proposals);

  Context& context_;
  const Task& search_;
  Proposer::Setup setup_;
  std::vector<Observation> results_;
  std::unordered_set<Point, PointHash>
      known_;  // All that the proposer has given, or has been told of.
  int starts_ = 0;
  std::optional<Proposer::Order> order_;

  // At most one of these is set.
  std::shared_ptr<Local> local_;
  std::shared_ptr<Hosting> hosting_;
  Message request_;  // To repeat.
  int repeated_at_tick_ = 0;
  std::set<uint64_t> failed_hosts_;
  bool stays_here_ = false;
};

}  // namespace tuneyard
