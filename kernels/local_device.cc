#include "kernels/local_device.h"

#include <algorithm>

#include "kernels/cpu/host.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard {

WorkerDevice LocalDevice::for_worker() const {
  if (!gpu) return {*this};
  return {*this,
          WorkerDevice::Gpu{gpu->ordinal, gpu->serial, [own = *gpu] { return own.hardware(); },
                            [monitor = gpu->monitor] { return monitor->busy_percent(); },
                            [own = *gpu] { recheck_clock_lock(own); }}};
}

std::vector<LocalDevice> devices_of(const std::string& backend) {
  std::vector<LocalDevice> devices;
  if (backend == "cpu") {
    devices.push_back({{cpu::host_hardware()}});
  } else {
    for (gpu::Gpu& gpu : gpu::vendor_of(backend).devices())
      devices.push_back({{gpu.hardware()}, std::move(gpu)});
  }
  for (auto device = devices.begin(); device != devices.end(); ++device) {
    const auto twin =
        std::ranges::find(devices.begin(), device, device->hardware, &Device::hardware);
    try {
      device->compiler =
          twin != device ? twin->compiler : find_toolchain(device->hardware, "")->identity();
    } catch (const Error& error) {
      log(LogLevel::Debug, "{}", error.what());
    }
  }
  return devices;
}

namespace {

std::vector<LocalDevice> find_among(std::vector<std::string> backends, const std::string& selector,
                                    const std::vector<std::string>& labels) {
  if (backends.empty()) backends = backend_names();
  // Starting a driver takes a while, so only those that could match are asked.
  if (const std::string wanted = lowercase(selector);
      std::ranges::count(backends, wanted) > 0 && std::ranges::count(labels, selector) == 0)
    backends = {wanted};
  std::vector<LocalDevice> found;
  std::vector<std::string> notes;
  for (const std::string& backend : backends) {
    try {
      for (LocalDevice& device : devices_of(backend)) {
        device.labels = labels;
        notes.push_back("there is " + device.hardware.describe());
        if (device.matches(selector)) found.push_back(std::move(device));
      }
    } catch (const Error& error) {
      if (backend == "cpu") throw;
      log(LogLevel::Debug, "{}", notes.emplace_back(error.what()));
    }
  }
  if (!found.empty()) return found;
  notes.erase(std::unique(notes.begin(), notes.end()), notes.end());
  const std::string separator = notes.size() == 1 ? " " : "\n  ";
  throw InputError("no device here matches '{}':{}{}", selector, separator, join(notes, separator));
}

}  // namespace

std::vector<LocalDevice> find_devices(const std::string& selector,
                                      const std::vector<std::string>& labels) {
  return find_among({}, selector, labels);
}

std::vector<LocalDevice> find_devices_for(const Backends& backends, const std::string& selector) {
  try {
    return find_among(backends.names, selector, {});
  } catch (const InputError& error) {
    if (backends.names.empty()) throw;
    throw InputError("the workload is for {}, and {}", join(backends.names, " or "), error.what());
  }
}

void keep_devices_with_compilers(std::vector<LocalDevice>& devices) {
  std::vector<std::string> reasons;
  std::erase_if(devices, [&](const LocalDevice& device) {
    try {
      if (device.compiler.empty()) find_toolchain(device.hardware, "");
      return false;
    } catch (const Error& error) {
      reasons.push_back(
          fmt::format("{} cannot be tuned: {}", device.hardware.describe(), error.what()));
      return true;
    }
  });
  reasons.erase(std::unique(reasons.begin(), reasons.end()), reasons.end());
  if (devices.empty()) throw Error("{}", join(reasons, "\n"));
  for (const std::string& reason : reasons) log(LogLevel::Warning, "{}", reason);
}

}  // namespace tuneyard
