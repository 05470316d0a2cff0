// What a coordinator tells of its jobs and its fleet.
#pragma once

#include <array>
#include <string>

#include "protocol/job.h"

namespace tuneyard {

struct JobSummary {
  uint64_t number = 0;
  JobState state = JobState::Waiting;
  std::string title;
  std::string owner;
  std::string device;  ///< Its hardware classes, or what it asked for until it has some.
  int32_t priority = 0;
  int64_t unix_milliseconds = 0;  ///< When it was submitted.
  int64_t trials = 0;
  std::string note;  ///< What it is waiting for, or why it failed.
};

struct DeviceStatus {
  /// Numbered as in messages.capnp.
  enum class State : uint8_t { Idle, Busy, Draining, Quarantined };

  std::string worker;
  std::string release;
  uint32_t index = 0;  ///< Among its worker's devices.
  Device device;
  State state = State::Idle;
  uint32_t leases = 0;
  int64_t trials = 0;  ///< Since its worker joined.
  std::string note;    ///< Why it is in quarantine.
};

constexpr std::string_view name_of(DeviceStatus::State state) {
  constexpr std::array kNames{"idle", "busy", "draining", "quarantined"};
  return kNames.at(static_cast<size_t>(state));
}

}  // namespace tuneyard
