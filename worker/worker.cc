#include "worker/worker.h"

#include <sys/prctl.h>

#include <algorithm>

#include "kernels/cpu/host.h"
#include "protocol/session.h"
#include "support/log.h"
#include "support/overloaded.h"
#include "worker/discovery.h"

namespace tuneyard {
namespace {

constexpr int kMostCompilers = 16;

std::vector<LocalDevice> usable_devices(const WorkerSettings& settings) {
  std::vector<LocalDevice> devices = find_devices(settings.device, settings.labels);
  keep_devices_with_compilers(devices);
  return devices;
}

int compiler_count(const std::vector<LocalDevice>& devices) {
  return std::min(cpu::Target::of(cpu::host_hardware()).threads,
                  kMostCompilers * count_of(devices));
}

class Worker {
 public:
  explicit Worker(const WorkerSettings& settings)
      : settings_(settings),
        devices_(usable_devices(settings)),
        compilers_(settings.binaries, compiler_count(devices_)),
        session_(settings.coordinator, settings.credentials, {devices_.begin(), devices_.end()}) {
    for (const LocalDevice& device : devices_) runners_.push_back(make_runner(device));
  }

  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  // A runner that ends may be waiting for the compilers of another.
  ~Worker() { forget_leases(); }

  void run(int interrupt) {
    while (!wait_readable(interrupt, 0)) {
      const bool was_welcome = session_.is_welcome();
      if (const auto received = session_.receive(kHeartbeatSeconds, {interrupt, finished_.fd()}))
        handle(*received);
      if (was_welcome && !session_.is_welcome()) {
        log(LogLevel::Warning, "lost the coordinator; waiting for it to come back");
        forget_leases();
      }
      if (const std::string suspicion = session_.suspicion();
          std::exchange(suspicion_, suspicion) != suspicion && !suspicion.empty())
        log(LogLevel::Warning, "cannot join {}: {}", settings_.coordinator, suspicion);
      std::vector<message::Report> reports = take_reports();
      if ((std::ranges::any_of(reports, is_disturbed) || monotonic_seconds() >= look_at_) &&
          follow_hardware())
        continue;
      for (message::Report& report : reports) session_.send(std::move(report));
    }
    session_.send(message::Goodbye{});
  }

 private:
  static bool is_disturbed(const message::Report& report) {
    return std::ranges::count(report.measurements, Failure::Disturbed, &Measurement::failure) > 0;
  }

  /// Enough to keep its share of the compilers busy. More would only delay what the search learns.
  uint32_t slots_for(const LocalDevice& device) const {
    const auto is_alike = [&](const LocalDevice& other) {
      return other.gpu.has_value() == device.gpu.has_value();
    };
    return 2 * std::clamp<int64_t>(compilers_.width() / std::ranges::count_if(devices_, is_alike),
                                   1, kMostCompilers) +
           2;
  }

  std::unique_ptr<DeviceRunner> make_runner(const LocalDevice& device) {
    log(LogLevel::Info, "offering {} with {} to {}", device.hardware.describe(), device.compiler,
        settings_.coordinator);
    return std::make_unique<DeviceRunner>(device, compilers_, slots_for(device), settings_.program,
                                          settings_.limits, [this](message::Report report) {
                                            const std::lock_guard lock(mutex_);
                                            reports_.push_back(std::move(report));
                                            finished_.ring();
                                          });
  }

  std::vector<message::Report> take_reports() {
    finished_.clear();
    const std::lock_guard lock(mutex_);
    return std::exchange(reports_, {});
  }

  // Leases end with the hello that they came after.
  void forget_leases() {
    for (const auto& runner : runners_) runner->withdraw_all();
    take_reports();
  }

  /// If a GPU has become one of another class, starts afresh with the coordinator and returns true.
  bool follow_hardware() {
    look_at_ = monotonic_seconds() + kHeartbeatSeconds;
    bool has_changed = false;
    for (size_t i = 0; i < devices_.size(); ++i) {
      LocalDevice& device = devices_[i];
      HardwareClass now = device.gpu ? device.gpu->hardware() : device.hardware;
      if (now == device.hardware) continue;
      log(LogLevel::Warning, "{} has changed its settings; discarding the trials in flight",
          device.hardware.describe());
      device.hardware = std::move(now);
      forget_leases();
      runners_[i] = make_runner(device);
      has_changed = true;
    }
    if (has_changed) session_.offer({devices_.begin(), devices_.end()});
    return has_changed;
  }

  void handle(const Message& message) {
    std::visit(Overloaded{[&](message::Welcome) {
                            log(LogLevel::Info, "joined the coordinator");
                            forget_leases();
                            for (uint32_t device = 0; device < runners_.size(); ++device)
                              session_.send(message::Pull{device, runners_[device]->slots()});
                          },
                          [&](const message::Lease& lease) {
                            if (lease.device < runners_.size()) runners_[lease.device]->add(lease);
                          },
                          [&](message::Withdraw withdraw) {
                            for (const auto& runner : runners_) runner->withdraw(withdraw.lease);
                          },
                          [](const auto& /*other*/) {}},
               message);
  }

  const WorkerSettings& settings_;
  std::vector<LocalDevice> devices_;
  CompilePool compilers_;
  Session session_;
  std::string suspicion_;  // As last logged.
  double look_at_ = 0;

  Doorbell finished_;
  std::mutex mutex_;
  std::vector<message::Report> reports_;
  std::vector<std::unique_ptr<DeviceRunner>> runners_;  // By device.
};

}  // namespace

void run_worker(const WorkerSettings& settings, int interrupt) {
  // So that the helpers of a compiler that is killed are gone before we go on.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  Worker(settings).run(interrupt);
}

}  // namespace tuneyard
