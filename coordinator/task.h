// Measuring for one key, on behalf of one or more jobs: a search or a retiming. This base stores
// each result, and decides which failures get another try and whose fault they were.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>

#include "cache/lookup.h"
#include "coordinator/context.h"
#include "coordinator/cross_check.h"
#include "tunable/tunable.h"

namespace tuneyard {

class ProposerHosts;

/// A device that could take a trial, or has. Its numbers last as long as its worker's connection.
struct Assignee {
  uint64_t device = 0;
  uint64_t worker = 0;
  // Whether others of its class are in service.
  bool has_other_devices = false;
  bool has_other_workers = false;
  bool is_suspect = false;  ///< It has misbehaved lately, and one of the others has not.
  // Only for the call that gets it.
  const Device* description = nullptr;
  std::string_view worker_name;
  bool worker_has_gpu = false;
};

/// A trial, as the coordinator remembers it.
struct Assignment {
  std::vector<Point> points;  ///< As `Trial::candidates`.
  bool confirms = false;
  int retries = 0;
  bool is_second_opinion = false;
  // Of the last attempt, which failed.
  Assignee failed_on;
  Measurement failure;
  std::optional<size_t> disputed;  ///< A point whose result was wrong, whatever is found next.
  CrossCheck cross_check;
  uint64_t worker = 0;      ///< Of the latest attempt.
  bool needs_tool = false;  ///< It takes `Kind::tool` to build a point whose binary is not at hand.
  std::shared_ptr<const PackedOptions> packed;  ///< Its first point, if a search screens it.
};

/// What a result shows about devices.
struct Findings {
  bool is_sound = false;  ///< The device has timed something.
  double slowness = 0;    ///< Its yardstick's time over that of the other devices; 0 if unknown.
  uint64_t blamed = 0;    ///< A device that failed where another did not.
  std::string reason;
  uint64_t condemned = 0;  ///< A device whose times cannot be true.
  std::string charge;
};

struct DeviceCounts {
  int devices = 0;
  int workers = 0;
  int trusted = 0;  ///< The devices that are not suspect.
};

/// The devices of a task's hardware class.
struct Capacity {
  int slots = 0;
  int free_slots = 0;  ///< The task's part of them.
  double share = 0;    ///< Of their work since the last `advance`, the part that was the task's.
  bool is_restricted = false;  ///< Some may not take the task's trials, and are not counted.
  DeviceCounts able;
  DeviceCounts with_tool;          ///< Of those, the ones that have `Kind::tool`.
  ProposerHosts* hosts = nullptr;  ///< Null if they are so few that the coordinator proposes.
  bool is_starved = false;  ///< Lately, candidates have come slower than the devices used them.
};

/// Must be owned by a shared_ptr. Any call that stores something may throw WriteError.
class Task : public std::enable_shared_from_this<Task> {
 public:
  struct Spec {
    uint64_t number = 0;  ///< That of a task that a restart cut short, to carry on with it.
    Key key;
    std::string title;
    JobRequest request;
    std::shared_ptr<const Space> space;
    Lookup earlier;
    Device device;                 ///< That of its key, with the versions of what its trials need.
    double least_seconds = 0;      ///< No true time is shorter.
    Principal principal;           ///< Of the job that began it.
    bool is_part_of_plan = false;  ///< Its outputs then lie in the same place at every call.
    bool shuns_gpu_workers = false;  ///< Only workers that have no GPU get its trials.

    /// For a task that serves another, so that no job takes it for the search of its key.
    Spec with_key_of_its_own() &&;
  };
  enum class Supply : uint8_t { None, Soon, Ready };

  Task(Context& context, Spec spec);
  virtual ~Task() = default;

  const Spec& spec() const { return spec_; }
  const std::string& id() const { return id_; }
  const Kind& kind() const { return kind_; }
  const std::string& workload_digest() const;

  /// A job wants its answer, or else waits for it to end. Either way it lends its priority.
  void follow(const std::string& token, int32_t priority, bool wants_answer);
  /// Stops the task if no other job wants its answer. Returns the best so far.
  Answer abandon(const std::string& token, const std::string& reason);
  int32_t priority() const { return priority_; }

  /// Moves on as far as the time and the results allow.
  void advance(const Capacity& capacity);

  /// For `Assignee{}`, whether there is work for any device.
  Supply supply_for(const Assignee& assignee) const;
  /// When the supply is ready. The assignment must come back through `report` or `release`, unless
  /// the phase has changed, which means that it is no longer wanted. The lease has only its trial,
  /// without the workload.
  std::pair<Assignment, message::Lease> assign(const Assignee& assignee);
  int phase() const { return phase_; }
  bool is_confirming() const { return phase_ > 0; }
  /// Whether it has what the trials need, and has not turned out to be unfit or to have other
  /// headers.
  bool may_run_on(const Assignee& assignee) const;
  const std::set<uint64_t>& barred() const { return barred_; }
  virtual Findings report(Assignment assignment, std::vector<Measurement> results,
                          const Assignee& assignee);
  /// Whether a confirmation waits for another worker to repeat it.
  bool awaits_witness() const;
  /// Ends that wait, for lack of such a worker.
  Findings do_without_witness();
  /// For one that was given back untried.
  virtual void release(Assignment assignment) { enqueue(std::move(assignment)); }

  /// Ends it now, keeping the best so far.
  virtual void stop(const std::string& reason);

