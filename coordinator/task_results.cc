// What a task makes of a worker's report: which results count, which get another try or a witness,
// and whose fault a failure was.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "coordinator/task.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard {
namespace {

constexpr int kMostRetries = 2;
/// A whole search is at stake in a confirmation.
constexpr int kMostConfirmationRetries = 5;
constexpr size_t kMostLacks = 8;
constexpr size_t kLongestDetail = 4096;
constexpr size_t kMostSamples = 1 << 14;

bool is_troubled(const Measurement& each) { return !is_verdict(each.failure); }

bool is_lost(const Measurement& each) { return is_circumstantial(each.failure); }

bool has_run(const Measurement& each) {
  return each.seconds() || each.failure == Failure::WrongResult;
}

/// Those that are not a yardstick's.
template <typename Results>
auto own_results(const Assignment& assignment, Results& results) {
  return std::span(results).first(assignment.confirms ? results.size() : 1);
}

void tidy(const Assignment& assignment, std::vector<Measurement>& results) {
  results.resize(assignment.points.size(), {Failure::WorkerLost, "its worker left it out"});
  for (Measurement& each : own_results(assignment, results)) {
    each.binary.clear();
    each.detail.resize(std::min(each.detail.size(), kLongestDetail));
    each.samples.resize(std::min(each.samples.size(), kMostSamples));
    if (each.failure == Failure::None && !each.seconds())
      each = {Failure::Disturbed, "no sample could be a time"};
    if (!std::isfinite(each.rotating_seconds) || each.rotating_seconds < 0)
      each = {Failure::Disturbed, "its time with outputs in rotation could not be a time"};
  }
}

/// Of the ways in which it was timed; infinite for a failure.
double shortest_seconds(const Measurement& each) {
  const std::optional<double> seconds = each.seconds();
  return seconds ? std::min(*seconds, each.ranked_seconds()) : HUGE_VAL;
}

void log_failure(const Measurement& measurement, const Options& options, bool is_expected) {
  const Failure failure = measurement.failure;
  const bool is_fault = failure == Failure::WrongResult || failure == Failure::Crash ||
                        failure == Failure::DeviceError;
  log(is_fault && !is_expected ? LogLevel::Warning : LogLevel::Debug, "{}: {} [{}]",
      name_of(failure), measurement.detail, to_string(options));
}

}  // namespace

// Each worker has one vote, its median, however fast it reports and however many devices it has.
double Task::slowness_of(const Assignee& assignee, double yardstick_seconds) {
  constexpr size_t kRemembered = 32;
  constexpr int64_t kRememberedOfWorker = 8;
  constexpr size_t kFewest = 3;
  std::vector<std::pair<uint64_t, double>> others;
  others.reserve(yardsticks_.size());
  for (const Yardstick& each : yardsticks_) {
    if (each.device != assignee.device) others.emplace_back(each.worker, each.seconds);
  }
  if (std::ranges::count(yardsticks_, assignee.worker, &Yardstick::worker) == kRememberedOfWorker)
    yardsticks_.erase(std::ranges::find(yardsticks_, assignee.worker, &Yardstick::worker));
  yardsticks_.push_back({assignee.device, assignee.worker, yardstick_seconds});
  if (yardsticks_.size() > kRemembered) yardsticks_.pop_front();
  if (others.size() < kFewest) return 0;
  std::ranges::sort(others);
  std::vector<double> votes;
  votes.reserve(others.size());
  for (size_t first = 0, end = 0; first < others.size(); first = end) {
    while (end < others.size() && others[end].first == others[first].first) ++end;
    votes.push_back(
        std::midpoint(others[(first + end - 1) / 2].second, others[(first + end) / 2].second));
  }
  std::ranges::sort(votes);
  const double slowness = yardstick_seconds / votes[votes.size() / 2];
  // One against one, it is the other that is in doubt. The confirmation will tell.
  return votes.size() == 1 && slowness > kGrossFactor ? 0 : slowness;
}

