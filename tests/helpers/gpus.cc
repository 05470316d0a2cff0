#include "tests/helpers/gpus.h"

#include <cstdlib>

#include "support/dynamic_library.h"
#include "support/text.h"
#include "tests/helpers/project.h"
#include "worker/discovery.h"

namespace tuneyard::test {

void OnEmulators::SetUp() {
  const Path folder = emulators();
  try {
    for (const char* backend : {"cuda", "hip"}) gpu::vendor_of(backend);
  } catch (const Error& error) {
    if (environment("TUNEYARD_TEST_NO_SKIPS")) FAIL() << error.what();
    GTEST_SKIP() << error.what();
  }
  // The loader read LD_LIBRARY_PATH when this process started, but it knows a loaded library by
  // name.
  for (const char* name : {"libcuda.so.1", "libnvidia-ml.so.1"})
    const DynamicLibrary loaded(folder / "cuda" / name);
  const std::string folders = (folder / "cuda").string() + ":" + (folder / "hip").string();
  setenv("LD_LIBRARY_PATH", folders.c_str(), 1);
  setenv("TUNEYARD_SYSTEM_ROOT", (folder / "hip/root").c_str(), 1);
  setenv("TUNEYARD_EMULATED_CUDA", "a100,t4", 1);
  setenv("TUNEYARD_EMULATED_HIP", "mi250x,rx6800", 1);
  setenv("TUNEYARD_EMULATOR_CONTROLS", controls_.path().c_str(), 1);
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "TUNEYARD_NVRTC",
                           "TUNEYARD_HIPRTC", "TUNEYARD_HIP_RUNTIME"})
    unsetenv(name);
}

void OnEmulators::TearDown() { unsetenv("TUNEYARD_EMULATOR_CONTROLS"); }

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
