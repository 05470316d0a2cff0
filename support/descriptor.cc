#include "support/descriptor.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>

#include "support/clock.h"
#include "support/error.h"

namespace tuneyard {

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

std::pair<Descriptor, Descriptor> make_socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error("cannot make a socket pair: {}", system_message(errno));
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    // Where it applies, send() spares us the SIGPIPE that a dead peer would raise.
    ssize_t written = send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (written < 0 && errno == ENOTSOCK) written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

bool wait_readable(int fd, double deadline, const std::stop_token& stop) {
  const Notifier stopped;
  const std::stop_callback on_stop(stop, [&] { stopped.notify(); });
  while (!stop.stop_requested()) {
    const double left = std::clamp(deadline - monotonic_seconds(), 0.0, 60.0);
    std::array<pollfd, 2> watched{{{fd, POLLIN, 0}, {stopped.fd(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), static_cast<int>(std::ceil(left * 1000)));
    if (watched[0].revents != 0) return true;
    if (left == 0) break;
  }
  return false;
}

bool send_frame(int fd, std::string_view body) {
  const auto length = static_cast<uint32_t>(body.size());
  return write_all(fd,
                   std::string(reinterpret_cast<const char*>(&length), sizeof length).append(body));
}

std::optional<std::string> receive_frame(int fd, int64_t limit, double deadline,
                                         const std::stop_token& stop) {
  const auto fill = [&](void* place, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
      if (!wait_readable(fd, deadline, stop)) return false;
      const ssize_t got = read(fd, static_cast<char*>(place) + done, bytes - done);
      if (got == 0 || (got < 0 && errno != EINTR)) return false;
      if (got > 0) done += got;
    }
    return true;
  };
  uint32_t length = 0;
  if (!fill(&length, sizeof length) || length > limit) return std::nullopt;
  std::string body(length, '\0');
  if (!fill(body.data(), length)) return std::nullopt;
  return body;
}

Notifier::Notifier() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!event_) throw Error("cannot make an eventfd: {}", system_message(errno));
}

void Notifier::notify() const { eventfd_write(fd(), 1); }

void Notifier::clear() const {
  eventfd_t rings = 0;
  eventfd_read(fd(), &rings);
}

}  // namespace tuneyard
