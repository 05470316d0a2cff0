#include "worker/confining.h"

#include <algorithm>

#include "kernels/cpu/host.h"
#include "kernels/toolchain.h"
#include "support/dynamic_library.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard {

Confinement confinement_for(const std::vector<LocalDevice>& devices, const std::string& program) {
  Confinement confinement = Confinement::usual(program);
  // A GPU's sandbox may compute a reference on the CPU.
  std::vector<HardwareClass> classes{cpu::host_hardware()};
  for (const LocalDevice& device : devices) {
    if (std::ranges::count(classes, device.hardware) == 0) classes.push_back(device.hardware);
  }
  for (const HardwareClass& hardware : classes) {
    try {
      find_toolchain(hardware, program)->add_own_files(confinement);
    } catch (const Error& error) {
      log(LogLevel::Debug, "{}", error.what());
    }
  }
  // Looking for it again could take a Python, which is out of reach.
  if (const auto runtime = loaded_library("libamdhip64.so")) {
    confinement.add_software(runtime->parent_path().parent_path());
    confinement.variables.push_back("TUNEYARD_HIP_RUNTIME=" + runtime->string());
  }
  return confinement;
}

void add_gpu_drivers(Confinement& confinement) {
  // NVIDIA's, a Jetson's, AMD's, and WSL's.
  confinement.gpus = {"/dev/kfd", "/dev/dxg"};
  for (const char* name : {"nvidia*", "nvgpu", "nvhost*", "nvmap", "host1x-fence"})
    std::ranges::copy(files_matching("/dev", name), std::back_inserter(confinement.gpus));
  std::ranges::copy(files_matching("/dev/dri", "renderD*"), std::back_inserter(confinement.gpus));
  for (const char* path :
       {"/proc/driver", "/proc/devices", "/proc/modules", "/proc/version", "/proc/sys/vm",
        "/proc/sys/kernel", "/sys/devices", "/sys/bus", "/sys/class", "/sys/dev", "/sys/module",
        "/sys/firmware/devicetree", "/usr/share/libdrm", "/usr/share/nvidia", "/opt/amdgpu"})
    confinement.readable.emplace_back(path);
  for (const char* path :
       {"/sys/devices", "/sys/bus", "/sys/class", "/etc/nvpmodel.conf", "/var/lib/nvpmodel"})
    confinement.readable.push_back(gpu::system_path(path));
}

void add_libtorch(Confinement& confinement, const Path& root) {
  confinement.add_software(root);
  confinement.readable.insert(confinement.readable.end(),
                              {root / "version.py", root / "build-version", root / "share"});
  confinement.variables.push_back("TUNEYARD_TORCH_ROOT=" + root.string());
  // A wheel loads libraries from other wheels, and from the environment's own lib/.
  const Path packages = root.parent_path();
  if (!packages.filename().string().ends_with("-packages")) return;
  const Path libraries = packages.parent_path().parent_path();
  confinement.readable.push_back(libraries.filename() == "lib" ? libraries : packages);
}

void try_confinement(Confinement confinement, const std::string& backend) {
  constexpr double kSeconds = 120;
  if (is_gpu_backend(backend)) add_gpu_drivers(confinement);
  const TemporaryFolder scratch;
  const CommandResult result = run_command(
      confinement.around({{confinement.program, "sandbox", backend}}, scratch.path()), kSeconds);
  if (result.status && result.status->ok()) return;
  std::string reason = replace_all(std::string(trim(result.output)), "error: ", "");
  if (reason.empty()) reason = result.status ? result.status->describe() : "it took too long";
  throw Error("others' code cannot be confined on {}: {}", backend, reason);
}

}  // namespace tuneyard
