#include "executor/plan/machine.h"

#include <algorithm>

#include "executor/aten/libtorch.h"
#include "kernels/cpu/host.h"
#include "support/log.h"
#include "support/numbers.h"

namespace tuneyard::plan {

Machine machine_of(const Device& device) {
  const HardwareClass& hardware = device.hardware;
  if (!hardware.is_gpu()) return {{"cpu", hardware}};
  const std::string_view build = device.version_of(aten::kLibTorch).value_or("");
  const bool is_for_amd = build.find("+rocm") != std::string_view::npos;
  const bool has_library =
      !build.empty() && !build.ends_with("+cpu") && is_for_amd == (hardware.backend == "hip");
  return {{"cpu"}, {hardware.backend + ":0", hardware, has_library}};
}

int place_for(const Machine& machine, const std::string& device) {
  const auto found = std::ranges::find(machine, device, &Place::name);
  if (found != machine.end()) return static_cast<int>(found - machine.begin());
  return machine.size() > 1 ? 1 : kHost;
}

std::string name_of(const LocalDevice& device) {
  return device.gpu ? fmt::format("{}:{}", device.hardware.backend, device.gpu->ordinal) : "cpu";
}

std::vector<LocalDevice> devices_here(bool with_gpus) {
  std::vector<LocalDevice> devices{{{cpu::host_hardware()}}};
  if (!with_gpus) return devices;
  for (const char* backend : kGpuBackends) {
    try {
      for (gpu::Gpu& gpu : gpu::vendor_of(backend).devices())
        devices.push_back({{gpu.hardware()}, std::move(gpu)});
    } catch (const Error& error) {
      log(LogLevel::Debug, "{}", error.what());
    }
  }
  return devices;
}

std::vector<LocalDevice> locate(const Machine& machine, const std::vector<bool>& is_used,
                                std::vector<LocalDevice> here) {
  std::vector<LocalDevice> located(machine.size());
  for (const bool wants_namesake : {true, false}) {
    for (int i = 0; i < count_of(machine); ++i) {
      const Place& place = machine[i];
      if (!is_used[i] || !place.is_known() || located[i].hardware == place.hardware) continue;
      const auto found = std::ranges::find_if(here, [&](const LocalDevice& each) {
        return each.hardware == place.hardware && (!wants_namesake || name_of(each) == place.name);
      });
      if (found != here.end()) {
        located[i] = std::move(*found);
        here.erase(found);
      } else if (!wants_namesake) {
        throw Error("this machine lacks {}", place.hardware.describe());
      }
    }
  }
  return located;
}

}  // namespace tuneyard::plan
