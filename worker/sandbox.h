// The child process in which candidates run. It is kept until one of them fails, since starting it
// and making the reference costs more than a trial. One for a user's own code may be
// confined, and never gets another user's.
#pragma once

#include <deque>
#include <memory>
#include <stop_token>
#include <string>

#include "support/descriptor.h"
#include "support/process.h"
#include "worker/sandbox_channel.h"

namespace tuneyard {

/// For steps that run our own code, whose time depends on the size of the tensors.
inline constexpr double kHousekeepingSeconds = 300;

/// For one thread, which must outlive the process.
class Sandbox {
 public:
  /// Makes sure that a process is ready for `trial`'s workload, which is that of `builder`.
  Measurement prepare(const Trial& trial, const Builder& builder, const std::stop_token& stop);
  /// After a failure that may have harmed it the process is gone, and `prepare` starts a clean one.
  /// No reply within `seconds`, or within `patience` of a stop, is `Failure::Timeout`.
  Measurement call(SandboxRequest request, double seconds, const std::stop_token& stop);

  /// For how many seconds waiting for a call is cheaper than killing it. On a GPU, that is what the
  /// process took to start, since opening the device and fetching its tensors can take seconds.
  double patience() const { return patience_; }

  /// Frees its memory.
  void close();

  /// Has a kind's own program free its workload's tensors, since their owner may need the memory.
  void release(const std::stop_token& stop);

  /// Closes it if it has a reference for `workload`.
  void forget(const Workload& workload) {
    if (workload_ == workload) close();
  }

  /// Of the process, or 0 if there is none.
  pid_t process_id() const { return process_ ? process_->id() : 0; }

 private:
  /// So that a new process needs no new election.
  struct Elected {
    Workload workload;
    std::vector<Candidate> voters;  // Only the winner.
  };

  Command command_for(const SandboxSetup& setup, const Builder& builder,
                      const std::stop_token& stop);
  /// Starts a process if there is none, and has it make the workload's inputs.
  Measurement start(const Trial& trial, const Builder& builder, const SandboxSetup& setup,
                    const std::stop_token& stop);

  std::optional<TemporaryFolder>
      folder_;  // Of a process that is confined, or a kind's own program.
  Encoding encoding_ = Encoding::Binary;
  int workloads_served_ = 0;
  std::deque<Elected> elected_;
  std::unique_ptr<Process> process_;
  Descriptor channel_;
  Workload workload_;
  std::string owner_;
  uint64_t seed_ = 0;
  double patience_ = 0;
};

/// The main function of a sandbox process: serves the requests that arrive at kChannelDescriptor
/// until that is closed.
int run_sandbox();

}  // namespace tuneyard
