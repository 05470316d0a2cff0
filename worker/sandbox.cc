#include "worker/sandbox.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <csignal>

#include "support/text.h"
#include "tunable/tunable.h"

namespace tuneyard {
namespace {

constexpr double kPrepareSeconds = 900;
constexpr double kLongestPatience = 5;

Measurement failure_for(const ExitStatus& status) {
  // We send SIGKILL only after looking, so this one came from the system.
  if (status.code == kOutOfMemoryStatus || status.signal == SIGKILL)
    return {Failure::OutOfMemory, "it ran out of memory"};
  return {Failure::Crash, "it ended with " + status.describe()};
}

}  // namespace

Command Sandbox::confine(Command command, const Builder& builder, const std::stop_token& stop) {
  const Path scratch = folder_.emplace().path() / "scratch";
  make_folder(scratch);
  Confinement own = *builder.context().confinement;
  own.readable.push_back(folder_->path());
  if (builder.context().device.gpu) own.add_gpu_drivers();
  builder.allow(own, scratch, stop);
  return own.around(std::move(command), scratch);
}

Measurement Sandbox::prepare(const Trial& trial, const Builder& builder,
                             const std::stop_token& stop) {
  const Kind& kind = kind_of(trial.workload);
  const BuildContext& context = builder.context();
  const bool is_usable = process_ && !process_->wait(0) && workload_.kind == kind.name &&
                         workload_.is_imported == trial.workload.is_imported &&
                         (owner_ == trial.owner || !kind.is_planned);
  if (is_usable && workload_ == trial.workload && seed_ == trial.seed) return {};
  if (!is_usable || !kind.is_planned) close();
  const double began = monotonic_seconds();
  const SandboxSetup setup = builder.sandbox(stop);
  if (setup.outcome.failure != Failure::None) return setup.outcome;
  if (!process_) {
    auto [ours, theirs] = make_socket_pair();
    Command command{.arguments = {context.program, "sandbox"},
                    .environment = setup.environment,
                    .channel = theirs.get(),
                    .memory_limit = setup.memory_limit};
    try {
      if (context.confinement != nullptr) command = confine(std::move(command), builder, stop);
    } catch (const Error& error) {
      return {Failure::BadWorkload, error.what()};
    }
    process_ = std::make_unique<Process>(command);
    channel_ = std::move(ours);
  }
  workload_ = trial.workload;
  owner_ = trial.owner;
  seed_ = trial.seed;
  const auto& gpu = context.device.gpu;
  Measurement result =
      call({.setup = {workload_, seed_, context.device.hardware.backend, gpu ? gpu->ordinal : 0},
            .executable = {.files = setup.files}},
           kPrepareSeconds, stop);
  if (result.failure == Failure::OutOfMemory && gpu)
    result.detail = "the GPU has too little free memory for the workload's tensors";
  if (result.failure != Failure::None) return result;
  if (gpu && !kind.is_users_code)
    patience_ = std::min(monotonic_seconds() - began, kLongestPatience);
  if (setup.trusted) result = trust(*setup.trusted, builder.call_seconds(), stop);
  if (result.failure == Failure::None) return {};
  return {Failure::BadWorkload, std::string(kNoReference) + result.detail};
}

Measurement Sandbox::trust(const Executable& executable, double call_seconds,
                           const std::stop_token& stop) {
  using enum SandboxRequest::Step;
  Measurement result = call({.step = Load, .executable = executable}, kHousekeepingSeconds, stop);
  for (const InputKind inputs : {InputKind::Whole, InputKind::Real}) {
    for (const SandboxRequest::Step step : {Poison, Run, Trust}) {
      if (result.failure != Failure::None) return result;
      result = call({.step = step, .inputs = inputs},
                    step == Run ? call_seconds : kHousekeepingSeconds, stop);
      if (result.failure == Failure::Timeout) result.detail += "; 'timeout' can allow more";
    }
  }
  return result;
}

Measurement Sandbox::call(SandboxRequest request, double seconds, const std::stop_token& stop) {
  invariant(process_ != nullptr, "the sandbox was not prepared");
  const double deadline = monotonic_seconds() + seconds;
  std::optional<Measurement> reply;
  // A confined process cannot read the cache's files.
  for (auto& [name, file] : request.executable.files) {
    if (!folder_) break;
    const Path copy = folder_->path() / Path(file).filename();
    copy_file(std::exchange(file, copy), copy, std::filesystem::copy_options::skip_existing);
  }
  if (send_request(channel_.get(), request)) {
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
  const bool is_harmless = reply->failure == Failure::CompileError && kind_of(workload_).is_planned;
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
