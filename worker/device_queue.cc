#include "worker/device_queue.h"

#include <algorithm>

#include "support/numbers.h"
#include "worker/device_lock.h"

namespace tuneyard {
namespace {

constexpr int64_t kBinaryCacheBytes = int64_t{256} << 20;
constexpr std::chrono::seconds kPause(3);
constexpr std::chrono::seconds kIdle(30);

}  // namespace

CompilePool::CompilePool(const Path& binaries, int width)
    : binaries_(std::filesystem::absolute(binaries)), width_(width), free_(width) {
  if (!is_writable_folder(binaries_)) spare_.emplace();
}

std::vector<std::jthread> CompilePool::start(std::vector<TrialExecutor::Build> builds,
                                             const std::stop_token& stop) {
  struct Queue {
    std::vector<TrialExecutor::Build> builds;
    std::atomic<size_t> next = 0;
  };
  std::vector<std::jthread> threads(std::min(width_, count_of(builds)));
  const auto queue = std::make_shared<Queue>();
  queue->builds = std::move(builds);
  for (std::jthread& thread : threads) {
    thread = std::jthread([this, queue, stop] {
      for (size_t build = queue->next++; build < queue->builds.size(); build = queue->next++) {
        free_.acquire();
        {
          const DeviceLock turn(FileLock::Mode::Shared, stop);
          queue->builds[build]();
        }
        free_.release();
      }
    });
  }
  return threads;
}

DeviceQueue::DeviceQueue(const WorkerDevice& device, CompilePool& compilers, uint32_t slots,
                         const std::string& program, WorkerLimits limits,
                         std::function<void(message::Report)> report)
    : is_gpu_(device.gpu.has_value()),
      compilers_(compilers),
      slots_(slots),
      report_(std::move(report)),
      executor_(device, program, compilers.binaries(), std::move(limits)),
      thread_([this](const std::stop_token& stop) { work(stop); }) {}

DeviceQueue::~DeviceQueue() { withdraw_all(); }

void DeviceQueue::add(message::Lease lease) {
  const auto task = std::make_shared<Task>(Task{std::move(lease)});
  const std::lock_guard lock(mutex_);
  if (stops_.emplace(task->lease.id, task->stop).second) waiting_.push_back(task);
  arrived_.notify_one();
}

void DeviceQueue::withdraw(uint64_t lease) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = stops_.extract(lease)) entry.mapped().request_stop();
}

void DeviceQueue::withdraw_all() {
  const std::lock_guard lock(mutex_);
  for (auto& [lease, stop] : stops_) stop.request_stop();
  stops_.clear();
}

DeviceQueue::Batch DeviceQueue::next_batch(std::chrono::seconds patience,
                                           const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!arrived_.wait_for(lock, stop, patience, [&] { return !waiting_.empty(); })) return {};
  // Leases come in bursts, and a whole burst keeps all the compilers busy.
  arrived_.wait_for(lock, stop, std::chrono::milliseconds(5),
                    [&] { return waiting_.size() >= slots_; });
  Batch batch = std::exchange(waiting_, {});
  // The sandbox holds one workload at a time.
  for (auto next = batch.begin(); next != batch.end();) {
    const Workload workload = (*next)->lease.trial.workload;
    next = std::stable_partition(next, batch.end(), [&](const auto& task) {
      return task->lease.trial.workload == workload;
    });
  }
  return batch;
}

void DeviceQueue::work(const std::stop_token& stop) {
  constexpr int kBatchesPerTrim = 200;
  for (int64_t batches = 0; !stop.stop_requested();) {
    Batch batch = next_batch(kPause, stop);
    if (batch.empty()) {
      executor_.pause(stop);
      batch = next_batch(kIdle - kPause, stop);
    }
    if (batch.empty()) {
      executor_.rest();
      continue;
    }
    if (batches++ % kBatchesPerTrim == 0) trim_folder(compilers_.binaries(), kBinaryCacheBytes);
    std::vector<std::jthread> compiling = start_compiling(batch, stop);
    for (const auto& task : batch) {
      if (!is_gpu_ && !task->lease.trial.target) compiling.clear();
      finish(*task);
    }
  }
  executor_.rest();
}

std::vector<std::jthread> DeviceQueue::start_compiling(const Batch& batch,
                                                       const std::stop_token& stop) {
  std::vector<TrialExecutor::Build> builds;
  const Task* refreshed = nullptr;
  for (const auto& task : batch) {
    const Trial& trial = task->lease.trial;
    try {
      const bool is_fresh =
          refreshed != nullptr && refreshed->lease.trial.workload == trial.workload;
      task->headers = is_fresh ? refreshed->headers : executor_.refresh(trial);
      refreshed = task.get();
      for (TrialExecutor::Build& build : executor_.builds_for(trial, task->stop.get_token())) {
        task->builds.push_back(build.get_future());
        builds.push_back(std::move(build));
      }
      if (trial.candidates.empty()) task->results.resize(1);
    } catch (const std::exception& error) {
      task->results.assign(std::max<size_t>(trial.candidates.size(), 1),
                           {Failure::BadWorkload, error.what()});
    }
  }
  return compilers_.start(std::move(builds), stop);
}

void DeviceQueue::finish(Task& task) {
  const std::stop_token stop = task.stop.get_token();
  const bool is_compiling = std::ranges::any_of(task.builds, [](const auto& build) {
    return build.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
  });
  const Measurement prepared =
      is_compiling ? executor_.prepare_ahead(task.lease.trial, stop) : Measurement();
  std::vector<BuildResult> built(task.builds.size());
  std::ranges::transform(task.builds, built.begin(), [](auto& build) { return build.get(); });
  if (task.results.empty() && !stop.stop_requested())
    task.results = executor_.measure(task.lease.trial, built, prepared, stop);
  for (Measurement& each : task.results) each.headers = task.headers;
  const std::lock_guard lock(mutex_);
  if (stop.stop_requested()) return;
  stops_.erase(task.lease.id);
  report_({task.lease.id, std::move(task.results)});
}

}  // namespace tuneyard
