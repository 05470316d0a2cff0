#include "coordinator/search.h"

#include <algorithm>
#include <cmath>

#include "support/numbers.h"
#include "support/statistics.h"

namespace tuneyard {
namespace {

/// A second turn for slower finalists would make a confirmation overrun.
constexpr double kLongestTimedBothWays = 5e-3;
constexpr double kCutoffFactor = 25;
constexpr double kShortestCutoff = 0.3;
/// With this many failures and no success, more would only repeat them.
constexpr int64_t kHopeless = 16;
constexpr int64_t kHopelessForTemplates = 64;
/// Until one succeeds, so many of a template's trials go one at a time, whatever time they take.
constexpr int64_t kCautiousTrials = 4;
/// The calls that a finalist makes at the least, in checks, warm-ups and samples.
constexpr double kCallsPerFinalist = 14;
/// Between these counts of trials the roofline is probed, until there are that many answers.
constexpr int64_t kFirstRooflineTrial = 12;
constexpr int64_t kLastRooflineTrial = 48;
constexpr size_t kRooflineProbes = 7;

Choices choices_that_need_tool(const Kind& kind, const Space& space) {
  Choices choices;
  for (int i = 0; !kind.tool.empty() && i < count_of(space.parameters); ++i) {
    const Parameter& parameter = space.parameters[i];
    for (int value = 0; value < count_of(parameter.values); ++value) {
      if (kind.needs_tool({{{parameter.name, parameter.values[value]}}}))
        choices.values.emplace_back(i, value);
    }
  }
  return choices;
}

}  // namespace

Search::Search(Context& context, Spec given)
    : Task(context, std::move(given)),
      naive_(space().canonical(space().naive)),
      incumbent_(space().point_of(spec().earlier.answer.winner.options)),
      tool_choices_(choices_that_need_tool(kind(), space())),
      left_(spec().request.budget),
      only_retimes_(spec().earlier.only_needs_retiming(spec().request)) {}

double Search::earlier_seconds() const {
  const Lookup& earlier = spec().earlier;
  return earlier.record && !earlier.answer.stale ? earlier.record->spent_seconds : 0;
}

double Search::confirm_seconds() const {
  const Budget& budget = spec().request.budget;
  return std::clamp(0.04 * std::min(budget.seconds, 0.25 * real(budget.trials)), 0.2, 2.5);
}

double Search::screening_seconds() const {
  const double calls = (kFinalists + 2) * kCallsPerFinalist * scores_.best_seconds();
  // Withdrawing a trial restarts the sandbox, which takes about half a second.
  return left_.seconds - std::min(confirm_seconds() + calls + 1, left_.seconds / 2);
}

int64_t Search::opening_trials() const { return space().is_fallible() ? kCautiousTrials : 1; }

bool Search::is_hopeless() const {
  if (!space().is_fallible()) return measured_ >= kHopeless;
  // Points that come in order are alike, so their failures say little of the rest.
  return measured_ >= kHopelessForTemplates && spec().request.strategy != "exhaustive";
}

CandidateQueue::Filter Search::filter_for(bool has_tool) const {
  return [this, has_tool](const Point& point) { return has_tool || !needs_tool(point); };
}

/// Workers that have the tool may come and go, and the search goes on with what can be built.
void Search::follow_tool(const Capacity& capacity) {
  const Choices excluded = capacity.with_tool.devices > 0 ? Choices() : tool_choices_;
  const bool is_proposing = proposer_ && proposer_->is_waiting();
  if (!is_proposing && std::exchange(excluded_, excluded) != excluded) has_no_more_ = false;
  if (lacks_tool()) ready_->keep_only(filter_for(false));
  if (drop_stranded() && confirming_) start_confirming();
}

void Search::proceed(const Capacity& capacity) {
  if (!proposer_ && !is_in_background()) load_history();
  if (proposer_ && !confirming_) take_proposals(capacity);
  if (answer()) return;
  if (!tool_choices_.values.empty()) follow_tool(capacity);
  if (!proposer_ || confirming_) return;
  const bool has_result = scores_.best_seconds() > 0;
  // A trial whose workers were lost says nothing, and is no reason to give up.
  const auto lost = failures_.find(Failure::WorkerLost);
  const bool has_tried =
      measured_ - (lost == failures_.end() ? 0 : lost->second) >= opening_trials();
  const bool is_late =
      spent_seconds() >= screening_seconds() && (has_result || (has_tried && outstanding() == 0));
  const bool has_run_out =
      measured_ >= left_.trials || (has_no_more_ && ready_->empty() && outstanding() == 0);
  if (is_late || has_run_out || (!has_result && is_hopeless())) {
    start_confirming();
    return;
  }
  if (helpers_ && !only_retimes_) helpers_->recruit(*this);
  if (!proposer_->is_waiting() && !has_no_more_) request_proposals(capacity);
}

bool Search::wants_roofline() const {
  return heeds_bound(spec().request.strategy) && roofline_share() == 0 &&
         measured_ >= kFirstRooflineTrial && measured_ <= kLastRooflineTrial;
}

double Search::roofline_share() const {
  return roofline_shares_.size() < kRooflineProbes ? 0 : median(roofline_shares_);
}

/// That have not been proposed yet, and that the time is likely to allow.
int64_t Search::trials_to_come() const {
  // The pace of fewer would mostly be the start-up's.
  constexpr int64_t kEnoughForPace = 8;
  double trials = real(left_.trials);
  if (measured_ >= kEnoughForPace && spent_seconds() > 0)
    trials = std::min(trials, real(measured_) * screening_seconds() / spent_seconds());
  return std::max<int64_t>(std::llround(trials) - measured_ - outstanding() - ready_->size(), 1);
}

// A few in hand keep a free slot from waiting. Many would be chosen on old knowledge. A worker's
// answer takes longer and costs two messages, so it is asked for several at a time.
void Search::request_proposals(const Capacity& capacity) {
  const int64_t fewest =
      1 + capacity.free_slots + outstanding() / 4 + (helpers_ ? helpers_->slots() : 0);
  if (ready_->size() >= fewest) return;
  const int64_t in_hand = fewest + (proposer_->is_on_worker() ? 1 + outstanding() / 4 : 0);
  const int64_t wanted =
      std::min(in_hand, left_.trials - measured_ - outstanding()) - ready_->size();
  if (wanted <= 0) return;
  ordered_ = static_cast<int>(wanted);
  proposer_->ask(std::exchange(feedback_, {}),
                 {ordered_, trials_to_come(), capacity.is_starved, excluded_, roofline_share()},
                 capacity.hosts);
}

void Search::take_proposals(const Capacity& capacity) {
  std::optional<Proposals> proposals;
  try {
    proposals = proposer_->poll(capacity.hosts);
  } catch (const std::exception& error) {
    stop(error.what());
  }
  if (!proposals) return;
  has_no_more_ = count_of(proposals->points) < ordered_;
  has_converged_ = proposals->has_converged;
  for (Point& point : proposals->points) ready_->add(space(), std::move(point));
}

Task::Supply Search::supply(bool has_tool) const {
  // The first result sets the cutoff that keeps the others short.
  const bool awaits_first =
      scores_.best_seconds() == 0 && measured_ < opening_trials() && outstanding() > 0;
  if (confirming_ || awaits_first || measured_ + outstanding() >= left_.trials) return Supply::None;
  if (ready_->can_take(filter_for(has_tool))) return Supply::Ready;
  // A device should not be kept from other work while a helper compiles.
  return has_no_more_ || !ready_->empty() ? Supply::None : Supply::Soon;
}

Assignment Search::next_candidate(bool has_tool) {
  auto [point, packed] = ready_->take(filter_for(has_tool));
  return {.points = {std::move(point)}, .packed = std::move(packed)};
}

void Search::prepare(Assignment& assignment, Trial& trial) const {
  const double best = trial.best_seconds = scores_.best_seconds();
  trial.rotates_outputs =
      !spec().is_part_of_plan &&
      (!assignment.confirms || (assignment.points.size() > 1 && best <= kLongestTimedBothWays));
  if (assignment.confirms) {
    trial.confirm_seconds = confirm_seconds();
  } else {
    prepare_screening(assignment, trial, best);
  }
  if (!helpers_) return;
  for (const Point& point : assignment.points) trial.binaries.push_back(ready_->binary_of(point));
}

void Search::prepare_screening(Assignment& assignment, Trial& trial, double best) const {
  // The naive schedule gets longer, since users want to know the gain over it.
  const double floor = assignment.points[0] == naive_ ? 2 * confirm_seconds() : kShortestCutoff;
  if (best > 0) trial.cutoff_seconds = std::max(kCutoffFactor * best, floor);
  const Point& yardstick = space().default_point();
  if (const auto usual = scores_.score(yardstick); usual && *usual < kFarBehind * best) {
    assignment.points.push_back(yardstick);
    trial.yardstick_seconds = *usual;
    trial.probes_roofline = wants_roofline();
  }
}

// A worker does not send back a binary that it was given, though that is the one that it timed.
Findings Search::report(Assignment assignment, std::vector<Measurement> results,
                        const Assignee& assignee) {
  for (size_t i = 0; helpers_ && i < std::min(results.size(), assignment.points.size()); ++i) {
    if (results[i].binary.empty()) results[i].binary = ready_->binary_of(assignment.points[i]);
  }
  return Task::report(std::move(assignment), std::move(results), assignee);
}

void Search::tell(const Point& point, Failure failure) {
  if (is_circumstantial(failure) || failure == Failure::Duplicate) {
    feedback_.taken.push_back(point);
  } else {
    feedback_.results.push_back({point, scores_.score(point)});
  }
}

void Search::note_fault(const Point& point, Failure failure, const std::string& detail) {
  constexpr int64_t kMostOfEachKind = 16;
  constexpr size_t kLongestReason = 500;
  const bool has_broken_down =
      failure == Failure::Crash || failure == Failure::DeviceError || failure == Failure::Timeout;
  const bool is_fault =
      failure == Failure::WrongResult || (has_broken_down && space().is_fallible());
  if (is_fault && failures_[failure] <= kMostOfEachKind)
    faults_.push_back({space().options_at(point), failure, detail.substr(0, kLongestReason)});
}

void Search::take_in(const Point& point, const Reading& reading, const std::string& detail,
                     bool confirms) {
  scores_.add(point, reading);
  if (reading.failure != Failure::None) {
    ++failures_[reading.failure];
    examples_.emplace(reading.failure, std::pair(point, detail));
    note_fault(point, reading.failure, detail);
  }
  if (confirms) return;
  ++measured_;
  tell(point, reading.failure);
}

void Search::conclude(const Assignment& assignment, const std::vector<Measurement>& results,
                      double yardstick_seconds) {
  for (size_t i = 0; i < (assignment.confirms ? results.size() : 1); ++i) {
    Reading reading = Reading::of(results[i], yardstick_seconds);
    if (!assignment.confirms) reading.screener = assignment.worker;
    take_in(assignment.points[i], reading, results[i].detail, assignment.confirms);
  }
  if (assignment.confirms) {
    confirmed(assignment.points, results);
    return;
  }
  // The strategy did not know of this when it converged.
  if (has_converged_ && scores_.best() == assignment.points[0])
    has_no_more_ = has_converged_ = false;
  if (results.size() > 1 && results[1].roofline_share > 0 && roofline_share() == 0)
    roofline_shares_.push_back(results[1].roofline_share);
  // Only a finalist or the yardstick is run again.
  const auto is_behind = [&](const Point& point) {
    return point != space().default_point() &&
           scores_.score(point).value_or(HUGE_VAL) > kWithinReach * scores_.best_seconds();
  };
  ready_->drop_binaries(
      [&](const Point& point) { return scores_.find(point) != nullptr && is_behind(point); });
  drop_binaries([&](const Point& point) { return point != incumbent_ && is_behind(point); });
  if (results[0].failure == Failure::BadWorkload)
    finish(answer_with(std::nullopt, results[0].detail));
}

Answer Search::answer_with(const std::optional<Winner>& winner, const std::string& error) const {
  Answer answer = winner ? Answer{spec().key.hardware, *winner} : spec().earlier.answer;
  answer.trials = measured_;
  answer.failures = failures_;
  answer.faults = faults_;
  answer.error = error;
  return answer;
}

Answer Search::answer_so_far() const {
  if (scores_.best_seconds() == 0) return answer_with(std::nullopt, "");
  return answer_with(describe(scores_.best()), "");
}

SearchStatus Search::search_status() const {
  SearchStatus search_status{.hardware = spec().key.hardware,
                             .trials = measured_,
                             .best_seconds = scores_.measured_seconds(scores_.best()),
                             .confirming = confirming_};
  for (const auto& [failure, count] : failures_) search_status.failures += count;
  double left = left_.seconds - spent_seconds();
  if (measured_ > 0 && spec().request.budget.trials < Budget::kAnyTrials) {
    const double pace = spent_seconds() / real(measured_);
    left = std::min(left, pace * real(left_.trials - measured_) + confirm_seconds());
  }
  if (std::isfinite(left)) search_status.seconds_left = std::max(left, 0.0);
  return search_status;
}

}  // namespace tuneyard
