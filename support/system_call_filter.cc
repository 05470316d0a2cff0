#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <memory>

#include "support/confinement.h"
#include "support/error.h"
#include "support/text.h"

namespace tuneyard {
namespace {

/// Whatever their arguments, these touch only the caller, or files as far as Landlock lets them.
constexpr std::string_view kHarmlessCalls =
    "access alarm arch_prctl brk capget chdir clock_getres clock_gettime clock_nanosleep close "
    "close_range copy_file_range creat dup dup2 dup3 epoll_create epoll_create1 epoll_ctl "
    "epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 execve execveat exit exit_group "
    "faccessat faccessat2 fadvise64 fallocate fchdir fdatasync flock fork fstat fstatfs fsync "
    "ftruncate futex futex_waitv get_mempolicy getcpu getcwd getdents getdents64 getegid geteuid "
    "getgid getgroups getitimer getpgid getpgrp getpid getppid getpriority getrandom getresgid "
    "getresuid getrlimit getrusage getsid getsockname getsockopt gettid gettimeofday getuid link "
    "linkat lseek lstat madvise mbind membarrier memfd_create mincore mkdir mkdirat mlock mlock2 "
    "mlockall mmap mprotect mremap msync munlock munlockall munmap nanosleep newfstatat pause pipe "
    "pipe2 poll ppoll prctl pread64 preadv preadv2 pselect6 pwrite64 pwritev pwritev2 read "
    "readahead readlink readlinkat readv recvfrom recvmsg rename renameat renameat2 "
    "restart_syscall rmdir rseq rt_sigaction rt_sigpending rt_sigprocmask rt_sigreturn "
    "rt_sigsuspend rt_sigtimedwait sched_get_priority_max sched_get_priority_min sched_getaffinity "
    "sched_getattr sched_getparam sched_getscheduler sched_yield select sendfile sendmsg sendto "
    "set_mempolicy set_robust_list set_tid_address setitimer setrlimit setsockopt shutdown "
    "sigaltstack signalfd signalfd4 stat statfs statx sysinfo time timer_create timer_delete "
    "timer_getoverrun timer_gettime timer_settime timerfd_create timerfd_gettime timerfd_settime "
    "times umask uname unlink unlinkat vfork wait4 waitid write writev";

/// What is not listed looks like a call that the kernel lacks, so libraries fall back on older
/// ones.
class CallFilter {
 public:
  CallFilter() {
    if (!filter_) throw Error("seccomp is not available");
    // A tree instead of a list, so that a call costs the same wherever it stands.
    seccomp_attr_set(filter_.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2);
  }

  void add(uint32_t action, const char* name, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    // Each architecture lacks some, and an older libseccomp the newest.
    const int call = seccomp_syscall_resolve_name(name);
    if (call < 0) return;
    check(
        seccomp_rule_add_array(filter_.get(), action, call, conditions.size(), conditions.begin()));
  }
  /// If the bits of `argument` under `mask` are `value`.
  void allow(const char* name, unsigned argument, uint64_t value, uint64_t mask = UINT32_MAX) {
    add(SCMP_ACT_ALLOW, name, {{argument, SCMP_CMP_MASKED_EQ, mask, value}});
  }
  void enforce() { check(seccomp_load(filter_.get())); }

 private:
  static void check(int result) {
    if (result < 0) throw Error("seccomp cannot filter system calls: {}", system_message(-result));
  }

  std::unique_ptr<void, void (*)(void*)> filter_{seccomp_init(SCMP_ACT_ERRNO(ENOSYS)),
                                                 seccomp_release};
};

void allow_files(CallFilter& filter) {
  // Landlock does not see a file that is opened to be truncated, or neither to read nor to write.
  for (const auto& [name, flags] : {std::pair("open", 1U), std::pair("openat", 2U)}) {
    filter.allow(name, flags, O_RDONLY, O_ACCMODE | O_TRUNC);
    filter.allow(name, flags, O_WRONLY, O_ACCMODE);
    filter.allow(name, flags, O_RDWR, O_ACCMODE);
  }
  // Not F_SETOWN, which directs signals, nor leases, which hold up others.
  for (const int command : {F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK,
                            F_SETLK, F_SETLKW, F_ADD_SEALS, F_GET_SEALS})
    filter.allow("fcntl", 1, command);
  // Python sets the same flags this way.
  for (const int request : {FIOCLEX, FIONCLEX, FIONBIO}) filter.allow("ioctl", 1, request);
}

void allow_own_processes(CallFilter& filter) {
  filter.allow("clone", 0, 0,
               CLONE_PARENT | CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                   CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET);
  for (const char* name : {"kill", "tgkill"}) filter.allow(name, 0, getpid());
  for (const char* name : {"prlimit64", "move_pages"}) filter.allow(name, 0, 0);
  // A thread's number cannot be told from a stranger's, and a failure here fails pthread_create.
  for (const char* name : {"sched_setaffinity", "sched_setscheduler", "sched_setparam"}) {
    filter.add(SCMP_ACT_ALLOW, name, {{0, SCMP_CMP_EQ, 0, 0}});
    filter.add(SCMP_ACT_ERRNO(0), name, {{0, SCMP_CMP_NE, 0, 0}});
  }
}

void allow_driver(CallFilter& filter) {
  // By the type in a request's second byte: all but those of terminals, sockets and file systems.
  constexpr std::string_view kRefused =
      "T\x89"
      "fX\x94";
  for (uint64_t type = 0; type <= UINT8_MAX; ++type) {
    if (kRefused.find(static_cast<char>(type)) == std::string_view::npos)
      filter.allow("ioctl", 1, type << 8, 0xFF00);
  }
  // CUDA does not start unless it can listen on a Unix socket. It never gets to accept.
  for (const char* name : {"bind", "listen"}) filter.add(SCMP_ACT_ALLOW, name);
}

}  // namespace

void filter_system_calls(bool uses_gpu) {
  CallFilter filter;
  for (const std::string& name : split(kHarmlessCalls, ' '))
    filter.add(SCMP_ACT_ALLOW, name.c_str());
  allow_files(filter);
  allow_own_processes(filter);
  // Unlike a datagram socket, these send nothing until they are connected.
  constexpr uint64_t kTypeBits = 0xF;
  for (const uint64_t type : {SOCK_STREAM, SOCK_SEQPACKET}) {
    const std::initializer_list<scmp_arg_cmp> is_local{{0, SCMP_CMP_EQ, AF_UNIX, 0},
                                                       {1, SCMP_CMP_MASKED_EQ, kTypeBits, type}};
    filter.add(SCMP_ACT_ALLOW, "socketpair", is_local);
    if (uses_gpu) filter.add(SCMP_ACT_ALLOW, "socket", is_local);
  }
  // CUDA takes this to mean that there is no MPS server, and goes on.
  filter.add(SCMP_ACT_ERRNO(ENOENT), "connect");
  if (uses_gpu) allow_driver(filter);
  filter.enforce();
}

}  // namespace tuneyard
