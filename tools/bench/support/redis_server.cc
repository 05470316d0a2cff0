#include "tools/bench/support/redis_server.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>

#include "support/clock.h"
#include "support/error.h"

namespace tuneyard::bench {
namespace {

int free_port() {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(probe.get(), generic, size) != 0 || getsockname(probe.get(), generic, &size) != 0)
    throw Error("cannot find a free port: {}", system_message(errno));
  return ntohs(address.sin_port);
}

}  // namespace

RedisServer::RedisServer(const std::string& password)
    : address_{.host = "127.0.0.1", .port = free_port(), .password = password} {
  start();
}

void RedisServer::start() {
  constexpr double kStartSeconds = 30;
  process_ = std::make_unique<Process>(
      Command{{"redis-server", "--bind", address_.host, "--port", std::to_string(address_.port),
               "--save", "", "--dir", folder_.path(), "--requirepass", address_.password}});
  for (const double deadline = monotonic_seconds() + kStartSeconds;; sleep_seconds(0.01)) {
    try {
      Redis(address_, 1).run({{"PING"}});
      return;
    } catch (const Error&) {
      if (process_->wait(0) || monotonic_seconds() > deadline) throw;
    }
  }
}

}  // namespace tuneyard::bench
