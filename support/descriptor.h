#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

namespace tuneyard {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// Two connected stream sockets.
std::pair<Descriptor, Descriptor> make_socket_pair();

/// False, with `errno` set, unless all was written.
bool write_all(int fd, std::string_view bytes);

/// Waits until a read would not block. False at `deadline` (monotonic seconds) or on a stop.
bool wait_readable(int fd, double deadline, const std::stop_token& stop = {});

/// A frame is its length in four bytes, and then its body. False unless all was written.
bool send_frame(int fd, std::string_view body);
/// Nothing if the other side has gone or sends more than `limit` bytes, at `deadline` or on a stop.
std::optional<std::string> receive_frame(int fd, int64_t limit, double deadline,
                                         const std::stop_token& stop = {});

/// Wakes a thread that polls `fd()`. `notify` is safe from any thread and from a signal handler.
class Notifier {
 public:
  Notifier();
  int fd() const { return event_.get(); }
  void notify() const;
  void clear() const;

 private:
  Descriptor event_;
};

}  // namespace tuneyard
