// The three ways in which a call goes wrong. A failed candidate is none of them: it is data.
#pragma once

#include <fmt/core.h>

#include <source_location>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace tuneyard {

/// The machine, the network or the store let us down. The message says what to do.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// The user's input is wrong. The message names the cause.
class InputError : public Error {
 public:
  using Error::Error;
};

/// Throws std::logic_error: an invariant of ours is broken.
[[noreturn]] void bug(std::string_view what,
                      std::source_location where = std::source_location::current());

inline void invariant(bool holds, std::string_view what,
                      std::source_location where = std::source_location::current()) {
  if (!holds) bug(what, where);
}

/// What the system says of an `errno` value.
std::string system_message(int code);

/// A call of a GPU's driver failed. After a kernel's fault every later call does, until the process
/// ends.
class DriverError : public Error {
 public:
  using Error::Error;
};

/// Another process has the device, and it serves only one at a time.
class DeviceTaken : public DriverError {
 public:
  using DriverError::DriverError;
};

}  // namespace tuneyard
