// The child process in which candidates run. It is kept until one of them fails, since starting it
// and making the reference costs more than a trial. A template or a graph is a user's own code, so
// its process may be confined, and never gets another user's.
#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "kernels/binary_cache.h"
#include "kernels/local_device.h"
#include "support/descriptor.h"
#include "support/process.h"
#include "worker/confining.h"
#include "worker/sandbox_channel.h"

namespace tuneyard {

/// For steps that run our own code, whose time depends on the size of the tensors.
inline constexpr double kHousekeepingSeconds = 300;

/// For one thread, which must outlive the process.
class Sandbox {
 public:
  /// For kernels on the CPU. `program` is the tuneyard executable.
  explicit Sandbox(std::string program) : program_(std::move(program)) {}
  /// For any workload and device. The last three must outlive it.
  Sandbox(std::string program, const LocalDevice& device, const Toolchain& toolchain,
          const BinaryCache& binaries, const ConfinementPolicy* policy = nullptr);

  /// Makes sure that a process is ready for `trial`'s workload.
  Measurement prepare(const Trial& trial, const std::stop_token& stop);

  /// After any failure the process is gone, and `prepare` starts a clean one. No reply within
  /// `seconds`, or within `patience` of a stop, is `Failure::Timeout`.
  Measurement call(const SandboxRequest& request, double seconds, const std::stop_token& stop);

  /// For how many seconds waiting for a call is cheaper than killing it. On a GPU, that is what the
  /// process took to start, since opening the device and fetching its tensors can take seconds.
  double patience() const { return patience_; }

  /// Frees its memory.
  void close();

  /// Closes it if it has a reference for `workload`.
  void forget(const Workload& workload) {
    if (workload_ == workload) close();
  }

  /// Of the process, or 0 if there is none.
  pid_t process_id() const { return process_ ? process_->id() : 0; }

 private:
  void start(const Trial& trial, int64_t memory_limit, std::vector<std::string> environment,
             const std::stop_token& stop);
  const Confinement* confinement() const {
    return policy_ != nullptr ? policy_->of(workload_) : nullptr;
  }
  Command confine(Command command, const std::stop_token& stop);
  /// `library`, with copies that a confined process can read in place of the cache's files.
  std::string hand_over(const SandboxRequest& request) const;
  /// Nothing for a CPU.
  CachedBinary instruments(const std::stop_token& stop) const;
  Measurement prepare_graph(const Trial& trial, const std::stop_token& stop);
  Measurement run_trusted(const Analysis& analysis, const std::stop_token& stop);

  std::string program_;
  LocalDevice device_{{.hardware = {"cpu"}}};
  const Toolchain* toolchain_ = nullptr;
  const BinaryCache* binaries_ = nullptr;
  const ConfinementPolicy* policy_ = nullptr;
  std::optional<TemporaryFolder> folder_;  // Of a confined process.
  std::unique_ptr<Process> process_;
  Descriptor channel_;
  Workload workload_;
  std::string owner_;
  uint64_t seed_ = 0;
  double patience_ = 0;
};

}  // namespace tuneyard
