#include "coordinator/retiming.h"

#include <algorithm>
#include <array>

#include "cache/amend.h"
#include "cache/baseline.h"
#include "coordinator/scoreboard.h"

namespace tuneyard {
namespace {

using Verdict = Comparison::Verdict;

/// A change has to show in each of these. They grow, to outlast a machine's slow spell.
constexpr std::array kTimingSeconds{0.5, 1.0, 2.0, 4.0};

Winner timed_as(const Measurement& result) {
  const Reading reading = Reading::of(result);
  return {.seconds = reading.seconds,
          .confirmed = !result.is_rough,
          .spread = reading.spread,
          .provisional = result.is_rough};
}

}  // namespace

Retiming::Retiming(Context& context, Spec given) : Task(context, std::move(given)) {
  confirm(
      {space().point_of(pins() ? spec().request.options : spec().earlier.answer.winner.options)});
}

Candidate Retiming::candidate_at(const Point& point) const {
  return {space().options_at(point), spec().earlier.answer.winner.plan};
}

void Retiming::prepare(Assignment& /*assignment*/, Trial& trial) const {
  trial.confirm_seconds = kTimingSeconds.at(timings_.size());
}

// A time that leaves the baseline as it is can do no harm.
bool Retiming::needs_witness(const std::vector<Measurement>& results) const {
  return pins() || spec().earlier.baseline.seconds == 0 ||
         compared(timed_as(results[0])).verdict != Verdict::Steady;
}

Comparison Retiming::compared(const Winner& winner) const {
  return compare(spec().earlier.baseline, winner, spec().request.audit.value_or(Audit{}).tolerance);
}

void Retiming::conclude(const Assignment& assignment, const std::vector<Measurement>& results,
                        double /*yardstick_seconds*/) {
  const Candidate candidate = candidate_at(assignment.points[0]);
  const Reading reading = Reading::of(results[0]);
  if (reading.failure != Failure::None) {
    fail(candidate, reading.failure, results[0].detail);
    return;
  }
  if (results[0].is_rough && !pins() && !std::exchange(has_waited_, true)) {
    confirm(assignment.points);
    return;
  }
  Winner winner = timed_as(results[0]);
  winner.options = candidate.options;
  winner.plan = candidate.plan;
  if (pins()) {
    pin(winner);
    return;
  }
  timings_.push_back(winner);
  const Verdict first = compared(timings_[0]).verdict;
  if (Comparison latest = compared(winner); first <= Verdict::Steady || latest.verdict != first) {
    if (latest.verdict != Verdict::None) latest.verdict = Verdict::Steady;
    judge(winner, latest);
  } else if (timings_.size() < kTimingSeconds.size()) {
    confirm(assignment.points);
  } else {
    const auto [fastest, slowest] = std::ranges::minmax(timings_, {}, &Winner::seconds);
    const Winner& mildest = first == Verdict::Regressed ? fastest : slowest;
    judge(mildest, compared(mildest));
  }
}

void Retiming::fail(const Candidate& candidate, Failure failure, const std::string& detail) {
  Answer answer = answer_so_far();
  answer.failures = {{failure, 1}};
  answer.error =
      fmt::format("{} failed with {}: {}", pins() ? "these options" : "the stored winner",
                  name_of(failure), detail);
  if (!is_circumstantial(failure)) answer.culprit = candidate;
  for (WinnerRecord& record : context().store.winners(spec().key.prefix())) {
    if (is_circumstantial(failure) || record.winner.candidate() != candidate) continue;
    record.audited_milliseconds = 0;
    if (failure == Failure::WrongResult) {
      record.withdrawn = true;
      answer.pinned = record.pinned = record.winner.confirmed = record.winner.provisional = false;
    }
    context().store.add(record);
  }
  finish(std::move(answer));
}

/// If the job may not, it ends with that error.
bool Retiming::has_right_to(std::string_view act) {
  try {
    for (const WinnerRecord& record : context().store.winners(spec().key.prefix()))
      spec().principal.require_right_to(fmt::format("{} {}", act, record.title), record.owner);
    return true;
  } catch (const Error& error) {
    Answer answer = answer_so_far();
    answer.error = error.what();
    finish(std::move(answer));
    return false;
  }
}

void Retiming::pin(const Winner& winner) {
  if (!has_right_to("replace the winner of")) return;
  const Lookup& earlier = spec().earlier;
  WinnerRecord record = earlier.record && !earlier.answer.stale ? *earlier.record : WinnerRecord{};
  record.key = spec().key;
  record.winner = winner;
  record.set_binary(binary_of(space().point_of(winner.options)));
  record.unix_milliseconds = context().clock.unix_milliseconds();
  record.title = spec().title;
  record.pinned = true;
  record.edition = space().edition;
  record.baseline = first_or(earlier.baseline, winner);
  record.audited_milliseconds = 0;
  unpin_versions(context().store, record.key.prefix(), id());
  store(record);
  finish({.hardware = record.key.hardware, .winner = winner, .trials = 1, .pinned = true});
}

void Retiming::judge(const Winner& winner, Comparison comparison) {
  if (comparison.verdict == Verdict::Regressed && spec().request.audit->accept &&
      winner.confirmed) {
    if (!has_right_to("accept a regression in the winner of")) return;
    comparison.verdict = Verdict::Accepted;
  }
  const bool passes = comparison.verdict != Verdict::Regressed && winner.confirmed;
  const bool moves =
      passes && (comparison.verdict != Verdict::Steady || spec().earlier.baseline.seconds == 0);
  const int64_t now = context().clock.unix_milliseconds();
  Answer answer = answer_so_far();
  answer.comparison = comparison;
  // It is read again, since a user may have pinned, replaced or removed it meanwhile.
  for (WinnerRecord& record : context().store.winners(spec().key.prefix())) {
    const bool was_timed = record.key == spec().earlier.record->key &&
                           record.winner.candidate() == answer.winner.candidate();
    if (!was_timed && !moves) continue;
    if (moves) record.baseline = {winner.seconds, winner.spread};
    // An imported winner gets its binary here.
    if (was_timed && record.key == spec().key && record.binary_digest.empty())
      record.set_binary(binary_of(space().point_of(winner.options)));
    if (was_timed) record.audited_milliseconds = passes ? now : 0;
    if (was_timed && moves && record.key == spec().key) {
      answer.winner = record.winner = winner;
      record.unix_milliseconds = now;
    }
    store(record);
  }
  finish(std::move(answer));
}

}  // namespace tuneyard
