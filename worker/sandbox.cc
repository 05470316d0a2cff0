#include "worker/sandbox.h"

#include <algorithm>
#include <csignal>

#include "support/text.h"
#include "tunable/tunable.h"
#include "worker/election.h"

namespace tuneyard {
namespace {

constexpr double kPrepareSeconds = 900;
constexpr double kLongestPatience = 5;
/// Each leaves its files and its code behind.
constexpr int kMostWorkloads = 64;
constexpr size_t kRememberedElections = 8;

Measurement failure_for(const ExitStatus& status) {
  // We send SIGKILL only after looking, so this one came from the system.
  if (status.code == kOutOfMemoryStatus || status.signal == SIGKILL)
    return {Failure::OutOfMemory, "it ran out of memory"};
  return {Failure::Crash, "it ended with " + status.describe()};
}

}  // namespace

Command Sandbox::command_for(const SandboxSetup& setup, const Builder& builder,
                             const std::stop_token& stop) {
  const BuildContext& context = builder.context();
  Command command{.arguments = setup.program,
                  .environment = setup.environment,
                  .memory_limit = setup.memory_limit};
  encoding_ = setup.program.empty() ? Encoding::Binary : Encoding::Text;
  if (setup.program.empty()) command.arguments = {context.program, "sandbox"};
  if (setup.program.empty() && context.confinement == nullptr) return command;
  const Path scratch = folder_.emplace().path() / "scratch";
  make_folder(scratch);
  if (context.confinement == nullptr) {
    command.environment.push_back("TMPDIR=" + scratch.string());
    return command;
  }
  Confinement own = *context.confinement;
  own.readable.push_back(folder_->path());
  if (context.device.gpu) own.add_gpu_drivers();
  builder.allow(own, scratch, stop);
  return own.around(std::move(command), scratch);
}

Measurement Sandbox::start(const Trial& trial, const Builder& builder, const SandboxSetup& setup,
                           const std::stop_token& stop) {
  if (!process_) {
    Command command;
    try {
      command = command_for(setup, builder, stop);
    } catch (const Error& error) {
      return {Failure::BadWorkload, error.what()};
    }
    auto [ours, theirs] = make_socket_pair();
    command.channel = theirs.get();
    process_ = std::make_unique<Process>(command);
    channel_ = std::move(ours);
  }
  workload_ = trial.workload;
  owner_ = trial.owner;
  seed_ = trial.seed;
  ++workloads_served_;
  const WorkerDevice& device = builder.context().device;
  Measurement result = call(
      {.setup = {workload_, seed_, device.hardware.backend, device.gpu ? device.gpu->ordinal : 0},
       .executable = {.files = setup.files}},
      kPrepareSeconds, stop);
  if (result.failure == Failure::OutOfMemory && device.gpu)
    result.detail = "the GPU has too little free memory for the workload's tensors";
  return result;
}

Measurement Sandbox::prepare(const Trial& trial, const Builder& builder,
                             const std::stop_token& stop) {
  const Kind& kind = kind_of(trial.workload);
  const bool is_usable = process_ && !process_->wait(0) && workload_.kind == kind.name &&
                         workload_.is_imported == trial.workload.is_imported &&
                         (owner_ == trial.owner || !kind.is_slow_to_start);
  if (is_usable && workload_ == trial.workload && seed_ == trial.seed) return {};
  if (!is_usable || !kind.is_slow_to_start || workloads_served_ >= kMostWorkloads) close();
  const double began = monotonic_seconds();
  const SandboxSetup setup = builder.sandbox(stop);
  if (setup.outcome.failure != Failure::None) return setup.outcome;
  const auto known = std::ranges::find(elected_, trial.workload, &Elected::workload);
  Election election(*this, builder, known == elected_.end() ? setup.voters : known->voters, stop);
  Measurement result = start(trial, builder, setup, stop);
  if (result.failure != Failure::None) return result;
  if (builder.context().device.gpu && !kind.is_users_code)
    patience_ = std::min(monotonic_seconds() - began, kLongestPatience);
  if (setup.trusted) result = election.trust(*setup.trusted);
  if (!setup.voters.empty()) {
    if (known != elected_.end()) elected_.erase(known);
    result = election.hold([&] { return start(trial, builder, setup, stop); });
    if (election.winner()) elected_.push_back({trial.workload, {*election.winner()}});
    if (elected_.size() > kRememberedElections) elected_.pop_front();
  }
  if (result.failure == Failure::None) return {};
  close();
  const std::string_view cause =
      setup.trusted ? kNoReference
                    : "no configuration runs on made-up inputs ('record' sends real ones): ";
  return {Failure::BadWorkload, std::string(cause) + result.detail};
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
  if (send_request(channel_.get(), request, encoding_)) {
    if (!wait_readable(channel_.get(), deadline, stop))
      wait_readable(channel_.get(), std::min(deadline, monotonic_seconds() + patience_));
    if (wait_readable(channel_.get(), 0))
      reply = receive_reply(channel_.get(), deadline, encoding_);
  }
  const bool has_replied = reply.has_value();
  if (!reply && (stop.stop_requested() || monotonic_seconds() >= deadline)) {
    reply = {Failure::Timeout, fmt::format("it did not finish within {}", format_seconds(seconds))};
  } else if (!reply) {
    const auto status = process_->wait(1);
    reply = status ? failure_for(*status)
                   : Measurement{Failure::Crash, "it broke the link to the worker"};
  }
  const bool is_harmless =
      (reply->failure == Failure::CompileError && kind_of(workload_).is_slow_to_start) ||
      (has_replied && encoding_ == Encoding::Text &&
       (reply->failure == Failure::WrongResult || reply->failure == Failure::Crash));
  if (reply->failure != Failure::None && !is_harmless) close();
  return std::move(*reply);
}

void Sandbox::release(const std::stop_token& stop) {
  if (!process_ || encoding_ != Encoding::Text) return;
  call({.step = SandboxRequest::Step::Release}, kHousekeepingSeconds, stop);
  workload_ = {.kind = workload_.kind, .is_imported = workload_.is_imported};
}

void Sandbox::close() {
  process_.reset();
  folder_.reset();
  patience_ = 0;
  workloads_served_ = 0;
  channel_ = Descriptor();
}

}  // namespace tuneyard
