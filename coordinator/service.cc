#include "coordinator/service.h"

#include <unistd.h>

#include "coordinator/coordinator.h"
#include "support/log.h"
#include "support/process.h"

namespace tuneyard {
namespace {

constexpr double kTickSeconds = 0.05;
constexpr double kFirstClientSeconds = 5;
constexpr double kElectionSeconds = 3;

/// The worker of a coordinator that a client started.
class OwnWorker {
 public:
  explicit OwnWorker(const CoordinatorSettings& settings)
      : command_{.arguments = {settings.worker_program, "worker",
                               "--cache=" + settings.cache.path().string(), "--local"},
                 .output = STDERR_FILENO} {}
  OwnWorker(const OwnWorker&) = delete;
  OwnWorker& operator=(const OwnWorker&) = delete;
  ~OwnWorker() {
    if (process_) process_->terminate(0.5);
  }

  void keep_running() {
    constexpr int kMostStarts = 5;
    const auto status = process_ ? process_->wait(0) : std::nullopt;
    if (process_ && !status) return;
    if (status) log(LogLevel::Warning, "the worker ended with {}", status->describe());
    process_ = ++starts_ <= kMostStarts ? std::make_unique<Process>(command_) : nullptr;
  }

 private:
  Command command_;
  std::unique_ptr<Process> process_;
  int starts_ = 0;
};

}  // namespace

void run_coordinator(const CoordinatorSettings& settings, int interrupt,
                     const std::function<void(const std::string& address)>& on_ready) {
  const Rendezvous rendezvous(settings.cache);
  FileLock ownership = rendezvous.owner_lock();
  if (!ownership.lock(FileLock::Mode::Exclusive, monotonic_seconds() + kElectionSeconds)) {
    throw Error("the cache {} already has a coordinator; stop it, or name another cache",
                settings.cache.path().string());
  }
  Store store = Store::open(settings.cache);
  Listener listener;
  std::string address = listener.bind(rendezvous.address());
  if (settings.key && settings.allowed) listener.require_keys(*settings.key, *settings.allowed);
  if (!settings.listen.empty()) address = listener.bind(settings.listen);

  const bool on_demand = !settings.worker_program.empty();
  const Clock clock;
  BackgroundThread background;
  Coordinator coordinator({clock, store, background}, listener,
                          on_demand ? Coordinator::Kind::OnDemand : Coordinator::Kind::Standing);
  std::optional<OwnWorker> worker;
  if (on_demand) worker.emplace(settings);
  log(LogLevel::Info, "listening on {}, with the cache {}", address,
      settings.cache.path().string());
  on_ready(address);

  double stays_until = clock.now() + kFirstClientSeconds;
  while (!wait_readable(interrupt, 0)) {
    if (coordinator.client_count() > 0) stays_until = 0;
    if (on_demand && coordinator.client_count() == 0 && clock.now() >= stays_until) break;
    if (worker) worker->keep_running();
    if (const auto received = listener.receive(kTickSeconds, {interrupt, background.fd()})) {
      coordinator.receive(received->first, received->second);
    }
    background.finish();
    coordinator.advance();
  }
  coordinator.shut_down();
  log(LogLevel::Info, "stopping");
}

}  // namespace tuneyard
