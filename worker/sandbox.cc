#include "worker/sandbox.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <csignal>

#include "executor/aten/module_file.h"
#include "kernels/cpu/host.h"
#include "kernels/cpu/target.h"
#include "kernels/template/source.h"
#include "kernels/template/template_mapper.h"
#include "support/clock.h"
#include "support/json.h"
#include "support/text.h"
#include "worker/gpu_instruments.h"

namespace tuneyard {
namespace {

constexpr double kPrepareSeconds = 900;
constexpr double kLongestPatience = 5;
constexpr int64_t kSpareBytes = int64_t{4} << 30;

Measurement failure_for(const ExitStatus& status) {
  // We send SIGKILL only after looking, so this one came from the system.
  if (status.code == kOutOfMemoryStatus || status.signal == SIGKILL)
    return {Failure::OutOfMemory, "it ran out of memory"};
  return {Failure::Crash, "it ended with " + status.describe()};
}

std::vector<std::string> open_mp_threads(const LocalDevice& device) {
  if (device.gpu) return {};
  return {fmt::format("OMP_NUM_THREADS={}", cpu::Target::of(device.hardware).threads)};
}

}  // namespace

Sandbox::Sandbox(std::string program, const LocalDevice& device, const Toolchain& toolchain,
                 const BinaryCache& binaries, const ConfinementPolicy* policy)
    : program_(std::move(program)),
      device_(device),
      toolchain_(&toolchain),
      binaries_(&binaries),
      policy_(policy) {}

void Sandbox::start(const Trial& trial, int64_t memory_limit, std::vector<std::string> environment,
                    const std::stop_token& stop) {
  workload_ = trial.workload;
  owner_ = trial.owner;
  auto [ours, theirs] = make_socket_pair();
  Command command{.arguments = {program_, "sandbox"},
                  .environment = std::move(environment),
                  .channel = theirs.get(),
                  .memory_limit = memory_limit};
  if (confinement() != nullptr) command = confine(std::move(command), stop);
  process_ = std::make_unique<Process>(command);
  channel_ = std::move(ours);
}

Command Sandbox::confine(Command command, const std::stop_token& stop) {
  const Path scratch = folder_.emplace().path() / "scratch";
  make_folder(scratch);
  Confinement own = *confinement();
  own.readable.push_back(folder_->path());
  if (device_.gpu) add_gpu_drivers(own);
  if (workload_.is_graph()) {
    const aten::Installation installation = aten::usable_installation();
    add_libtorch(own, installation.root);
    aten::copy_module(installation, scratch, stop);
  }
  return own.around(std::move(command), scratch);
}

std::string Sandbox::hand_over(const SandboxRequest& request) const {
  if (!folder_ || request.library.empty()) return request.library;
  const auto copy = [&](const Path& file) {
    const Path place = folder_->path() / file.filename();
    copy_file(file, place, std::filesystem::copy_options::skip_existing);
    return place.string();
  };
  if (!workload_.is_graph() || request.step == SandboxRequest::Step::Prepare)
    return copy(request.library);
  Json plan = Json::parse(request.library);
  for (Json& file : plan["binaries"]) file = copy(file.get<std::string>());
  return plan.dump();
}

CachedBinary Sandbox::instruments(const std::stop_token& stop) const {
  if (!device_.gpu) return {};
  return binaries_->get(*toolchain_, gpu_instruments_source(), kCompileSeconds, stop);
}

Measurement Sandbox::prepare_graph(const Trial& trial, const std::stop_token& stop) {
  const CachedBinary compiled = instruments(stop);
  if (compiled.outcome != Compiled::Outcome::Done) return {Failure::CompileError, compiled.bytes};
  if (!process_ || process_->wait(0) || !workload_.is_graph() || owner_ != trial.owner ||
      workload_.is_imported != trial.workload.is_imported) {
    close();
    try {
      start(trial, 0, open_mp_threads({{cpu::host_hardware()}}), stop);
    } catch (const Error& error) {
      close();
      return {Failure::BadWorkload, error.what()};
    }
  }
  workload_ = trial.workload;
  seed_ = trial.seed;
  return call({.workload = trial.workload,
               .seed = trial.seed,
               .library = compiled.bytes,
               .backend = device_.hardware.backend,
               .ordinal = device_.gpu ? device_.gpu->ordinal : 0},
              kPrepareSeconds, stop);
}

Measurement Sandbox::prepare(const Trial& trial, const std::stop_token& stop) {
  if (process_ && !process_->wait(0) && workload_ == trial.workload && seed_ == trial.seed &&
      (owner_ == trial.owner || !workload_.is_graph()))
    return {};
  if (trial.workload.is_graph()) return prepare_graph(trial, stop);
  close();
  const double began = monotonic_seconds();
  const Analysis analysis = analyse(trial.workload);
  const Kernel& kernel = analysis.kernel;
  int64_t needed = 0;
  for (int id = 0; id < count_of(kernel.tensors); ++id) {
    needed += kernel.tensors[id].bytes() * (id < kernel.argument_count() ? 2 : 1);
  }
  // Beside an output lie what it should be and, if it is read, what it starts from.
  for (int id = kernel.input_count; analysis.user_template && id < kernel.argument_count(); ++id)
    needed += 4 * kernel.tensors[id].bytes();
  const int64_t usable = cpu::usable_memory_bytes();
  // A GPU's tensors lie in its own memory.
  if (!device_.gpu && needed > usable) {
    return {Failure::BadWorkload,
            fmt::format("checking this workload takes {} of memory, but the worker can use only {}",
                        format_bytes(needed), format_bytes(usable))};
  }
  const CachedBinary compiled = instruments(stop);
  if (compiled.outcome != Compiled::Outcome::Done) return {Failure::CompileError, compiled.bytes};
  // A driver maps more than any limit would allow, and a GPU's kernel takes no host memory.
  const int64_t limit =
      device_.gpu ? 0 : std::min(usable, 4 * needed + CacheFlusher::bytes() + kSpareBytes);
  // A template's threads have to be those of the hardware class that its winner is filed under.
  start(trial, limit,
        analysis.user_template ? open_mp_threads(device_) : std::vector<std::string>(), stop);
  seed_ = trial.seed;
  Measurement result = call({.workload = trial.workload,
                             .seed = trial.seed,
                             .library = compiled.bytes,
                             .backend = device_.hardware.backend,
                             .ordinal = device_.gpu ? device_.gpu->ordinal : 0},
                            kPrepareSeconds, stop);
  if (result.failure == Failure::OutOfMemory && device_.gpu)
    result.detail = "the GPU has too little free memory for the workload's tensors";
  if (result.failure == Failure::None && device_.gpu && !analysis.user_template)
    patience_ = std::min(monotonic_seconds() - began, kLongestPatience);
  if (result.failure != Failure::None || !analysis.user_template ||
      !analysis.user_template->trusted)
    return result;
  result = run_trusted(analysis, stop);
  if (result.failure == Failure::None) return {};
  close();
  return {Failure::BadWorkload, "the trusted configuration gives no reference: " + result.detail};
}

Measurement Sandbox::run_trusted(const Analysis& analysis, const std::stop_token& stop) {
  using enum SandboxRequest::Step;
  const templates::Template& bound = *analysis.user_template;
  const templates::TemplateMapper mapper(analysis.user_template, device_.hardware);
  const CachedBinary binary =
      binaries_->get(*toolchain_->for_template(bound, confinement()),
                     source_for(bound, mapper.trusted_configuration()), kCompileSeconds, stop);
  if (binary.outcome != Compiled::Outcome::Done) return {Failure::CompileError, binary.bytes};
  Measurement result = call({.step = Load, .library = binary.bytes}, kHousekeepingSeconds, stop);
  for (const InputKind inputs : {InputKind::Whole, InputKind::Real}) {
    for (const SandboxRequest::Step step : {Poison, Run, Trust}) {
      if (result.failure != Failure::None) return result;
      result = call({.step = step, .inputs = inputs},
                    step == Run ? bound.call_seconds : kHousekeepingSeconds, stop);
      if (result.failure == Failure::Timeout) result.detail += "; 'timeout' can allow more";
    }
  }
  return result;
}

Measurement Sandbox::call(const SandboxRequest& request, double seconds,
                          const std::stop_token& stop) {
  invariant(process_ != nullptr, "the sandbox was not prepared");
  const double deadline = monotonic_seconds() + seconds;
  std::optional<Measurement> reply;
  SandboxRequest sent = request;
  sent.library = hand_over(request);
  if (send_request(channel_.get(), sent)) {
    if (!wait_readable(channel_.get(), deadline, stop))
      wait_readable(channel_.get(), std::min(deadline, monotonic_seconds() + patience_));
    if (wait_readable(channel_.get(), 0)) reply = receive_reply(channel_.get(), deadline);
  }
  if (!reply && (stop.stop_requested() || monotonic_seconds() >= deadline)) {
    reply = {Failure::Timeout, fmt::format("it did not finish within {}", format_seconds(seconds))};
  } else if (!reply) {
    const auto status = process_->wait(1);
    reply = status ? failure_for(*status)
                   : Measurement{Failure::Crash, "it broke the link to the worker"};
  }
  // A plan that does not load has done no harm, and the others of its race are loaded.
  const bool is_harmless = workload_.is_graph() && reply->failure == Failure::CompileError;
  if (reply->failure != Failure::None && !is_harmless) close();
  return std::move(*reply);
}

void Sandbox::close() {
  process_.reset();
  folder_.reset();
  patience_ = 0;
  channel_ = Descriptor();
}

}  // namespace tuneyard
