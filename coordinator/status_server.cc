#include "coordinator/status_server.h"

#include <httplib.h>

#include "support/clock.h"
#include "support/error.h"
#include "support/text.h"

namespace tuneyard {
namespace {

constexpr double kStuckSeconds = 30;

}  // namespace

StatusServer::StatusServer(const std::string& address)
    : server_(std::make_unique<httplib::Server>()) {
  const size_t colon = address.rfind(':');
  const std::string port_text = address.substr(colon + 1);
  const auto wanted = port_text == "*" ? std::optional<int64_t>(0) : parse_integer(port_text);
  if (colon == std::string::npos || colon == 0 || wanted < 0 || wanted > UINT16_MAX ||
      address.find('/') != std::string::npos)
    throw InputError("'{}' is not HOST:PORT, such as 127.0.0.1:9555 or 0.0.0.0:9555", address);
  const std::string named = address.substr(0, colon);
  const std::string host =
      named == "*" ? "0.0.0.0" : replace_all(replace_all(named, "[", ""), "]", "");

  server_->Get("/metrics", [this](const httplib::Request&, httplib::Response& response) {
    const std::lock_guard lock(mutex_);
    response.set_content(metrics_, "text/plain; version=0.0.4; charset=utf-8");
  });
  server_->Get("/healthz", [this](const httplib::Request&, httplib::Response& response) {
    const std::lock_guard lock(mutex_);
    const bool is_well = updated_at_ > 0 && monotonic_seconds() - updated_at_ < kStuckSeconds;
    response.status = is_well ? 200 : 503;
    response.set_content(is_well ? "ok\n" : "the coordinator is starting, or stuck\n",
                         "text/plain");
  });
  server_->set_payload_max_length(0);
  server_->set_keep_alive_max_count(1);
  // The library's own choice would let two programs share the port.
  server_->set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  int port = static_cast<int>(*wanted);
  if (port == 0) {
    port = server_->bind_to_any_port(host);
  } else if (!server_->bind_to_port(host, port)) {
    port = -1;
  }
  if (port < 0)
    throw Error("cannot serve metrics on {}: it is in use, or not an address of this machine",
                address);
  url_ = fmt::format("http://{}:{}", named == "*" ? host : named, port);
  thread_ = std::jthread([this] { server_->listen_after_bind(); });
  // A stop before this would be lost.
  while (!server_->is_running()) sleep_seconds(0.001);
}

StatusServer::~StatusServer() { server_->stop(); }

void StatusServer::update(std::string metrics, double stuck_seconds) {
  const std::lock_guard lock(mutex_);
  metrics_ = std::move(metrics);
  updated_at_ = monotonic_seconds() - stuck_seconds;
}

}  // namespace tuneyard
