// How a search ends: its finalists are confirmed, and the winner is stored.
#include <algorithm>
#include <cmath>

#include "cache/baseline.h"
#include "coordinator/search.h"
#include "tuner/ranking.h"

namespace tuneyard {
namespace {

/// A finalist that is far behind and slower than this would take up the time of its rivals.
constexpr double kSlowFinalistSeconds = 2e-3;

}  // namespace

// Its times may have chosen the finalists, so they are chosen again.
void Search::discredit(uint64_t worker) {
  scores_.disbelieve(worker);
  confirms_again_ = discredited_.insert(worker).second;
}

void Search::start_confirming() {
  confirming_ = true;
  const CandidateQueue::Filter can_run = filter_for(!lacks_tool());
  double best = 0;
  std::vector<Point> finalists;
  for (const auto& [score, point] : scores_.ranking()) {
    if (finalists.size() == kFinalists || (!finalists.empty() && score > kWithinReach * best))
      break;
    if (!can_run(*point) || !space().is_legal(*point) || space().canonical(*point) != *point)
      continue;
    if (finalists.empty()) best = score;
    finalists.push_back(*point);
  }
  if (finalists.empty()) {
    fail_with_commonest();
    return;
  }
  // These two take part unless they failed or cost too much time, whatever their rivals are said to
  // take, so that no false time can displace them.
  for (const Point& point : {incumbent_, space().default_point()}) {
    const auto score = scores_.score(point);
    const bool is_out =
        score ? *score > kFarBehind * best && scores_.measured_seconds(point) > kSlowFinalistSeconds
              : scores_.find(point) != nullptr;
    if (!is_out && can_run(point) && std::ranges::count(finalists, point) == 0)
      finalists.push_back(point);
  }
  confirm(std::move(finalists));
}

void Search::confirmed(const std::vector<Point>& finalists,
                       const std::vector<Measurement>& results) {
  std::vector<Finalist> timed;
  for (size_t i = 0; i < results.size(); ++i) {
    if (is_circumstantial(results[i].failure)) {
      stop("the finalists could not be timed: " + results[i].detail);
      return;
    }
    if (const auto seconds = results[i].seconds()) {
      timed.push_back({space().options_at(finalists[i]), *seconds, results[i].error_of_median(),
                       results[i].rotating_seconds});
    }
  }
  if (std::exchange(confirms_again_, false) || timed.empty()) {
    start_confirming();
    return;
  }
  const auto incumbent =
      spec().earlier.record ? std::optional(space().options_at(incumbent_)) : std::nullopt;
  const Options usual = space().options_at(space().default_point());
  Winner winner = describe(space().point_of(choose_winner(timed, incumbent, usual).options));
  winner.provisional = std::ranges::any_of(results, &Measurement::is_rough);
  winner.confirmed = !winner.provisional;
  store_and_finish(winner, "");
}

void Search::fail_with_commonest() {
  if (failures_.empty()) {
    finish(answer_with(std::nullopt, "there was no candidate to try"));
    return;
  }
  const auto [failure, count] =
      *std::ranges::max_element(failures_, {}, [](const auto& each) { return each.second; });
  const auto& [point, detail] = examples_.at(failure);
  Answer answer = answer_with(
      std::nullopt,
      fmt::format("every candidate failed; the commonest reason, with {} of {}, is {}: {}", count,
                  std::max(count, measured_), name_of(failure), detail));
  if (!is_circumstantial(failure)) answer.culprit = candidate_at(point);
  finish(std::move(answer));
}

void Search::stop(const std::string& reason) {
  if (answer()) return;
  const auto& earlier = spec().earlier.record;
  if (scores_.best_seconds() == 0 || (earlier && earlier->winner.is_complete())) {
    finish(answer_with(std::nullopt, reason));
  } else {
    store_and_finish(describe(scores_.best()), reason);
  }
}

Winner Search::describe(const Point& point) const {
  Winner winner{space().options_at(point), scores_.measured_seconds(point), false,
                scores_.measured_seconds(space().default_point())};
  winner.spread = scores_.find(point)->spread;
  // A template has no naive schedule apart from its default.
  const Reading* known = space().is_fallible() ? nullptr : scores_.find(naive_);
  if (known != nullptr && is_verdict(known->failure)) {
    winner.naive_cut_off = known->failure == Failure::TooSlow;
    winner.naive_seconds = known->seconds;
  }
  return winner;
}

/// With what has been spent on it.
WinnerRecord Search::record_of(const Winner& winner) const {
  const Budget& budget = spec().request.budget;
  // A budget that was run to its end counts as spent, whatever was held back or lost on the way.
  // So does one within which the search has converged, and a larger one goes on from there.
  const bool used_its_time = winner.is_complete() && std::isfinite(left_.seconds) &&
                             (has_converged_ || spent_seconds() >= screening_seconds());
  const bool used_its_trials = winner.is_complete() && budget.trials < Budget::kAnyTrials &&
                               (has_converged_ || measured_ >= left_.trials);
  WinnerRecord record{
      .key = spec().key,
      .winner = winner,
      .spent_trials = std::max(scores_.tried(), used_its_trials ? budget.trials : 0),
      .spent_seconds =
          std::max(earlier_seconds() + spent_seconds(), used_its_time ? budget.seconds : 0),
      .exhausted = winner.is_complete() && has_no_more_ && !has_converged_ && ready_->empty() &&
                   !used_its_time,
      .unix_milliseconds = context().clock.unix_milliseconds(),
      .title = spec().title,
      .task = spec().number,
      .edition = space().edition};
  if (const auto& earlier = spec().earlier.record; earlier && only_retimes_) {
    record.spent_trials = earlier->spent_trials;
    record.spent_seconds = earlier->spent_seconds;
    record.exhausted = earlier->exhausted;
  }
  return record;
}

void Search::store_and_finish(const Winner& winner, const std::string& error) {
  const std::optional<Audit>& audit = spec().request.audit;
  // A user may have pinned or imported something meanwhile.
  const std::vector<WinnerRecord> versions = context().store.winners(spec().key.prefix());
  const Lookup latest = choose_among(versions, spec().key, space());
  Answer answer = answer_with(winner, error);
  answer.cached = only_retimes_;
  if (audit && winner.is_complete() && !latest.answer.pinned)
    answer.comparison = compare(latest.baseline, winner, audit->tolerance);
  // One rough timing is no better than another.
  const bool is_no_better =
      only_retimes_ && winner.provisional && latest.record && scores_.score(incumbent_).has_value();
  if (!latest.yields_to(winner) || is_no_better) {
    Answer kept = latest.answer;
    kept.trials = measured_;
    kept.error = error;
    kept.comparison = answer.comparison;
    finish(std::move(kept));
    return;
  }
  // A template's values are not in its key, so these may have left out another's better winner.
  const auto is_anothers = [&](const WinnerRecord& each) {
    return !each.withdrawn && !spec().principal.may_change_work_of(each.owner);
  };
  if (!latest.record && space().is_fallible() && std::ranges::any_of(versions, is_anothers)) {
    answer.error =
        "this winner is not stored: it takes the role 'admin' to replace another's with "
        "one from values that leave theirs out";
    finish(std::move(answer));
    return;
  }
  WinnerRecord record = record_of(winner);
  record.set_binary(binary_of(space().point_of(winner.options)));
  record.baseline = first_or(latest.baseline, winner);
  if (answer.comparison.verdict == Comparison::Verdict::Steady)
    record.audited_milliseconds = record.unix_milliseconds;
  store(std::move(record));
  finish(std::move(answer));
}

}  // namespace tuneyard
