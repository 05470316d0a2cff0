// Works through the leases of one device, on a thread of its own. On a CPU it alternates: it
// compiles all that is waiting, in parallel, and then measures with nothing else running.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "kernels/binary_cache.h"
#include "kernels/mapper.h"
#include "protocol/messages.h"
#include "worker/sandbox.h"

namespace tuneyard {

struct WorkerLimits {
  double compile_seconds = cpu::kCompileSeconds;
  double call_seconds = 60;  ///< For one call of a candidate, if the trial sets no cutoff.
};

/// Safe from any thread.
class DeviceRunner {
 public:
  /// `report` is called on the runner's thread.
  DeviceRunner(HardwareClass hardware, const BinaryCache& binaries, std::string program,
               WorkerLimits limits, std::function<void(message::Report)> report);
  ~DeviceRunner();

  /// How many leases keep it busy.
  uint32_t slots() const;

  void add(message::Lease lease);
  /// Stops or drops the lease, and does not report it.
  void withdraw(uint64_t lease);
  void withdraw_all();

 private:
  struct Task {
    message::Lease lease;
    std::stop_source stop;
    // By candidate: a library, unless there is a failure.
    std::vector<std::string> libraries;
    std::vector<Measurement> results;
  };
  using Batch = std::vector<std::shared_ptr<Task>>;

  void work(const std::stop_token& stop);
  Batch next_batch(const std::stop_token& stop);
  void compile(const Batch& batch, const std::stop_token& stop);
  void measure(Task& task);
  std::shared_ptr<const Mapper> mapper_for(const Workload& workload);

  HardwareClass hardware_;
  cpu::Target target_;
  const BinaryCache& binaries_;
  WorkerLimits limits_;
  std::function<void(message::Report)> report_;
  Sandbox sandbox_;
  std::deque<std::pair<Workload, std::shared_ptr<const Mapper>>> mappers_;

  std::mutex mutex_;
  std::condition_variable_any arrived_;
  Batch waiting_;
  std::map<uint64_t, std::stop_source> stops_;  // Of every lease that is not reported yet.
  std::jthread thread_;
};

}  // namespace tuneyard
