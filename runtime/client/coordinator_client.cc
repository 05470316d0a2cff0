#include "runtime/client/coordinator_client.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "coordinator/service.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard {
namespace {

constexpr double kConnectSeconds = 5;
constexpr double kReconnectSeconds = 60;
/// Time for the coordinator's box to reboot.
constexpr double kResumeSeconds = 15 * 60;
constexpr double kWorkerSeconds = 1;
constexpr double kMomentSeconds = 0.2;
constexpr double kStartSeconds = 60;
constexpr int kMostStarts = 8;
constexpr int64_t kLongestLog = int64_t{1} << 20;

std::optional<LocalCoordinator> local_for(const ClientSettings& settings) {
  if (settings.coordinator.empty()) return std::optional<LocalCoordinator>(std::in_place, settings);
  check_address(settings.coordinator, settings.insecure || settings.credentials);
  return std::nullopt;
}

std::string started_address(LocalCoordinator& local) {
  local.ensure_running();
  return local.address();
}

}  // namespace

LocalCoordinator::LocalCoordinator(const ClientSettings& settings)
    : cache_(settings.cache),
      program_(settings.program),
      environment_(settings.worker_environment),
      run_folder_(cache_),
      arrival_(run_folder_.arrival_lock()) {}

LocalCoordinator::~LocalCoordinator() {
  if (worker_) worker_->terminate(0.5);
}

void LocalCoordinator::ensure_running() {
  arrival_.try_lock(FileLock::Mode::Shared);
  // If another client is at it, there will be a coordinator soon, or this is called again.
  FileLock starting = run_folder_.start_lock();
  if (!starting.try_lock(FileLock::Mode::Exclusive) ||
      !run_folder_.owner_lock().try_lock(FileLock::Mode::Exclusive))
    return;
  const Path log = run_folder_.log();
  if (++starts_ > kMostStarts)
    throw Error("the local coordinator keeps ending; see {}", log.string());

  std::error_code ignored;
  const bool is_long = std::filesystem::file_size(log, ignored) > kLongestLog;
  const Descriptor output(
      open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (is_long ? O_TRUNC : 0), 0600));
  auto [ours, theirs] = make_socket_pair();
  started_ = std::make_unique<Process>(Command{
      .arguments = {program_, "coordinator", "--cache=" + cache_.path().string(), "--on-demand"},
      .environment = environment_,
      .output = output.get(),
      .channel = theirs.get(),
      .detached = true});
  theirs = Descriptor();
  std::array<char, 4096> said{};
  const bool spoke = wait_readable(ours.get(), monotonic_seconds() + kStartSeconds) &&
                     read(ours.get(), said.data(), said.size() - 1) > 0;
  if (said.data() == kCoordinatorReady) return;
  started_->kill();
  if (spoke) throw Error("{}", said.data());
  throw Error("the local coordinator did not start; see {}", log.string());
}

void LocalCoordinator::lend_worker() {
  if (has_our_worker()) return;
  worker_ = std::make_unique<Process>(
      Command{.arguments = {program_, "worker", "--cache=" + cache_.path().string(), "--local",
                            "--exit-when-idle=10s"},
              .environment = environment_,
              .detached = true});
}

void LocalCoordinator::await_end() {
  constexpr double kPatience = 1;
  if (started_ && !started_->wait(0)) {
    started_->wait(kPatience);
  } else {
    run_folder_.owner_lock().lock(FileLock::Mode::Shared, monotonic_seconds() + kPatience);
  }
}

CoordinatorClient::CoordinatorClient(const ClientSettings& settings)
    : local_(local_for(settings)),
      address_(local_ ? started_address(*local_) : settings.coordinator),
      connection_(address_, local_ ? std::nullopt : settings.credentials),
      session_(connection_, clock_, own_hello()),
      jobs_(session_) {}

