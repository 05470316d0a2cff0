// The search for one key: screen candidates within a budget, confirm the finalists, store the
// winner. It picks up where earlier searches for the key left off, and after a restart where it
// left off itself.
#pragma once

#include <memory>
#include <optional>

#include "coordinator/compilation.h"
#include "coordinator/proposer_proxy.h"
#include "coordinator/scoreboard.h"
#include "coordinator/task.h"

namespace tuneyard {

class Search final : public Task {
 public:
  Search(Context& context, Spec given);

  /// For a workload that can be cross-compiled. `fleet` must outlive it.
  void compile_on(Fleet& fleet) { helpers_.emplace(context(), fleet, ready_); }

  Findings report(Assignment assignment, std::vector<Measurement> results,
                  const Assignee& assignee) override;
  void stop(const std::string& reason) override;
  SearchStatus search_status() const override;

 private:
  static constexpr size_t kFinalists = 5;
  /// A candidate further behind than this was not just unlucky.
  static constexpr double kWithinReach = 1.25;
  static constexpr double kFarBehind = 8;

  /// A stored trial.
  struct StoredTrial {
    Point point;
    Reading reading;
    std::string detail;
    bool is_own = false;
    bool confirms = false;
    double spent_seconds = 0;
    uint64_t task = 0;
  };

  void proceed(const Capacity& capacity) override;
  bool may_need_tool(const Point& point) const override {
    return tool_choices_.made_by(point).has_value();
  }
  Supply supply(bool has_tool) const override;
  Assignment next_candidate(bool has_tool) override;
  void prepare(Assignment& assignment, Trial& trial) const override;
  void conclude(const Assignment& assignment, const std::vector<Measurement>& results,
                double yardstick_seconds) override;
  void discredit(uint64_t worker) override;
  Answer answer_so_far() const override;

  void prepare_screening(Assignment& assignment, Trial& trial, double best) const;
  CandidateQueue::Filter filter_for(bool has_tool) const;
  void follow_tool(const Capacity& capacity);
  void load_history();
  void remember(const std::vector<StoredTrial>& history);
  int64_t opening_trials() const;
  bool is_hopeless() const;
  int64_t trials_to_come() const;
  bool wants_roofline() const;
  double roofline_share() const;
  void request_proposals(const Capacity& capacity);
  void take_proposals(const Capacity& capacity);
  void take_in(const Point& point, const Reading& reading, const std::string& detail,
               bool confirms);
  void note_fault(const Point& point, Failure failure, const std::string& detail);
  void tell(const Point& point, Failure failure);

  double confirm_seconds() const;
  double screening_seconds() const;
  double earlier_seconds() const;
  void start_confirming();
  void confirmed(const std::vector<Point>& finalists, const std::vector<Measurement>& results);
  void fail_with_commonest();
  Winner describe(const Point& point) const;
  Answer answer_with(const std::optional<Winner>& winner, const std::string& error) const;
  WinnerRecord record_of(const Winner& winner) const;
  void store_and_finish(const Winner& winner, const std::string& error);

  Point naive_;
  Point incumbent_;                        // The earlier winner, else the default.
  std::optional<ProposerProxy> proposer_;  // Once it has its history.
  int ordered_ = 0;                        // In the last request.
  Choices tool_choices_;                   // Those that take `Kind::tool`.
  Choices excluded_;                       // The same while no worker has it.
  Scoreboard scores_;
  Budget left_;  // Of the request's budget, after earlier searches.

  bool only_retimes_;         // The earlier winner is provisional, and the budget has been spent.
  bool has_no_more_ = false;  // The proposer has run out of candidates, or has converged.
  bool has_converged_ = false;
  bool confirming_ = false;
  bool confirms_again_ = false;
  std::set<uint64_t> discredited_;
  std::shared_ptr<CandidateQueue> ready_ = std::make_shared<CandidateQueue>();
  std::optional<CompileHelpers> helpers_;
  Feedback feedback_;  // What the proposer has not heard yet.
  int64_t measured_ = 0;
  std::vector<double> roofline_shares_;  // The default's, from several trials.
  std::map<Failure, int64_t> failures_;
  std::map<Failure, std::pair<Point, std::string>> examples_;
  std::vector<Fault> faults_;
};

}  // namespace tuneyard
