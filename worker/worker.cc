#include "worker/worker.h"

#include <sys/prctl.h>

#include "protocol/session.h"
#include "support/log.h"
#include "support/overloaded.h"
#include "worker/discovery.h"

namespace tuneyard {

void run_worker(const WorkerSettings& settings, int interrupt) {
  // So that the helpers of a compiler that is killed are gone before we go on.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const std::vector<Device> devices = find_devices(settings.device, settings.labels);
  const BinaryCache binaries(settings.binaries, cpu::Compiler::find());
  Session session(settings.coordinator, devices);

  const Doorbell finished;
  std::mutex mutex;
  std::vector<message::Report> reports;
  std::deque<DeviceRunner> runners;
  for (const Device& device : devices) {
    log(LogLevel::Info, "offering {} with {} to {}", device.hardware.describe(), device.compiler,
        settings.coordinator);
    runners.emplace_back(device.hardware, binaries, settings.program, settings.limits,
                         [&](message::Report report) {
                           const std::lock_guard lock(mutex);
                           reports.push_back(std::move(report));
                           finished.ring();
                         });
  }
  const auto take_reports = [&] {
    finished.clear();
    const std::lock_guard lock(mutex);
    return std::exchange(reports, {});
  };
  // Leases end with the connection that they came by.
  const auto forget_leases = [&] {
    for (DeviceRunner& runner : runners) runner.withdraw_all();
    take_reports();
  };
  const auto handle = Overloaded{[&](message::Welcome) {
                                   log(LogLevel::Info, "joined the coordinator");
                                   forget_leases();
                                   for (uint32_t device = 0; device < runners.size(); ++device)
                                     session.send(message::Pull{device, runners[device].slots()});
                                 },
                                 [&](const message::Lease& lease) {
                                   if (lease.device < runners.size())
                                     runners[lease.device].add(lease);
                                 },
                                 [&](message::Withdraw withdraw) {
                                   for (DeviceRunner& runner : runners)
                                     runner.withdraw(withdraw.lease);
                                 },
                                 [](const auto& /*other*/) {}};

  while (!wait_readable(interrupt, 0)) {
    const bool was_welcome = session.is_welcome();
    if (const auto received = session.receive(kHeartbeatSeconds, {interrupt, finished.fd()}))
      std::visit(handle, *received);
    if (was_welcome && !session.is_welcome()) {
      log(LogLevel::Warning, "lost the coordinator; waiting for it to come back");
      forget_leases();
    }
    for (message::Report& report : take_reports()) session.send(std::move(report));
  }
  session.send(message::Goodbye{});
}

}  // namespace tuneyard