CoordinatorClient::~CoordinatorClient() {
  try {
    // A coordinator that we have just started ends at once only if we say goodbye to it.
    double deadline = clock_.now() + kMomentSeconds;
    while (local_ && !was_welcomed_ && !session_.is_welcome() && clock_.now() < deadline)
      session_.receive(deadline - clock_.now());
    if (local_) local_->stop_arriving();
    if (!session_.send(message::Goodbye{}) || !local_) return;
    deadline = clock_.now() + kMomentSeconds;
    while (clock_.now() < deadline) {
      const std::optional<Message> received = session_.receive(deadline - clock_.now());
      if (!received || !std::holds_alternative<message::Farewell>(*received)) continue;
      if (std::get<message::Farewell>(*received).closing) local_->await_end();
      return;
    }
  } catch (const std::exception& error) {
    write_log(LogLevel::Debug, error.what());
  }
}

void CoordinatorClient::give_up(double seconds) const {
  const std::string suspicion = connection_.suspicion();
  throw UnreachableError("no coordinator has answered at {} for {}{}{}", address_,
                         format_seconds(seconds), suspicion.empty() ? "" : ": ", suspicion);
}

void CoordinatorClient::revive(LocalCoordinator& local) const {
  try {
    local.ensure_running();
  } catch (const Error& error) {
    // The last one may have been killed, or its refusal may not have been read.
    if (has_accepted_job_) throw Error("{}; {}", error.what(), kJobsAreKept);
    throw;
  }
}

std::optional<Message> CoordinatorClient::receive(double seconds, int interrupt) {
  if (local_ && !session_.is_welcome()) revive(*local_);
  std::optional<Message> received = session_.receive(seconds, {interrupt});
  if (received && std::holds_alternative<message::Welcome>(*received)) {
    if (local_) local_->stop_arriving();
    if (std::exchange(was_welcomed_, true) && !jobs_.is_empty())
      log(LogLevel::Warning, "the coordinator has restarted; carrying on");
    has_warned_ = false;
  }
  return received;
}

std::optional<Message> CoordinatorClient::poll(int interrupt) {
  std::optional<Message> received = receive(kMomentSeconds, interrupt);
  const double silence = session_.silence_seconds();
  double patience = was_welcomed_ || local_ ? kReconnectSeconds : kConnectSeconds;
  if (has_accepted_job_ && !local_) patience = kResumeSeconds;
  if (silence > patience) give_up(silence);
  if (silence > kConnectSeconds && !std::exchange(has_warned_, true)) {
    log(LogLevel::Warning, "the coordinator does not answer; waiting for up to {:.0f} s", patience);
  }

  const Message* message = received ? &*received : nullptr;
  const auto* progress = std::get_if<message::Progress>(message);
  if (progress == nullptr && std::get_if<message::Finished>(message) == nullptr) {
    jobs_.update(std::nullopt);
    return received;
  }
  has_accepted_job_ = has_accepted_job_ || (progress != nullptr && progress->number > 0);
  if (progress != nullptr && !progress->warning.empty() &&
      std::exchange(warning_, progress->warning) != progress->warning)
    write_log(LogLevel::Warning, warning_);
  // The coordinator's own worker has the settings of whoever started it.
  if (local_ && lends_worker_ && progress != nullptr && !progress->note.empty() &&
      clock_.now() - started_at_ > kWorkerSeconds)
    local_->lend_worker();
  return jobs_.update(std::move(received));
}

Message CoordinatorClient::ask(const Message& request, size_t kind, double deadline) {
  const double start = clock_.now();
  bool is_sent = false;
  while (true) {
    is_sent = session_.is_welcome() && (is_sent || session_.send(request));
    if (deadline > 0 && clock_.now() >= deadline) give_up(clock_.now() - start);
    std::optional<Message> received = deadline > 0 ? receive(deadline - clock_.now(), -1) : poll();
    if (received && received->index() == kind) return std::move(*received);
  }
}

void RemoteCache::scan(const message::Scan& range, const Table::Visitor& visit) const {
  message::Scan rest = range;
  do {
    const double deadline = page_seconds_ > 0 ? monotonic_seconds() + page_seconds_ : deadline_;
    auto page = coordinator_.ask<message::Page>(rest, deadline);
    for (const Entry& entry : page.entries) {
      if (!visit(entry.key, entry.value)) return;
    }
    rest.from = std::move(page.next);
  } while (!rest.from.empty());
}

}  // namespace tuneyard
