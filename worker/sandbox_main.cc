#include "worker/sandbox_main.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "kernels/cpu/module.h"
#include "support/clock.h"
#include "support/process.h"
#include "worker/sandbox_channel.h"

namespace tuneyard {
namespace {

using Step = SandboxRequest::Step;

class Host {
 public:
  Measurement serve(const SandboxRequest& request) {
    if (request.step == Step::Prepare) return prepare(request);
    if (request.step == Step::Load) return load(request.library);
    Fixture& fixture = fixtures_.at(static_cast<size_t>(request.inputs));
    const auto call = [&] {
      if (const auto tensor = module_->run(fixture.arguments(), scratch_->data(), pool_))
        fault_ = tensor;
    };
    errno = 0;
    if (request.step == Step::Poison) {
      fixture.poison();
      std::memset(scratch_->data(), 0xFF, scratch_->size());
      return {};
    }
    if (request.step == Step::Run) {
      const double start = monotonic_seconds();
      call();
      return {.samples = {monotonic_seconds() - start}};
    }
    if (request.step == Step::Sample) {
      if (request.timing == Timing::Cold && !flusher_) flusher_ = std::make_unique<CacheFlusher>();
      return {.samples = take_samples(call, pool_, module_->threads(), request.plan,
                                      request.timing == Timing::Cold ? flusher_.get() : nullptr)};
    }
    if (fault_)
      return {Failure::WrongResult,
              fmt::format("it found a subscript outside '{}'", kernel_.tensors.at(*fault_).name)};
    const auto problem = fixture.verify();
    return problem ? Measurement{Failure::WrongResult, *problem} : Measurement{};
  }

 private:
  Measurement prepare(const SandboxRequest& request) {
    try {
      kernel_ = analyse(request.workload).kernel;
      const std::vector<InputRange> ranges = input_ranges(kernel_, request.workload);
      for (const InputKind kind : {InputKind::Real, InputKind::Whole})
        fixtures_.emplace_back(kernel_, ranges, kind, request.seed);
      return {};
    } catch (const InputError& error) {
      return {Failure::BadWorkload,
              fmt::format(
                  "with made-up inputs, {}; say which values are valid, as in --values Ids=0:100",
                  error.what())};
    } catch (const Error& error) {
      return {Failure::WrongResult, error.what()};
    }
  }

  Measurement load(const std::string& library) {
    fault_.reset();
    try {
      module_ = std::make_unique<cpu::Module>(library);
    } catch (const Error& error) {
      return {Failure::CompileError, error.what()};
    }
    if (!scratch_ || scratch_->size() != module_->scratch_bytes()) {
      scratch_.reset();
      scratch_ =
          std::make_unique<GuardedMemory>(module_->scratch_bytes(), GuardedMemory::Fit::Aligned);
    }
    return {};
  }

  Kernel kernel_;
  std::deque<Fixture> fixtures_;  // By InputKind.
  std::unique_ptr<cpu::Module> module_;
  std::unique_ptr<GuardedMemory> scratch_;
  std::unique_ptr<CacheFlusher> flusher_;
  std::optional<int> fault_;
  cpu::ThreadPool pool_;
};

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
  Host host;
  try {
    while (const auto request = receive_request(kChannelDescriptor)) {
      if (!send_reply(kChannelDescriptor, host.serve(*request))) break;
    }
  } catch (const std::bad_alloc&) {
    return kOutOfMemoryStatus;
  }
  return 0;
}

}  // namespace tuneyard
