#include "tests/helpers/gpus.h"

#include <cstdlib>

#include "kernels/local_device.h"
#include "kernels/triton/compiler.h"
#include "support/dynamic_library.h"
#include "support/text.h"
#include "tests/helpers/project.h"

namespace tuneyard::test {

void skip_for_lack_of_toolkit(const std::string& reason) {
  if (environment("TUNEYARD_TEST_NO_SKIPS")) FAIL() << reason;
  GTEST_SKIP() << reason;
}

void OnEmulators::set(const char* name, const char* value) {
  const char* before = std::getenv(name);
  saved_.emplace(name, before != nullptr ? std::optional<std::string>(before) : std::nullopt);
  value != nullptr ? setenv(name, value, 1) : unsetenv(name);
}

void OnEmulators::SetUp() {
  const Path folder = emulators();
  try {
    for (const char* backend : {"cuda", "hip"}) gpu::vendor_of(backend);
  } catch (const Error& error) {
    return skip_for_lack_of_toolkit(error.what());
  }
  // The loader read LD_LIBRARY_PATH when this process started, but it knows a loaded library by
  // name.
  for (const char* name : {"libcuda.so.1", "libnvidia-ml.so.1"})
    const DynamicLibrary loaded(folder / "cuda" / name);
  const std::string folders = (folder / "cuda").string() + ":" + (folder / "hip").string();
  set("LD_LIBRARY_PATH", folders.c_str());
  set("TUNEYARD_SYSTEM_ROOT", (folder / "hip/root").c_str());
  set("TUNEYARD_EMULATED_CUDA", "a100,t4");
  set("TUNEYARD_EMULATED_HIP", "mi250x,rx6800");
  set("TUNEYARD_TRITON", "off");
  set("TUNEYARD_EMULATOR_CONTROLS", controls_.path().c_str());
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "TUNEYARD_NVRTC",
                           "TUNEYARD_HIPRTC", "TUNEYARD_HIP_RUNTIME"})
    set(name, nullptr);
}

bool OnEmulators::use_triton(Triton mode) {
  if (IsSkipped() || HasFatalFailure()) return false;
  set("TUNEYARD_EMULATED_CUDA", "a100,h100");
  set("TUNEYARD_EMULATED_HIP", "mi250x,mi300x");
  set("TUNEYARD_TRITON", nullptr);
  set("TUNEYARD_PYTHON", (project_folder() / "tests/emulator/triton_tools/python.py").c_str());
  set("TUNEYARD_EMULATED_TRITON", mode == Triton::Quick ? "quick" : "compiled");
  if (const auto path = environment("TUNEYARD_TEST_TRITON_PATH")) set("PYTHONPATH", path->c_str());
  try {
    triton::find_version();
    return true;
  } catch (const Error& error) {
    skip_for_lack_of_toolkit(error.what());
    return false;
  }
}

void OnEmulators::TearDown() {
  for (const auto& [name, value] : saved_) set(name.c_str(), value ? value->c_str() : nullptr);
}

LocalDevice OnEmulators::device(const std::string& model) { return find_devices(model).front(); }

std::vector<LocalDevice> OnEmulators::devices() { return find_devices("emulated"); }

void OnEmulators::control(const std::string& name, const std::string& text) const {
  replace_file(control_file(name), {text});
}

HardwareClass gpu_class(const std::string& architecture) {
  return gpu::Target::typical(architecture)->hardware();
}

std::string generate_over_naive(const Mapper& mapper, Options options) {
  const Space& space = mapper.space();
  for (size_t i = 0; i < space.parameters.size(); ++i)
    options.emplace(space.parameters[i].name, space.parameters[i].values[space.naive[i]]);
  return mapper.generate(space.point_of(options));
}

}  // namespace tuneyard::test
