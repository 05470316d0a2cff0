#include "coordinator/search.h"

#include <algorithm>
#include <cmath>

#include "support/log.h"
#include "support/text.h"

namespace tuneyard {
namespace {

constexpr size_t kFinalists = 5;
/// A candidate further behind than this was not just unlucky.
constexpr double kWithinReach = 1.25;
constexpr double kFarBehind = 8;
constexpr double kCutoffFactor = 25;
constexpr double kShortestCutoff = 0.3;
constexpr int kMostRetries = 2;
/// With this many failures and no success, more would only repeat them.
constexpr int64_t kHopeless = 16;
/// The calls that a finalist makes at the least, in checks, warm-ups and samples.
constexpr double kCallsPerFinalist = 14;

constexpr std::string_view kBusy =
    "another process was using the device, or it was throttled, so no winner was stored; the "
    "trials are kept, so tune "
    "again when it is quiet";

}  // namespace

Search::Search(Services services, Key key, JobRequest request,
               const std::shared_ptr<const Mapper>& mapper, Lookup earlier)
    : services_(services),
      key_(std::move(key)),
      request_(std::move(request)),
      earlier_(std::move(earlier)),
      default_(mapper->space().options_at(mapper->space().default_point())),
      naive_(mapper->space().options_at(mapper->space().naive)),
      proposer_(std::make_shared<Proposer>(mapper, request_.strategy, request_.seed)),
      left_(request_.budget),
      number_(services_.clock.unix_milliseconds()),
      served_at_(services_.clock.now()) {
  std::vector<TrialRecord> history = services_.store.trials(key_);
  for (const TrialRecord& trial : history) {
    // A failure may have been the fault of the machine or the inputs, so it gets another try.
    if (!is_verdict(trial.measurement.failure) || !mapper->space().try_point_of(trial.options))
      continue;
    scores_.add(trial);
    news_.emplace_back(trial.options, scores_.score(trial.options));
  }
  if (request_.mode != JobRequest::Mode::Retune && scores_.best_seconds() > 0) {
    left_.trials -= scores_.tried();
    if (earlier_.record && !earlier_.answer.stale) left_.seconds -= earlier_.record->spent_seconds;
  }
  for (const Options& options : {default_, earlier_.answer.winner.options, naive_}) {
    if (scores_.find(options) != nullptr || std::ranges::count(ready_, options) > 0) continue;
    ready_.push_back(options);
    news_.emplace_back(options, std::nullopt);
  }
}

double Search::elapsed() const { return started_at_ ? services_.clock.now() - *started_at_ : 0; }

double Search::confirm_seconds() const {
  return std::clamp(
      0.04 * std::min(request_.budget.seconds, 0.25 * static_cast<double>(request_.budget.trials)),
      0.2, 2.5);
}

double Search::screening_seconds() const {
  const double calls = (kFinalists + 2) * kCallsPerFinalist * scores_.best_seconds();
  // Withdrawing a trial restarts the sandbox, which takes about half a second.
  return left_.seconds - std::min(confirm_seconds() + calls + 1, left_.seconds / 2);
}

void Search::advance(int slots) {
  if (answer_) return;
  if (slots > 0) served_at_ = services_.clock.now();
  if (services_.clock.now() - served_at_ > kWorkerPatienceSeconds) {
    stop(fmt::format("no worker has offered this hardware for {}",
                     format_seconds(kWorkerPatienceSeconds)));
    return;
  }
  if (!finalists_.empty()) return;
  const bool has_result = scores_.best_seconds() > 0;
  const bool is_late =
      elapsed() >= screening_seconds() && (has_result || (measured_ > 0 && outstanding_ == 0));
  const bool has_run_out =
      measured_ >= left_.trials || (exhausted_ && ready_.empty() && outstanding_ == 0);
  if (is_late || has_run_out || (!has_result && measured_ >= kHopeless)) {
    start_confirming();
    return;
  }
  const int64_t wanted =
      std::min<int64_t>(slots, left_.trials - measured_) - outstanding_ - std::ssize(ready_);
  if (wanted > 0 && !proposing_ && !exhausted_) request_proposals(static_cast<int>(wanted));
}

void Search::request_proposals(int count) {
  proposing_ = true;
  const auto proposals = std::make_shared<std::vector<Options>>();
  services_.background.run(
      [proposer = proposer_, news = std::exchange(news_, {}), proposals, count] {
        *proposals = proposer->propose(news, count);
      },
      [weak = weak_from_this(), proposals, count](const std::exception_ptr& error) {
        const auto self = weak.lock();
        if (!self) return;
        self->proposing_ = false;
        self->exhausted_ = !error && count_of(*proposals) < count;
        self->ready_.insert(self->ready_.end(), proposals->begin(), proposals->end());
        try {
          if (error) std::rethrow_exception(error);
        } catch (const std::exception& thrown) {
          self->stop(thrown.what());
        }
      });
}

std::optional<Trial> Search::next_trial() {
  if (answer_) return std::nullopt;
  const double best = scores_.best_seconds();
  Trial trial{request_.workload, request_.timing, request_.seed, finalists_, best};
  trial.search = number_;
  if (!finalists_.empty()) {
    if (outstanding_ > 0) return std::nullopt;
    trial.confirm_seconds = confirm_seconds();
  } else {
    // The first result sets the cutoff that keeps the others short.
    const bool awaits_first = best == 0 && measured_ == 0 && outstanding_ > 0;
    if (ready_.empty() || awaits_first || measured_ + outstanding_ >= left_.trials)
      return std::nullopt;
    trial.candidates = {std::move(ready_.front())};
    ready_.pop_front();
    // The naive schedule gets longer, since users want to know the gain over it.
    const double floor = trial.candidates[0] == naive_ ? 2 * confirm_seconds() : kShortestCutoff;
    if (best > 0) trial.cutoff_seconds = std::max(kCutoffFactor * best, floor);
    if (const auto usual = scores_.score(default_); usual && *usual < kFarBehind * best) {
      trial.candidates.push_back(default_);
      trial.yardstick_seconds = *usual;
    }
  }
  ++outstanding_;
  if (!started_at_) started_at_ = services_.clock.now();
  return trial;
}

bool Search::wants(const Trial& trial) const {
  return !answer_ && finalists_.empty() == (trial.confirm_seconds == 0);
}

void Search::retry(const Trial& trial) {
  report(trial, std::vector(trial.candidates.size(),
                            Measurement{Failure::WorkerLost, "its worker went away"}));
}

void Search::report(const Trial& trial, std::vector<Measurement> measurements) {
  if (!wants(trial)) return;
  --outstanding_;
  measurements.resize(trial.candidates.size(), {Failure::WorkerLost, "its worker left it out"});
  try {
    const bool confirms = trial.confirm_seconds > 0;
    const size_t yardstick =
        std::ranges::find(trial.candidates, default_) - trial.candidates.begin();
    const double yardstick_seconds =
        yardstick < measurements.size() ? measurements[yardstick].seconds().value_or(0) : 0;
    for (size_t i = 0; i < (confirms ? measurements.size() : 1); ++i) {
      Measurement& each = measurements[i];
      if (each.failure == Failure::None && !each.seconds())
        each = {Failure::Disturbed, "no sample could be a time"};
      record({trial.candidates[i], each, confirms, services_.clock.unix_milliseconds(),
              yardstick_seconds});
    }
    if (confirms) {
      confirmed(trial, measurements);
    } else {
      screened(trial.candidates[0], measurements[0]);
    }
  } catch (const Error& error) {
    finish(std::nullopt, error.what());
  }
}

void Search::record(const TrialRecord& trial) {
  const Options& options = trial.options;
  const Measurement& measurement = trial.measurement;
  services_.store.add(key_, trial);
  scores_.add(trial);
  if (measurement.failure == Failure::None) return;
  examples_.emplace(measurement.failure, std::pair(options, measurement.detail));
  const bool is_fault = measurement.failure == Failure::WrongResult ||
                        measurement.failure == Failure::Crash ||
                        measurement.failure == Failure::DeviceError;
  log(is_fault ? LogLevel::Warning : LogLevel::Debug, "{}: {} [{}]", name_of(measurement.failure),
      measurement.detail, to_string(options));
}

void Search::screened(const Options& options, const Measurement& measurement) {
  const Failure failure = measurement.failure;
  if (is_circumstantial(failure) && failure != Failure::BadWorkload &&
      ++retries_[options] <= kMostRetries) {
    ready_.push_back(options);
    return;
  }
  ++measured_;
  if (failure != Failure::None) ++failures_[failure];
  news_.emplace_back(options, scores_.score(options));
  if (failure == Failure::BadWorkload) finish(std::nullopt, measurement.detail);
}

void Search::start_confirming() {
  outstanding_ = 0;
  finalists_.clear();
  const std::vector<Finalist> ranking = scores_.ranking();
  if (ranking.empty()) {
    fail_with_commonest();
    return;
  }
  for (const Finalist& each : ranking) {
    if (finalists_.size() < kFinalists && each.seconds <= kWithinReach * ranking[0].seconds)
      finalists_.push_back(each.options);
  }
  // These two take part unless they failed or are far behind, and also if the device was too busy
  // to screen them: winning because rivals could not be timed is not winning.
  for (const Options& options : {earlier_.answer.winner.options, default_}) {
    const auto score = scores_.score(options);
    const bool is_out =
        score ? *score > kFarBehind * ranking[0].seconds : scores_.find(options) != nullptr;
    if (!is_out && std::ranges::count(finalists_, options) == 0) finalists_.push_back(options);
  }
}

void Search::confirmed(const Trial& trial, const std::vector<Measurement>& measurements) {
  const auto count = [&](Failure failure) {
    return std::ranges::count(measurements, failure, &Measurement::failure);
  };
  if (count(Failure::WorkerLost) + count(Failure::BadWorkload) > 0) {
    if (++lost_confirmations_ > kMostRetries)
      stop("the finalists could not be timed: " + measurements[0].detail);
    return;
  }
  std::vector<Finalist> timed;
  for (size_t i = 0; i < measurements.size(); ++i) {
    if (const auto seconds = measurements[i].seconds()) {
      timed.push_back({trial.candidates[i], *seconds});
    } else {
      ++failures_[measurements[i].failure];
    }
  }
  const auto disturbed = failures_.find(Failure::Disturbed);
  if (count(Failure::Disturbed) > 0 ||
      (disturbed != failures_.end() && 4 * disturbed->second > measured_)) {
    finish(describe(scores_.best(), false), std::string(kBusy));
  } else if (timed.empty()) {
    start_confirming();
  } else {
    const auto incumbent =
        earlier_.record ? std::optional(earlier_.record->winner.options) : std::nullopt;
    store_and_finish(describe(choose_winner(timed, incumbent).options, true), "");
  }
}

void Search::fail_with_commonest() {
  if (failures_.empty()) {
    finish(std::nullopt, "there was no candidate to try");
    return;
  }
  const auto [failure, count] =
      *std::ranges::max_element(failures_, {}, [](const auto& each) { return each.second; });
  const auto& [options, detail] = examples_.at(failure);
  finish(std::nullopt,
         failure == Failure::Disturbed
             ? std::string(kBusy)
             : fmt::format("every candidate failed; the commonest reason, with {} of {}, is {}: {}",
                           count, std::max(count, measured_), name_of(failure), detail));
  if (answer_ && !is_circumstantial(failure)) answer_->culprit = options;
}

void Search::stop(const std::string& reason) {
  if (answer_) return;
  if (scores_.best_seconds() == 0 || (earlier_.record && earlier_.record->winner.confirmed)) {
    finish(std::nullopt, reason);
    return;
  }
  try {
    store_and_finish(describe(scores_.best(), false), reason);
  } catch (const Error& error) {
    finish(std::nullopt, error.what());
  }
}

Winner Search::describe(const Options& options, bool confirmed) const {
  Winner winner{options, scores_.measured_seconds(options), confirmed,
                scores_.measured_seconds(default_)};
  if (const Measurement* known = scores_.find(naive_)) {
    winner.naive_cut_off = known->failure == Failure::TooSlow;
    winner.naive_seconds = typical_seconds(known->samples).value_or(0);
  }
  return winner;
}

void Search::store_and_finish(const Winner& winner, const std::string& error) {
  // A budget that was run to its end counts as spent, whatever was held back or lost on the way.
  const bool used_its_time = winner.confirmed && elapsed() >= screening_seconds();
  const bool used_its_trials = winner.confirmed && measured_ >= left_.trials;
  const double before =
      earlier_.record && !earlier_.answer.stale ? earlier_.record->spent_seconds : 0;
  services_.store.put({key_, winner,
                       std::max(scores_.tried(), used_its_trials ? request_.budget.trials : 0),
                       std::max(before + elapsed(), used_its_time ? request_.budget.seconds : 0),
                       winner.confirmed && exhausted_ && ready_.empty() && !used_its_time,
                       services_.clock.unix_milliseconds()});
  finish(winner, error);
}

void Search::finish(const std::optional<Winner>& winner, const std::string& error) {
  Answer& answer = answer_.emplace(winner ? Answer{key_.hardware, *winner} : earlier_.answer);
  answer.trials = measured_;
  answer.failures = failures_;
  answer.error = error;
  log(LogLevel::Info, "{} on {}: {} after {} trials", request_.workload.source.name,
      key_.hardware.describe(), error.empty() ? format_seconds(answer.winner.seconds) : error,
      measured_);
}

Standing Search::standing() const {
  Standing standing{.hardware = key_.hardware,
                    .trials = measured_,
                    .best_seconds = scores_.measured_seconds(scores_.best()),
                    .confirming = !finalists_.empty()};
  for (const auto& [failure, count] : failures_) standing.failures += count;
  double left = left_.seconds - elapsed();
  if (measured_ > 0 && request_.budget.trials < Budget::kAnyTrials) {
    const double pace = elapsed() / static_cast<double>(measured_);
    left = std::min(left, pace * static_cast<double>(left_.trials - measured_) + confirm_seconds());
  }
  if (std::isfinite(left)) standing.seconds_left = std::max(left, 0.0);
  return standing;
}

}  // namespace tuneyard
