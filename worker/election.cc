#include "worker/election.h"

#include <algorithm>

namespace tuneyard {
namespace {

/// So many that agree, with none against, end it.
constexpr int kQuorum = 3;
/// A voter that is this much slower than its leader, and takes this long, may never end.
constexpr double kVoterCutoffFactor = 25;
constexpr double kShortestVoterCutoff = 2;

}  // namespace

Election::Election(Sandbox& sandbox, const Builder& builder, const std::vector<Candidate>& voters,
                   std::stop_token stop)
    : sandbox_(sandbox), builder_(builder), stop_(std::move(stop)) {
  for (const Candidate& each : voters) {
    const auto when = voters_.size() < kQuorum ? std::launch::async : std::launch::deferred;
    voters_.push_back({each, std::async(when, [&builder, each, stop = stop_] {
                         return builder.build(each, stop);
                       })});
  }
}

Measurement Election::run(const Executable& executable, SandboxRequest::Step last) {
  using enum SandboxRequest::Step;
  const double call_seconds = std::min(builder_.call_seconds(), kHousekeepingSeconds);
  // Loading may take a first call.
  Measurement result = sandbox_.call({.step = Load, .executable = executable}, call_seconds, stop_);
  for (const InputKind inputs : {InputKind::Whole, InputKind::Real}) {
    for (const SandboxRequest::Step step : {Poison, Run, last}) {
      if (result.failure != Failure::None) break;
      const double allowed =
          last == Trust ? builder_.call_seconds() : std::min(call_seconds, cutoff_seconds_);
      result = sandbox_.call({.step = step, .inputs = inputs},
                             step == Run ? allowed : kHousekeepingSeconds, stop_);
      if (const auto seconds = result.seconds(); seconds && last == Trust)
        cutoff_seconds_ = std::max(kVoterCutoffFactor * *seconds, kShortestVoterCutoff);
    }
  }
  if (result.failure == Failure::Timeout) result.detail += "; 'timeout' can allow more";
  return result;
}

Measurement Election::run(Voter& voter, SandboxRequest::Step last) {
  const BuildResult& built = voter.build.get();
  if (built.outcome.failure != Failure::None) return built.outcome;
  return run({voter.candidate, built.files}, last);
}

Measurement Election::trust(const Executable& executable) {
  return run(executable, SandboxRequest::Step::Trust);
}

Measurement Election::seat(Voter& leader, const std::function<Measurement()>& restart) {
  if (stop_.stop_requested()) return {Failure::Timeout, "it was withdrawn"};
  if (sandbox_.process_id() != 0 && seated_ == &leader) return {};
  Measurement result = sandbox_.process_id() == 0 ? restart() : Measurement();
  if (result.failure == Failure::None) result = run(leader, SandboxRequest::Step::Trust);
  seated_ = result.failure == Failure::None ? &leader : nullptr;
  return result;
}

int Election::count_votes(Voter& leader, const std::function<Measurement()>& restart) {
  leader.is_counted = true;
  if (Measurement result = seat(leader, restart); result.failure != Failure::None) {
    if (first_failure_.failure == Failure::None) first_failure_ = std::move(result);
    return 0;
  }
  int votes = 1;
  for (Voter& voter : voters_) {
    if (voter.is_counted) continue;
    if (seat(leader, restart).failure != Failure::None) return 0;
    const Failure failure = run(voter, SandboxRequest::Step::Verify).failure;
    voter.is_counted = failure != Failure::WrongResult;
    has_dissent_ = has_dissent_ || !voter.is_counted;
    votes += failure == Failure::None ? 1 : 0;
    if (votes > std::ssize(voters_) / 2 || (votes == kQuorum && !has_dissent_))
      return static_cast<int>(voters_.size());
  }
  return votes;
}

Measurement Election::hold(const std::function<Measurement()>& restart) {
  Voter* best = nullptr;
  int most = 0;
  for (Voter& leader : voters_) {
    if (most >= std::ranges::count(voters_, false, &Voter::is_counted)) break;
    if (leader.is_counted) continue;
    if (const int votes = count_votes(leader, restart); votes > most) {
      most = votes;
      best = &leader;
    }
  }
  if (best == nullptr) {
    if (first_failure_.failure != Failure::None) return first_failure_;
    return {Failure::Crash, "it ran once, and then failed"};
  }
  Measurement result = seat(*best, restart);
  if (result.failure == Failure::None) winner_ = best->candidate;
  return result;
}

}  // namespace tuneyard
