#include "executor/aten/shared_objects.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "support/dynamic_library.h"
#include "support/error.h"
#include "support/log.h"
#include "tunable/hardware.h"

namespace tuneyard::aten {
namespace {

bool has_symbol(const char* library, const char* symbol) {
  void* handle = dlopen(library, RTLD_LAZY);
  return handle != nullptr && dlsym(handle, symbol) != nullptr;
}

/// The vendors' runtimes need entry points that a stand-in, such as our emulator, does not have.
bool has_whole_driver(const std::string& backend) {
  if (backend == "cuda") return has_symbol("libcuda.so.1", "cuGetExportTable");
  const std::optional<Path> runtime = loaded_library("libamdhip64.so");
  return access("/dev/kfd", R_OK | W_OK) == 0 &&
         (!runtime || has_symbol(runtime->c_str(), "__hipRegisterFatBinary"));
}

/// Generated kernels look for OpenMP among the global symbols, to share its threads. LibTorch's own
/// stay local, where they cannot clash with another library's.
void share_open_mp(void* libtorch) {
  Dl_info place{};
  if (dladdr(dlsym(libtorch, "GOMP_parallel"), &place) != 0)
    dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}

/// `import torch` loads NVIDIA's wheels before LibTorch. Otherwise a library finds the system's
/// copy of another, of any version, or none: NVRTC opens its builtins by name alone, as cuDNN does
/// NVRTC for attention. Each comes before those that need it.
void load_nvidia_wheels(const Installation& installation) {
  constexpr std::array kStems{"cudart",   "nvJitLink", "nvrtc-builtins", "nvrtc",
                              "cublasLt", "cublas",    "cudnn",          "cupti",
                              "cufft",    "curand",    "cusparse",       "cusolver"};
  const size_t mark = installation.build.find("+cu");
  if (mark == std::string::npos) return;
  // Since CUDA 13, most share a folder that is named after it.
  const std::string shared = installation.build.substr(mark + 1, 4);
  std::vector<Path> wheels = files_matching(installation.root.parent_path() / "nvidia", "*");
  std::ranges::stable_partition(wheels,
                                [&](const Path& each) { return each.filename() == shared; });
  for (const char* stem : kStems) {
    const std::string name = fmt::format("lib{}.so", stem);
    if (loaded_library(name)) continue;
    for (const Path& wheel : wheels) {
      const std::vector<Path> files = files_matching(wheel / "lib", name + ".*[0-9]");
      if (files.empty()) continue;
      if (dlopen(files[0].c_str(), RTLD_LAZY) == nullptr) log(LogLevel::Debug, "{}", dlerror());
      break;
    }
  }
}

}  // namespace

std::string load_libraries(const Installation& installation) {
  const Path folder = installation.root / "lib";
  if (has_whole_driver("cuda")) load_nvidia_wheels(installation);
  void* libtorch = dlopen((folder / "libtorch_cpu.so").c_str(), RTLD_LAZY);
  if (libtorch == nullptr) {
    throw Error(
        "cannot load LibTorch ({}); install it again, or name another in TUNEYARD_TORCH_ROOT",
        dlerror());
  }
  share_open_mp(libtorch);
  // This cannot wait until a GPU is asked for: operators on the CPU ask LibTorch whether it has
  // CUDA, and it keeps its first answer.
  for (const char* backend : kGpuBackends) {
    const Path library = folder / fmt::format("libtorch_{}.so", backend);
    if (access(library.c_str(), R_OK) != 0 || !has_whole_driver(backend)) continue;
    if (dlopen(library.c_str(), RTLD_LAZY) != nullptr) return backend;
    log(LogLevel::Warning, "LibTorch's operators will run only on the CPU: {}", dlerror());
  }
  return "";
}

}  // namespace tuneyard::aten
