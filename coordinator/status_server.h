// Serves /metrics and /healthz over HTTP, on threads of its own.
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
  /// `address` is HOST:PORT, where the port may be *. Throws InputError, or Error if it is taken.
  explicit StatusServer(const std::string& address);
  ~StatusServer();

  const std::string& url() const { return url_; }

  /// The health check passes for as long as this keeps being called.
  /// `stuck_seconds` is how long the background threads have made no progress.
  void update(std::string metrics, double stuck_seconds);

 private:
  std::unique_ptr<httplib::Server> server_;
  std::string url_;
  std::mutex mutex_;
  std::string metrics_;
  double updated_at_ = 0;  // 0 until the first update.
  std::jthread thread_;
};

/// In Prometheus's text format. `is_redis_up` is unset if there is no Redis.
std::string metrics_of(const Coordinator& coordinator, std::optional<bool> is_redis_up);

}  // namespace tuneyard
