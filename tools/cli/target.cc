#include "tools/cli/target.h"

#include <algorithm>

#include "kernels/cpu/host.h"
#include "kernels/cpu/target.h"
#include "support/text.h"
#include "worker/discovery.h"

namespace tuneyard::cli {

HardwareClass hardware_for_target(const std::string& target) {
  if (const auto gpu = gpu::Target::typical(target)) return gpu->hardware();
  if (target == "cuda" || target == "hip") return find_devices(target).front().hardware;
  HardwareClass hardware = cpu::host_hardware();
  std::vector<std::string> names{"cpu", "cuda", "hip"};
  for (const cpu::Isa& isa : cpu::instruction_sets()) {
    names.emplace_back(isa.name);
    if (isa.name == target) hardware.capability = cpu::capability_of(isa);
  }
  if (std::ranges::count(names, target) > 0) return hardware;
  throw InputError(
      "'{}' is not a target; choose from {}, or a GPU architecture such as sm_90 or gfx90a", target,
      join(names));
}

}  // namespace tuneyard::cli
