// Finding LibTorch, and getting its own libraries into this process.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "executor/aten/libtorch.h"
#include "support/dynamic_library.h"
#include "support/error.h"
#include "support/log.h"
#include "support/process.h"
#include "support/text.h"
#include "tunable/hardware.h"

namespace tuneyard::aten {
namespace {

/// The first quoted text after `marker` in a file, or "".
std::string quoted_after(const Path& file, std::string_view marker) {
  const std::string text = try_read_file(file).value_or("");
  const size_t start = text.find_first_of("'\"", text.find(marker));
  if (start == std::string::npos) return "";
  return text.substr(start + 1, text.find(text[start], start + 1) - start - 1);
}

std::optional<Installation> installation_at(const Path& root) {
  std::error_code ignored;
  if (!std::filesystem::exists(root / "lib/libtorch_cpu.so", ignored)) return std::nullopt;
  // A wheel, an archive of LibTorch, or a prefix such as conda's.
  std::string build = quoted_after(root / "version.py", "\n__version__ =");
  if (build.empty()) build = read_value(root / "build-version");
  if (build.empty())
    build = quoted_after(root / "include/torch/headeronly/version.h", "#define TORCH_VERSION ");
  if (build.empty()) return std::nullopt;
  return Installation{std::filesystem::weakly_canonical(root, ignored), build};
}

std::optional<Installation> installation_of_python() {
  // Importing torch would take seconds. The working folder is no place to import from.
  constexpr const char* kScript =
      "import sys; sys.path[:] = filter(None, sys.path); import importlib.util; "
      "print('\\nroot', importlib.util.find_spec('torch').submodule_search_locations[0])";
  constexpr std::string_view kMarker = "root ";
  constexpr double kSeconds = 30;
  CommandResult result;
  try {
    result = run_command(
        {.arguments = {environment("TUNEYARD_PYTHON").value_or("python3"), "-c", kScript}},
        kSeconds);
  } catch (const Error&) {
    return std::nullopt;
  }
  for (const std::string& line : split(result.output, '\n')) {
    if (line.starts_with(kMarker)) return installation_at(line.substr(kMarker.size()));
  }
  return std::nullopt;
}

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

std::optional<Installation> find_installation() {
  if (const auto loaded = loaded_library("libtorch_cpu.so")) {
    std::error_code ignored;
    const Path folder = std::filesystem::weakly_canonical(loaded->parent_path(), ignored);
    if (auto found = installation_at(folder.parent_path())) return found;
  }
  if (const auto root = environment("TUNEYARD_TORCH_ROOT")) {
    if (auto found = installation_at(*root)) return found;
    throw InputError(
        "TUNEYARD_TORCH_ROOT is '{}', which has no LibTorch; name the folder that has "
        "lib/libtorch_cpu.so and include/",
        *root);
  }
  return installation_of_python();
}

Installation usable_installation() {
  constexpr std::pair<int64_t, int64_t> kOldest{2, 11};
  const std::optional<Installation> found = find_installation();
  if (!found) {
    throw Error(
        "a model needs LibTorch, and there is none; install PyTorch for python3, or name a Python "
        "in TUNEYARD_PYTHON or a LibTorch in TUNEYARD_TORCH_ROOT");
  }
  const std::vector<std::string> parts = split(found->build + ".", '.');
  if (std::pair(parse_integer(parts[0]).value_or(0), parse_integer(parts[1]).value_or(0)) <
      kOldest) {
    throw Error("the LibTorch in {} is {}; install {}.{} or later", found->root.string(),
                found->build, kOldest.first, kOldest.second);
  }
  return *found;
}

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
