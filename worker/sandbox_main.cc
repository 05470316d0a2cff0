// What runs in a sandbox.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "support/process.h"
#include "tunable/tunable.h"
#include "worker/sandbox.h"

namespace tuneyard {
namespace {

using Step = SandboxRequest::Step;

Measurement take_step(Runner& runner, const SandboxRequest& request) {
  errno = 0;
  switch (request.step) {
    case Step::Prepare: return runner.prepare(request.setup, request.executable.files);
    case Step::Load: runner.load(request.executable); break;
    case Step::Poison: runner.poison(request.inputs); break;
    case Step::Run: return runner.run(request.inputs);
    case Step::Verify: return runner.verify(request.inputs);
    case Step::Trust: return runner.trust(request.inputs);
    case Step::Sample: return runner.sample(request.plan, request.timing);
    case Step::Roofline: return runner.roofline(request.plan, request.timing);
    case Step::Release: break;
  }
  return {};
}

Measurement reply_to(const SandboxRequest& request, std::unique_ptr<Runner>& runner) {
  try {
    if (!runner) runner = kind_of(request.setup.workload).make_runner();
    return take_step(*runner, request);
  } catch (const DeviceTaken& error) {
    return {Failure::Disturbed, error.what()};
  } catch (const DriverError& error) {
    return {Failure::DeviceError, error.what()};
  } catch (const Error& error) {
    if (request.step == Step::Prepare) return {Failure::BadWorkload, error.what()};
    return {request.step == Step::Load ? Failure::CompileError : Failure::Crash, error.what()};
  }
}

void expect_crashes() {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // If the machine runs out of memory, this is the process to lose.
  const Descriptor score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  if (score) write_all(score.get(), "1000");
  // Code that is refused memory mostly goes on to crash, with the reason still in errno.
  struct sigaction action{};
  action.sa_handler = [](int signal) {
    if (errno == ENOMEM) _exit(kOutOfMemoryStatus);
    raise(signal);
  };
  action.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGSEGV, SIGABRT, SIGBUS}) sigaction(signal, &action, nullptr);
}

}  // namespace

int run_sandbox() {
  prctl(PR_SET_NAME, "tuneyard");  // Or it would be called after /proc/self/exe.
  expect_crashes();
  std::unique_ptr<Runner> runner;
  try {
    while (const auto request = receive_request(kChannelDescriptor)) {
      if (!send_reply(kChannelDescriptor, reply_to(*request, runner))) break;
    }
  } catch (const std::bad_alloc&) {
    return kOutOfMemoryStatus;
  }
  return 0;
}

}  // namespace tuneyard
