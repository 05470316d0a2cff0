// A client's hold on the coordinator of its cache folder, which it starts if there is none.
#pragma once

#include <memory>
#include <string>

#include "runtime/client/settings.h"
#include "support/process.h"

namespace tuneyard {

class LocalCoordinator {
 public:
  /// Throws Error if the cache cannot be written.
  explicit LocalCoordinator(const ClientSettings& settings);

  ~LocalCoordinator();

  std::string address() const { return run_folder_.address(); }

  /// Does nothing if one is running. Throws Error with the reason if it does not start.
  void ensure_running();
  /// From ensure_running() until this, the coordinator does not end with its last client.
  void stop_arriving() { arrival_.unlock(); }

  /// Whether the coordinator has this process's settings, or a worker with them has been lent.
  bool has_our_worker() { return worker_ || (started_ && !started_->wait(0)); }
  /// Gives a coordinator that another process started a worker with this process's settings. Call
  /// it when a job finds no worker.
  void lend_worker();
  /// Lets that worker outlive this object, until it falls idle.
  void leave_worker() { worker_.reset(); }

  /// Waits briefly for a coordinator that has said that it is closing.
  void await_end();

 private:
  CacheFolder cache_;
  std::string program_;
  std::vector<std::string> environment_;
  RunFolder run_folder_;
  FileLock arrival_;
  std::unique_ptr<Process> started_;
  std::unique_ptr<Process> worker_;
  int starts_ = 0;
};

/// What a coordinator that was started this way writes to kChannelDescriptor once it listens.
/// Anything else there is the reason why it could not.
inline constexpr std::string_view kCoordinatorReady = "ready";

}  // namespace tuneyard
