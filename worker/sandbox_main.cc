#include "worker/sandbox_main.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "support/process.h"
#include "worker/bench.h"
#include "worker/kernel_fixture.h"
#include "worker/plan_host.h"
#include "worker/sandbox_channel.h"
#include "worker/template_fixture.h"

namespace tuneyard {
namespace {

using Step = SandboxRequest::Step;

class Host {
 public:
  Measurement serve(const SandboxRequest& request) {
    if (!plans_ && request.workload.is_graph()) plans_.emplace();
    if (plans_) return plans_->serve(request);
    try {
      if (request.step == Step::Prepare) return prepare(request);
      if (request.step == Step::Load) return load(request.library);
      return exercise(request, *fixtures_.at(static_cast<size_t>(request.inputs)));
    } catch (const gpu::DriverError& error) {
      return failure_of(error);
    }
  }

 private:
  Measurement exercise(const SandboxRequest& request, Fixture& fixture) {
    errno = 0;
    if (request.step == Step::Poison) {
      bench_->poison(fixture);
      return {};
    }
    if (request.step == Step::Run) return {.samples = {bench_->run(fixture)}};
    if (request.step == Step::Sample) return bench_->sample(fixture, request.plan, request.timing);
    if (const auto tensor = bench_->fault)
      return {Failure::WrongResult, fmt::format("it found a subscript outside '{}'",
                                                analysis_.kernel.tensors.at(*tensor).name)};
    if (!bench_->has_kept_to_its_scratch())
      return {Failure::WrongResult, "it wrote outside its scratch memory"};
    const std::optional<std::string> problem =
        request.step == Step::Trust ? dynamic_cast<TemplateFixture&>(fixture).trust_outputs()
                                    : fixture.verify();
    return problem ? Measurement{Failure::WrongResult, *problem} : Measurement{};
  }

  std::unique_ptr<Bench> open_bench(const SandboxRequest& request) const {
    if (request.backend == "cpu") return make_cpu_bench(analysis_);
    return make_gpu_bench(analysis_, leased_gpu(request), request.library);
  }

  std::unique_ptr<Fixture> make_fixture(const std::vector<InputRange>& ranges, InputKind kind,
                                        uint64_t seed) const {
    if (analysis_.user_template)
      return std::make_unique<TemplateFixture>(analysis_, bench_->memory(), ranges, kind, seed);
    return std::make_unique<KernelFixture>(analysis_.kernel, bench_->memory(), ranges, kind, seed);
  }

  Measurement prepare(const SandboxRequest& request) {
    try {
      analysis_ = analyse(request.workload);
      const std::vector<InputRange> ranges = input_ranges(analysis_, request.workload);
      bench_ = open_bench(request);
      for (const InputKind kind : {InputKind::Real, InputKind::Whole})
        fixtures_.push_back(make_fixture(ranges, kind, request.seed));
      return {};
    } catch (const gpu::DriverError& error) {
      return failure_of(error);
    } catch (const InputError& error) {
      if (request.workload.is_template()) return {Failure::BadWorkload, error.what()};
      return {Failure::BadWorkload,
              fmt::format(
                  "with made-up inputs, {}; say which values are valid, as in --values Ids=0:100",
                  error.what())};
    } catch (const Error& error) {
      return {Failure::WrongResult, error.what()};
    }
  }

  Measurement load(const std::string& library) {
    bench_->fault.reset();
    try {
      bench_->load(library);
      return {};
    } catch (const Error& error) {
      return {Failure::CompileError, error.what()};
    }
  }

  Analysis analysis_;
  std::unique_ptr<Bench> bench_;
  std::vector<std::unique_ptr<Fixture>> fixtures_;  // By InputKind.
  std::optional<PlanHost> plans_;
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
