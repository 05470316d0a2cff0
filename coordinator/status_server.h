// Serves /metrics, /healthz and /readyz over HTTP, on threads of its own.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "coordinator/coordinator.h"

namespace httplib {
class Server;
}

namespace tuneyard {

class StatusServer {
 public:
  /// `address` is HOST:PORT, where either may be *. Throws InputError, or Error if it is taken.
  explicit StatusServer(const std::string& address);
  ~StatusServer();

  const std::string& url() const { return url_; }

  /// The health check passes for as long as this keeps being called.
  /// `stuck_seconds` is how long the background threads have made no progress.
  /// The readiness check needs `is_ready` too.
  void update(std::string metrics, double stuck_seconds, bool is_ready = true);

 private:
  /// Call it with `mutex_` held.
  bool is_well() const;

  std::unique_ptr<httplib::Server> server_;
  std::string url_;
  std::mutex mutex_;
  std::string metrics_;
  double updated_at_ = 0;  // 0 until the first update.
  bool is_ready_ = false;
  std::jthread thread_;
};

/// In Prometheus's text format. `is_redis_up` is unset if there is no Redis.
std::string metrics_of(const Coordinator& coordinator, std::optional<bool> is_redis_up);
/// Likewise, for a worker.
std::string worker_metrics(bool is_ready);
/// Likewise, for either coordinator of a pair.
std::string pair_metrics(bool leads, bool has_standby);
/// All of those of a coordinator that stands by.
std::string standby_metrics();

}  // namespace tuneyard
