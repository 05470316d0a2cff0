// Time is a double, in seconds, throughout.
#pragma once

#include <cstdint>

namespace tuneyard {

/// Seconds since an arbitrary moment. Never goes back.
double monotonic_seconds();

void sleep_seconds(double seconds);

/// The time as a state machine sees it, so that tests can move it by hand.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual double now() const { return monotonic_seconds(); }
  /// Milliseconds since 1970, to date records with.
  virtual int64_t unix_milliseconds() const;
};

}  // namespace tuneyard