  virtual SearchStatus search_status() const {
    return {.hardware = spec_.key.hardware, .confirming = true};
  }
  /// What it is waiting for, if anything.
  std::string note() const;
  /// Set once it has ended.
  const std::optional<Answer>& answer() const { return answer_; }

 protected:
  virtual void proceed(const Capacity& /*capacity*/) {}
  virtual Candidate candidate_at(const Point& point) const;
  /// False if it is plain from the point alone that it does not.
  virtual bool may_need_tool(const Point& /*point*/) const { return true; }
  /// Of candidates to screen, which `next_candidate` gives.
  virtual Supply supply(bool /*has_tool*/) const { return Supply::None; }
  virtual Assignment next_candidate(bool /*has_tool*/) { return {}; }
  /// Sets the trial's limits, and may add the default point to the assignment as its yardstick.
  virtual void prepare(Assignment& /*assignment*/, Trial& /*trial*/) const {}
  /// Takes the results of an assignment that is not to be tried again.
  virtual void conclude(const Assignment& /*assignment*/,
                        const std::vector<Measurement>& /*results*/, double /*yardstick_seconds*/) {
  }
  /// Whether another worker should repeat the confirmation that has given these results.
  virtual bool needs_witness(const std::vector<Measurement>& /*results*/) const { return true; }
  /// That worker's times have proved false. The confirmation that showed it is concluded next.
  virtual void discredit(uint64_t /*worker*/) {}
  virtual Answer answer_so_far() const { return spec_.earlier.answer; }

  /// If `work` throws, the task stops. Else `then` runs on this thread, unless the task has ended.
  void in_background(std::function<void()> work, std::function<void()> then);
  bool is_in_background() const { return is_in_background_; }
  /// Has these timed in turns, and drops all else that is under way.
  void confirm(std::vector<Point> points);
  /// Along with its workload, and for the owner of its earlier versions if there are any.
  void store(WinnerRecord record);
  /// Whether only a worker with `Kind::tool` can run it.
  bool needs_tool(const Point& point) const;
  /// Whether the workers in service have lacked that for longer than a restart explains.
  bool lacks_tool() const;
  /// Then forgets the assignments that wait for it, and says whether there were any.
  bool drop_stranded();
  /// Of the point, as it was checked and timed; empty unless it took the tool to build.
  std::string binary_of(const Point& point) const;
  void drop_binaries(const std::function<bool(const Point&)>& is_unwanted);
  /// Gives that worker no more of its trials.
  void bar(uint64_t worker) { barred_.insert(worker); }
  void finish(Answer answer);

  const Space& space() const { return *spec_.space; }
  Context& context() const { return context_; }
  /// Assignments that have been made and not concluded.
  int64_t outstanding() const { return outstanding_; }
  /// The time that it would have taken so far with its hardware class to itself.
  double spent_seconds() const { return spent_seconds_; }
  void set_spent_seconds(double seconds) { spent_seconds_ = seconds; }

 private:
  struct Follower {
    int32_t priority = 0;
    bool wants_answer = false;
  };

  struct Yardstick {
    uint64_t device = 0;
    uint64_t worker = 0;
    double seconds = 0;
  };

  /// Whether its worker cannot serve this task. If so, it is barred.
  bool turns_away(const std::vector<Measurement>& results, const Assignee& assignee);
  bool deserves_another_try(Assignment& assignment, const std::vector<Measurement>& results,
                            const Assignee& assignee, Findings& findings) const;
  /// Its others are only those that may take the assignment.
  Assignee among_able(Assignee assignee, const Assignment& assignment) const;
  bool has_tool(const Assignee& assignee) const;
  bool can_take(const Assignee& assignee, const Assignment& assignment) const;
  void enqueue(Assignment assignment);
  void keep_binaries(const Assignment& assignment, std::vector<Measurement>& results);
  void give_up_if_stranded(double patience);
  void refuse_impossible(std::vector<Measurement>& results, const Assignee& assignee,
                         Findings& findings) const;
  double yardstick_in(const Assignment& assignment, const std::vector<Measurement>& results) const;
  double slowness_of(const Assignee& assignee, double yardstick_seconds);
  void store_trials(const Assignment& assignment, const std::vector<Measurement>& results,
                    bool counted);
  Findings admissible(Findings findings) const;
  void end_cross_check(const Assignment& assignment, Findings& findings);
  void rank_followers();
  bool lacks_library() const { return capacity_.is_restricted && !kind_.library.empty(); }

  Context& context_;
  Spec spec_;
  const Kind& kind_;
  std::string id_;
  mutable std::string workload_digest_;                  // Once it has been needed.
  std::shared_ptr<const PackedOptions> packed_default_;  // The yardstick of nearly every trial.
  std::map<std::string, Follower> followers_;
  int32_t priority_ = 0;

  std::deque<Assignment> due_;  // Outstanding, but with no device.
  int64_t outstanding_ = 0;
  int phase_ = 0;
  std::deque<Yardstick> yardsticks_;  // The latest.

  std::set<uint64_t> barred_;
  std::set<std::string> lacks_;  // What the first few unfit workers have said.
  bool has_had_fit_worker_ = false;
  Capacity capacity_;
  std::map<Point, std::string> binaries_;
  bool has_had_tool_ = false;

  bool has_begun_ = false;
  bool is_in_background_ = false;
  double spent_seconds_ = 0;
  double advanced_at_;
  double served_at_;       // When it last had a device.
  double tool_missed_at_;  // Since when there have been workers, and none with the tool.
  std::optional<Answer> answer_;
};

}  // namespace tuneyard
