#include "runtime/api/call_context.h"

#include <unistd.h>

#include <algorithm>

#include "kernels/cpu/host.h"
#include "runtime/api/dlpack.h"
#include "runtime/client/jobs.h"
#include "support/dynamic_library.h"
#include "support/fork.h"
#include "support/log.h"
#include "support/text.h"
#include "support/version.h"

namespace tuneyard::tc {
namespace {

/// The one that was installed with this library, else the one on the PATH.
std::string own_program() {
  const Path beside = own_binary().parent_path().parent_path() / "bin/tuneyard";
  return beside.is_absolute() && access(beside.c_str(), X_OK) == 0 ? beside : "tuneyard";
}

ClientSettings client_for(const Settings& settings) {
  static const std::string program = own_program();
  ClientSettings client =
      settings_from({settings.cache, settings.coordinator,
                     settings.insecure || environment("TUNEYARD_INSECURE") == "1", settings.key,
                     settings.coordinator_key, settings.redis},
                    program);
  if (!(settings.lookup_seconds > 0)) throw InputError("lookup_seconds must be above 0");
  client.lookup_seconds = settings.lookup_seconds;
  return client;
}

struct Finders {
  std::mutex mutex;
  std::map<std::vector<std::string>, std::shared_ptr<WinnerFinder>> by_settings;
};

std::shared_ptr<WinnerFinder> finder_for(const Settings& settings, const ClientSettings& client) {
  auto& finders = of_this_process<Finders>();
  const std::lock_guard lock(finders.mutex);
  std::shared_ptr<WinnerFinder>& finder = finders.by_settings[{
      client.cache.path(), client.coordinator, given_or_variable(settings.key, "TUNEYARD_KEY"),
      given_or_variable(settings.coordinator_key, "TUNEYARD_COORDINATOR_KEY"),
      given_or_variable(settings.redis, "TUNEYARD_REDIS"),
      fmt::format("{} {}", client.insecure, client.lookup_seconds)}];
  if (!finder) finder = std::make_shared<WinnerFinder>(client);
  return finder;
}

}  // namespace

LocalDevice device_at(DLDevice place) {
  if (place.device_type == kDLCPU) return {{cpu::host_hardware()}};
  std::vector<gpu::Gpu> all = gpu::vendor_of(backend_of(place)).devices();
  if (place.device_id < 0 || place.device_id >= count_of(all))
    throw InputError("there is no {}; the driver has {}", describe(place),
                     counted(count_of(all), "GPU"));
  return {{all[place.device_id].hardware()}, std::move(all[place.device_id])};
}

LookupContext::LookupContext(const Settings& settings, DLDevice place)
    : client(client_for(settings)),
      finder(finder_for(settings, client)),
      device(device_at(place)) {}

CallContext::CallContext(const Settings& settings, DLDevice place)
    : LookupContext(settings, place),
      toolchain(find_toolchain(device.hardware, client.program, client.cache.binaries())) {
  device.compiler = toolchain->identity();
}

JobRequest LookupContext::request_for(const Workload& workload, int level) const {
  // Finding a class by its id would start every driver here, and then no fork could use a GPU.
  const bool is_own_cpu = client.coordinator.empty() && !device.gpu;
  return {.workload = workload,
          .device = is_own_cpu ? "cpu" : device.hardware.id(),
          .budget = budget_of_level(level)};
}

std::vector<Answer> run_watched(const ClientSettings& client, const JobRequest& request,
                                const Watcher& watcher, bool& was_stopped) {
  const double start = monotonic_seconds();
  JobObserver observer;
  observer.on_progress = [&](const message::Progress& progress) {
    const ProgressText text(progress, monotonic_seconds() - start);
    if (watcher.on_progress && !text.parts.empty())
      watcher.on_progress(printable(join(text.parts, " | ")), text.has_news);
  };
  observer.should_stop = [&] { return was_stopped = watcher.should_stop && watcher.should_stop(); };
  try {
    return run_job(client, request, observer);
  } catch (const Error&) {
    if (was_stopped) return {};
    throw;
  }
}

std::string policy_of(const Settings& settings) {
  const std::vector<std::string> names{"default", "tune", "background", "nearest", "error"};
  std::string policy = given_or_variable(settings.on_cache_miss, "TUNEYARD_ON_CACHE_MISS");
  if (!policy.empty() && std::ranges::count(names, policy) == 0)
    throw InputError("on_cache_miss is '{}', but must be one of {}", policy, join(names));
  return policy == "nearest" ? "background" : policy;
}

std::string version() { return std::string(tuneyard::version()); }

void set_log_level(const std::string& level) {
  const std::vector<std::string> names{"debug", "info", "warning", "error"};
  const auto found = std::ranges::find(names, level);
  if (found == names.end())
    throw std::invalid_argument(fmt::format("'{}' is none of {}", level, join(names)));
  configure_logging(static_cast<LogLevel>(found - names.begin()), false);
}

}  // namespace tuneyard::tc
