#include "kernels/gpu/vendor.h"

#include <map>
#include <mutex>

#include "kernels/gpu/dialect.h"
#include "support/clock.h"
#include "support/fork.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard::gpu {
namespace {

// NVIDIA's driver does not tell whether `nvidia-smi -lgc` has locked a GPU's clock, so that is
// found by watching the clock under a light load.

/// A clock that only climbs or recovers does not stay at one value for so long.
constexpr double kSteadySeconds = 0.3;
constexpr double kLongestWatch = 1.5;

struct Observations {
  std::mutex mutex;
  std::map<std::string, std::optional<int>> by_serial;
};

/// Calls `load` until the clock is free or has settled.
std::optional<int> watch(const Monitor& monitor, const std::function<void()>& load) {
  const double start = monotonic_seconds();
  std::pair<int, double> latest{0, start};  // The clock, and since when.
  while (monotonic_seconds() < start + kLongestWatch) {
    const double now = monotonic_seconds();
    load();
    const std::optional<ClockReading> reading = monitor.clock();
    if (!reading || reading->is_free || reading->is_held_back) break;
    if (reading->megahertz != latest.first) latest = {reading->megahertz, now};
    if (now - latest.second >= kSteadySeconds) return latest.first;
  }
  return std::nullopt;
}

std::optional<int> observe(const Gpu& gpu) {
  constexpr int64_t kLoadBytes = int64_t{16} << 20;
  const std::optional<ClockReading> reading = gpu.monitor->clock();
  if (!reading || reading->is_free || reading->is_held_back) return std::nullopt;
  try {
    const std::unique_ptr<Context> context = gpu.attach();
    const ContextScope opening(*context, nullptr);
    const Handle stream = context->make_stream();
    const Handle memory = context->allocate(kLoadBytes);
    const std::unique_ptr<Context> aside = gpu.attach();
    const ContextScope loading(*aside, stream.get());
    return watch(*gpu.monitor, [&] {
      aside->fill(memory.get(), 0, kLoadBytes);
      aside->synchronize();
    });
  } catch (const std::exception& error) {
    // Whoever has all of the device keeps its clock up.
    log(LogLevel::Debug, "cannot load the GPU to observe its clock: {}", error.what());
    return watch(*gpu.monitor, [] { sleep_seconds(0.01); });
  }
}

/// Nothing if the clock is free. A process observes each GPU once, which for an idle one means
/// opening it for a moment. Safe from several threads.
std::optional<int> locked_megahertz(const Gpu& gpu) {
  auto& known = of_this_process<Observations>();
  const std::lock_guard lock(known.mutex);
  const auto [entry, is_new] = known.by_serial.try_emplace(gpu.serial);
  if (is_new) entry->second = observe(gpu);
  return entry->second;
}

}  // namespace

HardwareClass Gpu::hardware() const {
  HardwareClass result = target.hardware();
  result.speed.merge(monitor->settings());
  if (auto label = environment("TUNEYARD_GPU_CLOCKS")) {
    result.speed["stated_clocks"] = std::move(*label);
  } else if (const auto megahertz = locked_megahertz(*this)) {
    result.speed["locked_clock"] = fmt::format("{} MHz", *megahertz);
  }
  return result;
}

std::unique_ptr<Context> Gpu::open() const {
  std::unique_ptr<Context> context = attach();
  context->activate();
  return context;
}

std::unique_ptr<Context> Gpu::attach() const { return vendor_of(target.backend()).open(ordinal); }

void recheck_clock_lock(const Gpu& gpu) {
  const std::optional<ClockReading> reading = gpu.monitor->clock();
  if (!reading || reading->is_held_back || reading->megahertz == locked_megahertz(gpu)) return;
  // Heavy work takes a free clock down for a moment, with no reason given.
  std::optional<int> found =
      reading->is_free ? std::nullopt : watch(*gpu.monitor, [] { sleep_seconds(0.002); });
  if (found) found = observe(gpu);
  auto& known = of_this_process<Observations>();
  const std::lock_guard lock(known.mutex);
  known.by_serial[gpu.serial] = found;
}

const Vendor& vendor_of(const std::string& backend) {
  return backend == "cuda" ? cuda::vendor() : hip::vendor();
}

const Dialect& dialect_of(const Target& target) {
  return target.is_nvidia() ? cuda::dialect() : hip::dialect();
}

}  // namespace tuneyard::gpu
