#include "worker/sandbox.h"

#include <algorithm>
#include <csignal>

#include "kernels/cpu/host.h"
#include "support/clock.h"
#include "support/text.h"
#include "worker/gpu_sampler.h"

namespace tuneyard {
namespace {

constexpr double kPrepareSeconds = 900;
constexpr int64_t kSpareBytes = int64_t{4} << 30;

Measurement failure_for(const ExitStatus& status) {
  // We send SIGKILL only after looking, so this one came from the system.
  if (status.code == kOutOfMemoryStatus || status.signal == SIGKILL)
    return {Failure::OutOfMemory, "it ran out of memory"};
  return {Failure::Crash, "it ended with " + status.describe()};
}

}  // namespace

Sandbox::Sandbox(std::string program, const LocalDevice& device, const Toolchain& toolchain,
                 const BinaryCache& binaries)
    : program_(std::move(program)), backend_(device.hardware.backend) {
  if (!device.gpu) return;
  ordinal_ = device.gpu->ordinal;
  instruments_ = [&](const std::stop_token& stop) {
    return binaries.get(toolchain, gpu_instruments_source(), kCompileSeconds, stop);
  };
}

Measurement Sandbox::prepare(const Trial& trial, const std::stop_token& stop) {
  if (process_ && !process_->wait(0) && workload_ == trial.workload && seed_ == trial.seed)
    return {};
  close();
  const Kernel kernel = analyse(trial.workload).kernel;
  int64_t needed = 0;
  for (int id = 0; id < count_of(kernel.tensors); ++id) {
    needed += kernel.tensors[id].bytes() * (id < kernel.argument_count() ? 2 : 1);
  }
  const int64_t usable = cpu::usable_memory_bytes();
  if (needed > usable) {
    return {Failure::BadWorkload,
            fmt::format("checking this workload takes {} of memory, but the worker can use only {}",
                        format_bytes(needed), format_bytes(usable))};
  }
  const CachedBinary instruments = instruments_ ? instruments_(stop) : CachedBinary();
  if (instruments.outcome != Compiled::Outcome::Done)
    return {Failure::CompileError, instruments.bytes};
  // A driver maps more than any limit would allow, and a GPU's kernel takes no host memory.
  const int64_t limit =
      instruments_ ? 0 : std::min(usable, 4 * needed + CacheFlusher::bytes() + kSpareBytes);
  auto [ours, theirs] = make_socket_pair();
  process_ = std::make_unique<Process>(
      Command{.arguments = {program_, "sandbox"}, .channel = theirs.get(), .memory_limit = limit});
  theirs = Descriptor();
  channel_ = std::move(ours);
  workload_ = trial.workload;
  seed_ = trial.seed;
  return call({.workload = trial.workload,
               .seed = trial.seed,
               .library = instruments.bytes,
               .backend = backend_,
               .ordinal = ordinal_},
              kPrepareSeconds, stop);
}

Measurement Sandbox::call(const SandboxRequest& request, double seconds,
                          const std::stop_token& stop) {
  invariant(process_ != nullptr, "the sandbox was not prepared");
  const double deadline = monotonic_seconds() + seconds;
  std::optional<Measurement> reply = send_request(channel_.get(), request)
                                         ? receive_reply(channel_.get(), deadline, stop)
                                         : std::nullopt;
  if (!reply && (stop.stop_requested() || monotonic_seconds() >= deadline)) {
    reply = {Failure::Timeout, fmt::format("it did not finish within {}", format_seconds(seconds))};
  } else if (!reply) {
    const auto status = process_->wait(1);
    reply = status ? failure_for(*status)
                   : Measurement{Failure::Crash, "it broke the link to the worker"};
  }
  if (reply->failure != Failure::None) close();
  return std::move(*reply);
}

void Sandbox::close() {
  process_.reset();
  channel_ = Descriptor();
}

}  // namespace tuneyard