void Task::refuse_impossible(std::vector<Measurement>& results, const Assignee& assignee,
                             Findings& findings) const {
  const auto impossible = std::ranges::find_if(results, [&](const Measurement& each) {
    return shortest_seconds(each) < spec_.least_seconds;
  });
  if (impossible == results.end()) return;
  findings.condemned = assignee.device;
  findings.charge = fmt::format("it reported {} for a call that no such device makes within {}",
                                format_seconds(shortest_seconds(*impossible)),
                                format_seconds(spec_.least_seconds));
  results.assign(results.size(), {Failure::WorkerLost, "its worker is broken: " + findings.charge});
}

bool Task::deserves_another_try(Assignment& assignment, const std::vector<Measurement>& results,
                                const Assignee& assignee, Findings& findings) const {
  const auto own = own_results(assignment, results);
  const auto trouble = std::ranges::find_if(own, is_troubled);
  const Failure failure = trouble->failure;
  // The yardstick is known to work.
  const bool is_broken = assignee.has_other_devices && own.size() < results.size() &&
                         is_troubled(results[1]) && !is_circumstantial(results[1].failure);
  if (is_broken) {
    findings.blamed = assignee.device;
    findings.reason = fmt::format("{}: {}", name_of(results[1].failure), results[1].detail);
  }
  // A witness that gets other finalists right is believed about those that are wrong.
  if (assignment.cross_check.has_begun() && failure == Failure::WrongResult &&
      !std::ranges::all_of(own, is_troubled))
    return false;
  if (is_broken || failure == Failure::Disturbed || failure == Failure::WorkerLost) {
    if (assignment.confirms && failure == Failure::Disturbed && !assignee.has_other_devices)
      return false;
    if (++assignment.retries > (assignment.confirms ? kMostConfirmationRetries : kMostRetries))
      return false;
  } else {
    if (!assignee.has_other_devices || kind_.is_planned ||
        std::exchange(assignment.is_second_opinion, true))
      return false;
    // A race could pass next time. Several failures at once point to the device instead, and
    // nothing is gained by barring a kernel's default, which is what a miss would get.
    const size_t index = trouble - own.begin();
    if (failure == Failure::WrongResult && std::ranges::count_if(own, is_troubled) == 1 &&
        (space().is_fallible() || assignment.points[index] != space().default_point()))
      assignment.disputed = index;
  }
  assignment.failed_on = assignee;
  assignment.failure = *trouble;
  return true;
}

double Task::yardstick_in(const Assignment& assignment,
                          const std::vector<Measurement>& results) const {
  const size_t place =
      std::ranges::find(assignment.points, space().default_point()) - assignment.points.begin();
  return place < results.size() ? results[place].ranked_seconds() : 0;
}

void Task::store_trials(const Assignment& assignment, const std::vector<Measurement>& results,
                        bool counted) {
  const double yardstick_seconds = yardstick_in(assignment, results);
  for (size_t i = 0; const Measurement& each : own_results(assignment, results)) {
    const Point& point = assignment.points[i++];
    context_.store.add(
        id_, {assignment.packed ? Candidate() : candidate_at(point), each, assignment.confirms,
              context_.clock.unix_milliseconds(), yardstick_seconds, spec_.number, counted,
              spent_seconds_, assignment.packed});
  }
}

bool Task::turns_away(const std::vector<Measurement>& results, const Assignee& assignee) {
  constexpr size_t kLongestLack = 300;
  if (assignee.device == 0 || results.empty()) return false;
  const auto unfit = std::ranges::find(results, Failure::Unfit, &Measurement::failure);
  if (unfit != results.end() && lacks_.size() < kMostLacks)
    lacks_.insert(
        fmt::format("{} {}", assignee.worker_name, unfit->detail.substr(0, kLongestLack)));
  // Other headers make other code, whose results do not belong under this key.
  const bool is_turned_away =
      unfit != results.end() ||
      (results[0].failure != Failure::BadWorkload &&
       results[0].headers != spec_.device.version_of(kHeaders).value_or(""));
  if (is_turned_away) bar(assignee.worker);
  has_had_fit_worker_ = has_had_fit_worker_ || !is_turned_away;
  return is_turned_away;
}

