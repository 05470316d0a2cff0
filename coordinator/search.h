// The search for one key: screen candidates within a budget, confirm the finalists, store the
// winner. It picks up where earlier searches for the key left off.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "cache/lookup.h"
#include "coordinator/proposer.h"
#include "coordinator/scoreboard.h"
#include "coordinator/services.h"

namespace tuneyard {

/// Must be owned by a shared_ptr. A store that fails ends the search, with the reason in its
/// answer.
class Search : public std::enable_shared_from_this<Search> {
 public:
  /// Throws InputError for an unknown strategy.
  Search(Services services, Key key, JobRequest request,
         const std::shared_ptr<const Mapper>& mapper, Lookup earlier);

  const Key& key() const { return key_; }

  /// Moves on as far as the time and the results allow. `slots` is how many trials the workers of
  /// its hardware class can hold together.
  void advance(int slots);

  /// Work for a free slot. Each trial must come back through `report` or `retry`, unless `wants`
  /// has turned false for it.
  std::optional<Trial> next_trial();
  bool wants(const Trial& trial) const;
  void report(const Trial& trial, std::vector<Measurement> measurements);
  /// For a trial whose worker went away.
  void retry(const Trial& trial);

  /// Ends it now, keeping the best so far.
  void stop(const std::string& reason);

  Standing standing() const;
  /// Set once it has ended.
  const std::optional<Answer>& answer() const { return answer_; }
  /// Whether it ended because no candidate could have succeeded.
  bool has_bad_workload() const { return failures_.contains(Failure::BadWorkload); }

 private:
  double elapsed() const;
  double confirm_seconds() const;
  double screening_seconds() const;
  void request_proposals(int count);
  void record(const TrialRecord& trial);
  void screened(const Options& options, const Measurement& measurement);
  void start_confirming();
  void confirmed(const Trial& trial, const std::vector<Measurement>& measurements);
  void fail_with_commonest();
  Winner describe(const Options& options, bool confirmed) const;
  void store_and_finish(const Winner& winner, const std::string& error);
  void finish(const std::optional<Winner>& winner, const std::string& error);

  Services services_;
  Key key_;
  JobRequest request_;
  Lookup earlier_;
  Options default_;
  Options naive_;
  std::shared_ptr<Proposer> proposer_;
  Scoreboard scores_;
  Budget left_;  // Of the request's budget, after earlier searches.
  uint64_t number_;

  std::deque<Options> ready_;
  std::vector<Outcome> news_;  // What the proposer has not heard yet.
  std::map<Options, int> retries_;
  bool proposing_ = false;
  bool exhausted_ = false;
  int64_t outstanding_ = 0;
  int64_t measured_ = 0;
  std::map<Failure, int64_t> failures_;
  std::map<Failure, std::pair<Options, std::string>> examples_;
  std::optional<double> started_at_;
  double served_at_;  // When it last had a worker.

  std::vector<Options> finalists_;  // Set while confirming.
  int lost_confirmations_ = 0;
  std::optional<Answer> answer_;
};

}  // namespace tuneyard
