// Gives a sandbox its reference when a workload has none: the outputs of a trusted candidate. If
// the user names none, some candidates vote, since the first may be the one that is wrong.
#pragma once

#include <functional>
#include <future>
#include <stop_token>
#include <vector>

#include "worker/sandbox.h"

namespace tuneyard {

class Election {
 public:
  /// The first voters start to compile at once.
  Election(Sandbox& sandbox, const Builder& builder, const std::vector<Candidate>& voters,
           std::stop_token stop);

  /// Has the sandbox take its outputs for the reference.
  Measurement trust(const Executable& executable);

  /// Trusts the first voter of the largest group that agrees. One that fails has no vote; if all
  /// do, this gives the first failure. `restart` prepares a new process after one has ended.
  Measurement hold(const std::function<Measurement()>& restart);
  const std::optional<Candidate>& winner() const { return winner_; }

 private:
  struct Voter {
    Candidate candidate;
    std::shared_future<BuildResult> build;
    bool is_counted = false;  // In a group, or as a failure.
  };

  Measurement run(Voter& voter, SandboxRequest::Step last);
  Measurement run(const Executable& executable, SandboxRequest::Step last);
  /// Makes sure that there is a process, and that its reference is this voter's.
  Measurement seat(Voter& leader, const std::function<Measurement()>& restart);
  /// Its own vote and those of the later voters that agree with it; 0 if it fails.
  int count_votes(Voter& leader, const std::function<Measurement()>& restart);

  Sandbox& sandbox_;
  const Builder& builder_;
  std::stop_token stop_;
  std::vector<Voter> voters_;
  const Voter* seated_ = nullptr;
  double cutoff_seconds_ = HUGE_VAL;
  bool has_dissent_ = false;
  Measurement first_failure_;
  std::optional<Candidate> winner_;
};

}  // namespace tuneyard
