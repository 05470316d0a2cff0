// The commands that keep running, coordinator and worker, and the worker's child processes.
#include <nlohmann/json.hpp>

#include <cstdio>

#include "coordinator/service.h"
#include "kernels/gpu/compiler.h"
#include "protocol/sockets.h"
#include "runtime/local_coordinator.h"
#include "support/interrupt.h"
#include "support/text.h"
#include "tools/cli/commands.h"
#include "tools/cli/output.h"
#include "tools/cli/request.h"
#include "worker/sandbox_main.h"
#include "worker/worker.h"

namespace tuneyard::cli {
namespace {

/// Stays the same program even if the file is replaced by an upgrade while a service runs.
constexpr const char* kThisProgram = "/proc/self/exe";

void announce(const Arguments& arguments, const CoordinatorAddresses& addresses) {
  if (arguments.json) {
    print_document({{"address", addresses.peers},
                    {"metrics", addresses.metrics.empty() ? Json() : Json(addresses.metrics)}});
  } else {
    say(addresses.peers);
  }
  std::fflush(stdout);
}

CoordinatorSettings coordinator_settings(const Arguments& arguments) {
  CoordinatorSettings settings{.cache = CacheFolder(arguments.cache),
                               .listen = arguments.listen,
                               .redis = redis_of(arguments),
                               .redis_expiry_seconds = parse_duration(arguments.redis_expiry),
                               .metrics = arguments.metrics};
  if (arguments.listen.empty()) {
    if (arguments.key.empty() && arguments.allow.empty()) return settings;
    throw InputError("keys guard the address that --listen names, and there is none");
  }
  const std::string key = given_or_variable(arguments.key, "TUNEYARD_KEY");
  if (key.empty() != arguments.allow.empty()) {
    throw InputError(
        "{}", key.empty()
                  ? "--allow needs the coordinator's own secret key; name its file with --key"
                  : "a coordinator with a key needs --allow, with the keys of its peers");
  }
  check_address(arguments.listen, arguments.insecure || !key.empty());
  if (key.empty()) return settings;
  settings.key = KeyPair::read(key);
  settings.allowed.emplace(arguments.allow);
  return settings;
}

std::vector<Path> readable_paths(const Arguments& arguments) {
  std::vector<Path> paths;
  for (const std::string& each : arguments.readable) {
    std::error_code error;
    paths.push_back(std::filesystem::canonical(each, error));
    if (error) throw InputError("--readable names {}: {}", each, error.message());
  }
  return paths;
}

}  // namespace

Exit coordinator(const Arguments& arguments) {
  configure_logging(log_level(arguments, LogLevel::Info), true);
  CoordinatorSettings settings = coordinator_settings(arguments);
  if (!arguments.on_demand) {
    run_coordinator(settings, catch_interrupts(),
                    [&](const CoordinatorAddresses& addresses) { announce(arguments, addresses); });
    return Exit::Done;
  }
  settings.worker_program = own_executable();
  try {
    run_coordinator(settings, catch_interrupts(), [](const CoordinatorAddresses&) {
      write_all(kChannelDescriptor, kCoordinatorReady);
    });
  } catch (const Error& error) {
    write_all(kChannelDescriptor, error.what());
    throw;
  }
  return Exit::Done;
}

Exit worker(const Arguments& arguments) {
  configure_logging(log_level(arguments, LogLevel::Info), true);
  const ClientSettings client = client_settings(arguments);
  std::optional<Rendezvous> local;
  if (client.coordinator.empty()) local.emplace(client.cache);
  const std::string address = local ? local->address() : client.coordinator;
  check_address(address, arguments.insecure || client.credentials);
  const WorkerLimits limits{parse_duration(arguments.compile_timeout),
                            parse_duration(arguments.call_timeout)};
  // A worker that a client lends to a fleet's coordinator gets others' jobs too.
  const bool is_private =
      arguments.on_demand && local && local->fleet_lock().try_lock(FileLock::Mode::Shared);
  run_worker({address,
              arguments.device,
              arguments.labels,
              client.cache.binaries(),
              kThisProgram,
              limits,
              client.credentials,
              // The local coordinator ends its worker only when no trial is wanted.
              arguments.on_demand ? 0 : parse_duration(arguments.drain_timeout),
              duration_or_zero(arguments.exit_when_idle),
              !arguments.unconfined,
              is_private,
              readable_paths(arguments),
              {given_or_variable(arguments.key, "TUNEYARD_KEY"), client.cache.binaries(),
               client.cache.winners(), client.cache.trials(), client.cache.fetched(),
               client.cache.path() / "run"}},
             catch_interrupts());
  if (arguments.json) print_document({{"coordinator", address}});
  return Exit::Done;
}

Exit sandbox(const Arguments& arguments) {
  if (arguments.inputs.empty()) return static_cast<Exit>(run_sandbox());
  // Given a back end, it only shows that its driver starts.
  if (is_gpu_backend(arguments.inputs[0])) gpu::vendor_of(arguments.inputs[0]).devices();
  return Exit::Done;
}

Exit compile_for_gpu(const Arguments& arguments) {
  gpu::serve_compile(arguments.inputs);
  return Exit::Done;
}

}  // namespace tuneyard::cli
