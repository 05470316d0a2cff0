// Works through the leases of one device, on a thread of its own. It compiles all that is waiting,
// in parallel. A GPU measures each candidate as soon as it is compiled, and a CPU once all are.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <semaphore>
#include <thread>

#include "protocol/messages.h"
#include "worker/trial_executor.h"

namespace tuneyard {

/// The compilers that all the devices of a worker share. Safe from several threads.
class CompilePool {
 public:
  /// It runs at most `width` at a time. If `binaries` cannot be written, a temporary folder is
  /// used.
  CompilePool(const Path& binaries, int width);

  int width() const { return width_; }
  const Path& binaries() const { return spare_ ? spare_->path() : binaries_; }
  /// Starts the builds in order. The threads that it returns end when all are done, and whatever
  /// processes the builds start must end before they do.
  std::vector<std::jthread> start(std::vector<TrialExecutor::Build> builds,
                                  const std::stop_token& stop);

 private:
  Path binaries_;
  std::optional<TemporaryFolder> spare_;
  int width_;
  std::counting_semaphore<> free_;
};

/// Safe from any thread.
class DeviceQueue {
 public:
  /// `slots` leases keep it busy. `report` is called on the queue's thread.
  DeviceQueue(const WorkerDevice& device, CompilePool& compilers, uint32_t slots,
              const std::string& program, WorkerLimits limits,
              std::function<void(message::Report)> report);
  ~DeviceQueue();

  void add(message::Lease lease);
  /// Stops or drops the lease, and does not report it.
  void withdraw(uint64_t lease);
  void withdraw_all();

 private:
  struct Task {
    message::Lease lease;
    std::stop_source stop;
    std::vector<std::future<BuildResult>> builds;  // By candidate.
    std::vector<Measurement> results;              // Set at once if the workload is bad.
    std::string headers;
  };
  using Batch = std::vector<std::shared_ptr<Task>>;

  void work(const std::stop_token& stop);
  Batch next_batch(std::chrono::seconds patience, const std::stop_token& stop);
  std::vector<std::jthread> start_compiling(const Batch& batch, const std::stop_token& stop);
  void finish(Task& task);

  bool is_gpu_;
  CompilePool& compilers_;
  uint32_t slots_;
  std::function<void(message::Report)> report_;
  TrialExecutor executor_;

  std::mutex mutex_;
  std::condition_variable_any arrived_;
  Batch waiting_;
  std::map<uint64_t, std::stop_source> stops_;  // Of every lease that is not reported yet.
  std::jthread thread_;
};

}  // namespace tuneyard