Findings Task::report(Assignment assignment, std::vector<Measurement> results,
                      const Assignee& assignee) {
  if (turns_away(results, assignee)) {
    release(std::move(assignment));
    return {};
  }
  Findings findings;
  keep_binaries(assignment, results);
  tidy(assignment, results);
  refuse_impossible(results, assignee, findings);
  assignment.worker = assignee.worker;
  const auto own = own_results(assignment, results);
  const double yardstick_seconds = yardstick_in(assignment, results);

  const bool has_trouble = std::ranges::any_of(own, is_troubled);
  const bool is_final =
      !has_trouble ||
      !deserves_another_try(assignment, results, among_able(assignee, assignment), findings);
  // A plan may fail for what else its worker's box has or lacks, which says nothing of a device.
  if (!has_trouble && own[0].seconds() && !kind_.is_planned) {
    // A user's own code that fails only now and then says nothing against a device.
    const bool is_flaky = space().is_fallible() && assignment.is_second_opinion;
    const bool shows_speed =
        yardstick_seconds > 0 && std::ranges::none_of(results, &Measurement::is_rough);
    findings = {
        true, shows_speed ? slowness_of(assignee, yardstick_seconds) : 0,
        is_flaky ? 0 : assignment.failed_on.device,
        fmt::format("{}: {}", name_of(assignment.failure.failure), assignment.failure.detail)};
  }
  if (is_final && assignment.disputed && !is_troubled(own[*assignment.disputed])) {
    own[*assignment.disputed].failure = Failure::WrongResult;
    own[*assignment.disputed].detail = "it was wrong on one device, though not on another";
  }
  for (size_t i = 0; i < own.size(); ++i) {
    if (own[i].failure != Failure::None)
      log_failure(own[i], candidate_at(assignment.points[i]).options, space().is_fallible());
  }
  ++context_.counters.results[own[0].failure];

  CrossCheck& check = assignment.cross_check;
  // A worker that can run none of them has shown nothing about them.
  const bool is_opinion = is_final && assignment.confirms && std::ranges::none_of(own, is_lost) &&
                          std::ranges::any_of(own, has_run);
  const bool is_cross_checked =
      check.has_begun() || (is_opinion && assignee.has_other_workers &&
                            !std::ranges::all_of(own, is_troubled) && needs_witness(results));
  store_trials(assignment, results, is_final && !is_cross_checked);
  if (is_cross_checked && is_opinion) {
    check.add({assignee.device, assignee.worker, results});
    assignment.failed_on = {};
  } else if (is_cross_checked && assignee.worker != 0) {
    check.pass_over(assignee.worker);
  }
  if (!is_final || (is_cross_checked && is_opinion && check.needs_another())) {
    enqueue(std::move(assignment));
  } else if (is_cross_checked) {
    end_cross_check(assignment, findings);
  } else {
    --outstanding_;
    conclude(assignment, results, yardstick_seconds);
  }
  return admissible(std::move(findings));
}

// A user's code can fake its times and its failures, and so could have any device put in
// quarantine.
Findings Task::admissible(Findings findings) const {
  const bool may_be_faked = kind_.is_users_code && spec_.principal.rights == Principal::Rights::Own;
  return may_be_faked ? Findings() : std::move(findings);
}

void Task::end_cross_check(const Assignment& assignment, Findings& findings) {
  CrossCheck::Verdict verdict = assignment.cross_check.decide();
  if (verdict.dissent != nullptr) {
    findings.condemned = verdict.dissent->device;
    findings.charge = verdict.reason;
    discredit(verdict.dissent->worker);
  }
  // The details are with each worker's own results.
  std::vector<Measurement> summary = verdict.results;
  for (Measurement& each : summary) each.detail.clear();
  store_trials(assignment, summary, true);
  --outstanding_;
  conclude(assignment, verdict.results, yardstick_in(assignment, verdict.results));
}

}  // namespace tuneyard
