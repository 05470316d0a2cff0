// Takes the candidates of a trial from options to measurements, on one device.
#pragma once

#include <deque>
#include <future>
#include <map>
#include <memory>
#include <vector>

#include "kernels/local_device.h"
#include "kernels/mapper.h"
#include "worker/compile_pool.h"
#include "worker/sandbox.h"

namespace tuneyard {

struct WorkerLimits {
  double compile_seconds = kCompileSeconds;
  double call_seconds = 60;  ///< For one call of a candidate, if the trial sets no cutoff.
  ConfinementPolicy confining;
};

/// For one thread, though the jobs that it makes may run on any.
class Examiner {
 public:
  /// `program` is the tuneyard executable. Throws Error if the device has no compiler.
  Examiner(LocalDevice device, const BinaryCache& binaries, const std::string& program,
           WorkerLimits limits);

  using Job = std::packaged_task<CachedBinary()>;
  /// One for each candidate. Throws if the workload is bad.
  std::vector<Job> compile_jobs(const Trial& trial, const std::stop_token& stop);

  /// As `Toolchain::headers`, for the jobs that were made last for `workload`.
  std::string headers_of(const Workload& workload) {
    return memo_for(workload).toolchain->headers();
  }

  /// `binaries` are what those jobs gave. It waits for its turn on the device.
  std::vector<Measurement> measure(const Trial& trial, const std::vector<CachedBinary>& binaries,
                                   const std::stop_token& stop);

  /// Frees the sandbox's memory, and the device's.
  void rest() { sandbox_.close(); }

 private:
  /// What is kept about a workload from one trial to the next.
  struct Memo {
    Workload workload;
    std::shared_ptr<const Mapper> mapper;
    std::shared_ptr<const Toolchain> toolchain;
    double call_seconds = 0;
    std::shared_ptr<const templates::Template> user_template;
    /// For each search, the candidates that were timed, by the fingerprints of their binaries.
    std::map<uint64_t, std::map<std::string, Options>> timed;
  };

  bool is_used_by_others(const std::stop_token& stop);
  Memo& memo_for(const Workload& workload);
  std::optional<Measurement> reason_to_prune(const Trial& trial,
                                             const std::vector<CachedBinary>& binaries);
  std::vector<Measurement> referee(const Trial& trial, const std::vector<std::string>& files,
                                   const std::stop_token& stop);

  LocalDevice device_;
  const BinaryCache& binaries_;
  std::shared_ptr<const Toolchain> toolchain_;
  std::string program_;
  WorkerLimits limits_;
  int64_t idle_percent_;
  Sandbox sandbox_;
  std::deque<Memo> memos_;
};

}  // namespace tuneyard
