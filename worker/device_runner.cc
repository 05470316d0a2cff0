#include "worker/device_runner.h"

#include <algorithm>

namespace tuneyard {
namespace {

constexpr int64_t kBinaryCacheBytes = int64_t{256} << 20;
constexpr std::chrono::seconds kIdle(30);

}  // namespace

DeviceRunner::DeviceRunner(const LocalDevice& device, CompilePool& compilers, uint32_t slots,
                           const std::string& program, WorkerLimits limits,
                           std::function<void(message::Report)> report)
    : is_gpu_(device.gpu.has_value()),
      compilers_(compilers),
      slots_(slots),
      report_(std::move(report)),
      examiner_(device, compilers.binaries(), program, std::move(limits)),
      thread_([this](const std::stop_token& stop) { work(stop); }) {}

DeviceRunner::~DeviceRunner() { withdraw_all(); }

void DeviceRunner::add(message::Lease lease) {
  const auto task = std::make_shared<Task>(Task{std::move(lease)});
  const std::lock_guard lock(mutex_);
  if (stops_.emplace(task->lease.id, task->stop).second) waiting_.push_back(task);
  arrived_.notify_one();
}

void DeviceRunner::withdraw(uint64_t lease) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = stops_.extract(lease)) entry.mapped().request_stop();
}

void DeviceRunner::withdraw_all() {
  const std::lock_guard lock(mutex_);
  for (auto& [lease, stop] : stops_) stop.request_stop();
  stops_.clear();
}

DeviceRunner::Batch DeviceRunner::next_batch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!arrived_.wait_for(lock, stop, kIdle, [&] { return !waiting_.empty(); })) return {};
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

void DeviceRunner::work(const std::stop_token& stop) {
  constexpr int kBatchesPerTrim = 200;
  for (int64_t batches = 0; !stop.stop_requested();) {
    const Batch batch = next_batch(stop);
    if (batch.empty()) {
      examiner_.rest();
      continue;
    }
    if (batches++ % kBatchesPerTrim == 0) compilers_.binaries().trim(kBinaryCacheBytes);
    std::vector<std::jthread> compiling = start_compiling(batch, stop);
    if (!is_gpu_) compiling.clear();
    for (const auto& task : batch) finish(*task);
  }
  examiner_.rest();
}

std::vector<std::jthread> DeviceRunner::start_compiling(const Batch& batch,
                                                        const std::stop_token& stop) {
  std::vector<Examiner::Job> jobs;
  for (const auto& task : batch) {
    const Trial& trial = task->lease.trial;
    try {
      for (Examiner::Job& job : examiner_.compile_jobs(trial, task->stop.get_token())) {
        task->binaries.push_back(job.get_future());
        jobs.push_back(std::move(job));
      }
      task->headers = examiner_.headers_of(trial.workload);
      if (trial.candidates.empty()) task->results.resize(1);
    } catch (const std::exception& error) {
      task->results.assign(std::max<size_t>(trial.candidates.size(), 1),
                           {Failure::BadWorkload, error.what()});
    }
  }
  return compilers_.start(std::move(jobs), stop);
}

void DeviceRunner::finish(Task& task) {
  std::vector<CachedBinary> binaries(task.binaries.size());
  std::ranges::transform(task.binaries, binaries.begin(),
                         [](auto& binary) { return binary.get(); });
  if (task.results.empty() && !task.stop.stop_requested())
    task.results = examiner_.measure(task.lease.trial, binaries, task.stop.get_token());
  for (Measurement& each : task.results) each.headers = task.headers;
  const std::lock_guard lock(mutex_);
  if (task.stop.stop_requested()) return;
  stops_.erase(task.lease.id);
  report_({task.lease.id, std::move(task.results)});
}

}  // namespace tuneyard
