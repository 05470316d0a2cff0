// Child processes. No shell is involved, so arguments stay text.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "support/watchdog.h"

namespace tuneyard {

/// The descriptor at which a child finds `Command::channel`.
inline constexpr int kChannelDescriptor = 3;

struct Command {
  std::vector<std::string> arguments;    ///< The first is looked up in PATH.
  std::vector<std::string> environment;  ///< NAME=VALUE, over what this process has.
  int output = -1;                       ///< Takes stdout and stderr, which are otherwise dropped.
  int channel = -1;
  int64_t memory_limit = 0;  ///< Bytes of private, writable memory; 0 for no limit.
  bool detached = false;     ///< Outlives us, in a session of its own.
};

struct ExitStatus {
  int code = 0;
  int signal = 0;

  bool ok() const { return code == 0 && signal == 0; }
  std::string describe() const;
};

/// A child in a process group of its own. Unless it is detached, the group is killed when this
/// object goes or this process ends, and the child is killed when the thread that started it ends.
class Process {
 public:
  /// Throws Error if the program cannot be started.
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  /// Nothing if it still runs after `seconds`.
  std::optional<ExitStatus> wait(double seconds);
  /// Asks it to end, and kills it after `grace_seconds`.
  ExitStatus terminate(double grace_seconds);
  ExitStatus kill();

 private:
  pid_t id_ = -1;
  bool detached_;
  std::optional<ExitStatus> status_;
  std::optional<Watchdog> watchdog_;
};

struct CommandResult {
  std::optional<ExitStatus> status;  ///< Nothing if it was killed for lateness or on a stop.
  std::string output;                ///< The start of stdout and stderr.
};

/// Runs `command` for at most `seconds`. Throws Error if it cannot be started.
CommandResult run_command(Command command, double seconds, const std::stop_token& stop = {});

/// The file that a command of that name would run, with links resolved.
std::optional<std::filesystem::path> find_program(const std::string& name);

/// The path of the running program.
std::string own_executable();

}  // namespace tuneyard
