#include "worker/device_runner.h"

#include <algorithm>
#include <atomic>

#include "support/log.h"
#include "worker/device_lock.h"
#include "worker/referee.h"

namespace tuneyard {
namespace {

constexpr int kMostCompilers = 16;
constexpr size_t kRememberedWorkloads = 8;
constexpr int64_t kBinaryCacheBytes = int64_t{256} << 20;
constexpr std::chrono::seconds kIdle(30);

}  // namespace

DeviceRunner::DeviceRunner(HardwareClass hardware, const BinaryCache& binaries, std::string program,
                           WorkerLimits limits, std::function<void(message::Report)> report)
    : hardware_(std::move(hardware)),
      target_(cpu::Target::of(hardware_)),
      binaries_(binaries),
      limits_(limits),
      report_(std::move(report)),
      sandbox_(std::move(program)),
      thread_([this](const std::stop_token& stop) { work(stop); }) {}

DeviceRunner::~DeviceRunner() { withdraw_all(); }

uint32_t DeviceRunner::slots() const { return 2 * std::min(target_.threads, kMostCompilers) + 2; }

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
                    [&] { return waiting_.size() >= slots(); });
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
      sandbox_.close();
      continue;
    }
    if (batches++ % kBatchesPerTrim == 0) binaries_.trim(kBinaryCacheBytes);
    compile(batch, stop);
    for (const auto& task : batch) {
      const DeviceLock turn(FileLock::Mode::Exclusive, task->stop.get_token());
      if (!task->stop.stop_requested()) measure(*task);
      const std::lock_guard lock(mutex_);
      if (task->stop.stop_requested()) continue;
      stops_.erase(task->lease.id);
      report_({task->lease.id, std::move(task->results)});
    }
  }
  sandbox_.close();
}

std::shared_ptr<const Mapper> DeviceRunner::mapper_for(const Workload& workload) {
  for (const auto& [known, mapper] : mappers_) {
    if (known == workload) return mapper;
  }
  if (mappers_.size() == kRememberedWorkloads) mappers_.pop_front();
  return mappers_.emplace_back(workload, make_mapper(analyse(workload).kernel, hardware_)).second;
}

void DeviceRunner::compile(const Batch& batch, const std::stop_token& stop) {
  const DeviceLock turn(FileLock::Mode::Shared, stop);
  std::vector<std::function<void()>> jobs;
  for (const auto& task : batch) {
    const Trial& trial = task->lease.trial;
    task->libraries.resize(trial.candidates.size());
    task->results.resize(trial.candidates.size());
    std::shared_ptr<const Mapper> mapper;
    try {
      mapper = mapper_for(trial.workload);
    } catch (const std::exception& error) {
      std::ranges::fill(task->results, Measurement{Failure::BadWorkload, error.what()});
    }
    for (size_t i = 0; i < trial.candidates.size() && mapper && !task->stop.stop_requested(); ++i) {
      jobs.emplace_back([this, task, mapper, i] {
        using Outcome = cpu::Compiled::Outcome;
        if (task->stop.stop_requested()) return;
        try {
          const std::string source =
              mapper->generate(mapper->space().point_of(task->lease.trial.candidates[i]));
          const cpu::Compiled compiled =
              binaries_.get(source, target_.isa, limits_.compile_seconds, task->stop.get_token());
          if (compiled.outcome == Outcome::Done) {
            task->libraries[i] = compiled.bytes;
          } else {
            task->results[i] = {
                compiled.outcome == Outcome::Late ? Failure::CompileTimeout : Failure::CompileError,
                compiled.bytes};
          }
        } catch (const std::exception& error) {
          task->results[i] = {Failure::CompileError, error.what()};
        }
      });
    }
  }
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> compilers(std::min({target_.threads, kMostCompilers, count_of(jobs)}));
  for (std::jthread& compiler : compilers) {
    compiler = std::jthread([&] {
      for (size_t job = next++; job < jobs.size(); job = next++) jobs[job]();
    });
  }
}

void DeviceRunner::measure(Task& task) {
  const Trial& trial = task.lease.trial;
  std::vector<std::string> libraries = task.libraries;
  std::erase(libraries, "");
  if (libraries.empty() || (trial.confirm_seconds == 0 && task.libraries[0].empty())) return;
  std::vector<Measurement> results;
  try {
    Referee referee(sandbox_, trial, limits_.call_seconds, task.stop.get_token());
    results = trial.confirm_seconds > 0 ? referee.confirm(libraries) : referee.screen(libraries);
  } catch (const std::exception& error) {
    log(LogLevel::Error, "{}", error.what());
    results.assign(libraries.size(), {Failure::WorkerLost, error.what()});
  }
  auto result = results.begin();
  for (size_t i = 0; i < task.libraries.size(); ++i) {
    if (!task.libraries[i].empty()) task.results[i] = std::move(*result++);
  }
}

}  // namespace tuneyard
