#include "runtime/client/local_coordinator.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "support/clock.h"
#include "support/error.h"

namespace tuneyard {
namespace {

constexpr double kStartSeconds = 60;
constexpr int kMostStarts = 8;
constexpr int64_t kLongestLog = int64_t{1} << 20;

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

}  // namespace tuneyard
