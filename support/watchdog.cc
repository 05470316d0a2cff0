#include "support/watchdog.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

namespace tuneyard {

Watchdog::Watchdog(pid_t group) { start("read -r _; kill -s KILL 0", "", group); }

// A compiler that is being killed may add one more file, and a template may lock a folder.
Watchdog::Watchdog(const std::filesystem::path& folder) {
  start(R"(read -r _; for _ in 1 2 3; do command -p chmod -R u+rwx "$1"
           command -p rm -rf "$1" && exit; command -p sleep 1; done)",
        folder.c_str(), 0);
}

// Unlike fork, posix_spawn costs the same however much memory this process has.
void Watchdog::start(const char* script, const char* argument, pid_t group) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  posix_spawn_file_actions_t files{};
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, theirs.get(), STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  // Outside our group, it does not get the signal that a terminal sends to us.
  posix_spawnattr_t attributes{};
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  posix_spawnattr_setpgroup(&attributes, group);
  // A service manager or a scheduler signals every process.
  const std::string text = std::string("trap '' HUP INT TERM; ") + script;
  const std::array<const char*, 6> words{"sh", "-c", text.c_str(), "watchdog", argument, nullptr};
  const std::array<char*, 1> no_variables{};
  if (posix_spawn(&id_, "/bin/sh", &files, &attributes, const_cast<char* const*>(words.data()),
                  no_variables.data()) == 0) {
    owner_ = getpid();
    lifeline_ = std::move(ours);
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
}

Watchdog::~Watchdog() {
  // If the host has reaped it, its number may be another's by now.
  if (owner_ != getpid() || waitpid(id_, nullptr, WNOHANG) != 0) return;
  kill(id_, SIGKILL);
  trigger();
}

void Watchdog::trigger() {
  if (std::exchange(owner_, 0) != getpid()) return;
  shutdown(lifeline_.get(), SHUT_WR);
  while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace tuneyard
