#include "tools/cli/target.h"

#include <algorithm>

#include "kernels/cpu/host.h"
#include "kernels/cpu/target.h"
#include "kernels/local_device.h"
#include "support/text.h"

namespace tuneyard::cli {
namespace {

HardwareClass hardware_named(const std::string& target) {
  if (const auto gpu = gpu::Target::typical(target)) return gpu->hardware();
  if (is_gpu_backend(target)) return find_devices(target).front().hardware;
  HardwareClass hardware = cpu::host_hardware();
  std::vector<std::string> names = backend_names();
  for (const cpu::Isa& isa : cpu::instruction_sets()) {
    names.emplace_back(isa.name);
    if (isa.name == target) hardware.capability = cpu::capability_of(isa);
  }
  if (std::ranges::count(names, target) > 0) return hardware;
  throw InputError(
      "'{}' is not a target; choose from {}, or a GPU architecture such as sm_90 or gfx90a", target,
      join(names));
}

}  // namespace

Text add_target(const Parser& parser) {
  return parser.text(
      "--target", "T",
      "This machine's cpu, cuda or hip; sse2, avx2, avx512 or neon; or sm_90, gfx90a and the like");
}

Target target_for(const std::string& name, const Backends& backends) {
  if (!name.empty()) return {hardware_named(name), gpu::Target::typical(name) ? name : ""};
  if (backends.has("cpu")) return {hardware_named("cpu")};
  try {
    return {find_devices_for(backends, "all").front().hardware};
  } catch (const InputError&) {
    return {hardware_named(backends.has("cuda") ? "sm_80" : "gfx90a"), "all"};
  }
}

}  // namespace tuneyard::cli
