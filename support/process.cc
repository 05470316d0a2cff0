#include "support/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "support/clock.h"
#include "support/descriptor.h"
#include "support/error.h"
#include "support/processors.h"
#include "support/text.h"

namespace tuneyard {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  return pointers;
}

std::vector<char*> environment_with(const std::vector<std::string>& overrides) {
  std::vector<char*> variables = pointers_to(overrides);
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view name(*variable, std::strcspn(*variable, "=") + 1);
    bool replaced = false;
    for (const std::string& entry : overrides) replaced = replaced || entry.starts_with(name);
    if (!replaced) variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  return variables;
}

// Runs between fork and exec, where only system calls are safe.
[[noreturn]] void become(const Command& command, char* const* arguments, char* const* variables,
                         const Unpinning& unpinning, pid_t parent, int report) {
  if (command.detached) {
    setsid();
  } else {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
  }
  unpinning.apply();
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (command.memory_limit > 0) {
    const auto bytes = static_cast<rlim_t>(command.memory_limit);
    const rlimit limit{bytes, bytes};
    setrlimit(RLIMIT_DATA, &limit);
  }
  // Lift every source clear of the numbers being assigned, so that none is overwritten.
  const auto lifted = [](int fd) { return fcntl(fd, F_DUPFD_CLOEXEC, kChannelDescriptor + 1); };
  report = lifted(report);
  const int null = lifted(open("/dev/null", O_RDWR | O_CLOEXEC));
  const int output = command.output >= 0 ? lifted(command.output) : null;
  const int channel = command.channel >= 0 ? lifted(command.channel) : null;
  dup2(null, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  dup2(channel, kChannelDescriptor);
  close_range(kChannelDescriptor + 1, ~0U, CLOSE_RANGE_CLOEXEC);
  execvpe(arguments[0], arguments, variables);
  const int code = errno;
  _exit(write(report, &code, sizeof code) > 0 ? 127 : 126);
}

}  // namespace

std::string ExitStatus::describe() const {
  if (signal == 0) return fmt::format("exit status {}", code);
  const char* meaning = sigdescr_np(signal);
  return fmt::format("signal {} ({})", signal, meaning != nullptr ? meaning : "unknown");
}

Process::Process(const Command& command) : detached_(command.detached) {
  std::vector<char*> arguments = pointers_to(command.arguments);
  arguments.push_back(nullptr);
  const std::vector<char*> variables = environment_with(command.environment);
  auto [report, child_report] = make_socket_pair();
  const Unpinning unpinning;
  const pid_t parent = getpid();
  // `fork` would run other libraries' handlers, of which OpenBLAS's can hang the caller.
  id_ = _Fork();
  if (id_ == 0) {
    become(command, arguments.data(), variables.data(), unpinning, parent, child_report.get());
  }
  int code = errno;
  if (id_ > 0) {
    child_report = Descriptor();
    ssize_t got = 0;
    while ((got = read(report.get(), &code, sizeof code)) < 0 && errno == EINTR) {
    }
    if (got <= 0 && !detached_) watchdog_.emplace(id_);
    if (got <= 0) return;
    kill();
  }
  throw Error("cannot start {}: {}", command.arguments[0], system_message(code));
}

Process::~Process() {
  if (detached_) {
    wait(0);
  } else {
    kill();
  }
}

std::optional<ExitStatus> Process::wait(double seconds) {
  const double deadline = monotonic_seconds() + seconds;
  while (!status_) {
    // Leave it unreaped until its group is dead, so that its number cannot be reused meanwhile.
    siginfo_t info{};
    const int result = waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT);
    if (result != 0 || info.si_pid != 0) return kill();
    if (monotonic_seconds() >= deadline) break;
    sleep_seconds(0.0005);
  }
  return status_;
}

ExitStatus Process::terminate(double grace_seconds) {
  if (!status_) ::kill(id_, SIGTERM);
  wait(grace_seconds);
  return kill();
}

ExitStatus Process::kill() {
  if (!status_) {
    ::kill(-id_, SIGKILL);
    ::kill(id_, SIGKILL);
    int raw = 0;
    while (waitpid(id_, &raw, 0) < 0 && errno == EINTR) {
    }
    watchdog_.reset();
    // Its orphans are ours to wait for if this process is a subreaper.
    while (waitpid(-id_, nullptr, 0) > 0) {
    }
    status_ = WIFSIGNALED(raw) ? ExitStatus{.signal = WTERMSIG(raw)}
                               : ExitStatus{.code = WEXITSTATUS(raw)};
  }
  return *status_;
}

CommandResult run_command(Command command, double seconds, const std::stop_token& stop) {
  constexpr size_t kKeptOutput = 1 << 16;
  const double deadline = monotonic_seconds() + seconds;
  auto [ours, theirs] = make_socket_pair();
  command.output = theirs.get();
  Process process(command);
  theirs = Descriptor();
  CommandResult result;
  std::array<char, 4096> block{};
  const auto in_time = [&] { return monotonic_seconds() < deadline && !stop.stop_requested(); };
  while (in_time() && wait_readable(ours.get(), deadline, stop)) {
    const ssize_t got = read(ours.get(), block.data(), block.size());
    if (got == 0) break;
    if (got > 0 && result.output.size() < kKeptOutput) result.output.append(block.data(), got);
  }
  while (!result.status && in_time()) result.status = process.wait(0.02);
  return result;
}

std::optional<std::filesystem::path> find_program(const std::string& name) {
  const std::string folders =
      name.find('/') == std::string::npos ? environment("PATH").value_or("") : ".";
  for (const std::filesystem::path folder : split(folders, ':')) {
    std::error_code ignored;
    if (access((folder / name).c_str(), X_OK) == 0) return canonical(folder / name, ignored);
  }
  return std::nullopt;
}

std::string own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace tuneyard
