// No emulator runs Triton's machine code, so our launches are held to those of its own launcher.
#include <gmock/gmock.h>

#include "kernels/binary_cache.h"
#include "kernels/gpu/module.h"
#include "kernels/triton/compiler.h"
#include "support/text.h"
#include "tests/helpers/project.h"
#include "tests/kernels/triton/modules.h"
#include "tests/kernels/triton/releases.h"

namespace tuneyard::test {
namespace {

/// A further launch, with descriptors of the lowest and the highest rank, of each type that Triton
/// and the driver number differently, and of a tensor that is too large for the old drivers' fault.
constexpr const char* kMoreDescriptors = R"(
@triton.jit
def tuneyard_kernel1(fault, a, b, p, c, d):
    a.store([16], a.load([0]) + 1)
    b.store([0, 1, 2, 0, 0], b.load([1, 0, 0, 0, 0]))
    c.store([0, 0, 0], c.load([1, 0, 0]) * tl.load(p))
    d.store([0, 0], d.load([512, 0]))

LAUNCHES.append({"kernel": tuneyard_kernel1, "blocks": 7, "num_warps": 8, "num_stages": 2, "arguments": [
    {"type": "fp64", "place": -257, "shape": [999], "strides": [1], "block": [16]},
    {"type": "u8", "place": 1, "shape": [2, 3, 4, 5, 60], "strides": [3840, 1280, 320, 64, 1],
     "block": [1, 1, 2, 4, 32]},
    {"type": "fp16", "place": 2},
    {"type": "fp16", "place": 0, "shape": [3, 4096, 72], "strides": [327680, 80, 1], "block": [1, 16, 16]},
    {"type": "i64", "place": 2, "shape": [1024, 4], "strides": [4, 1], "block": [512, 4]},
]})
)";

// NOLINTNEXTLINE(performance-no-int-to-ptr): the driver only records it.
void* fake_address(uintptr_t number) { return reinterpret_cast<void*>(number << 32); }

class TritonsLauncher : public OnEachTriton {
 protected:
  /// A line for each launch, with its geometry and the bytes of each parameter that its image has.
  std::vector<std::string> recorded(const std::function<void()>& launch) const {
    control("parameters");
    launch();
    return split(read_value(control_file("parameters")), '\n');
  }

  void expect_same_launches(const std::string& model, const std::string& source, size_t count) {
    const LocalDevice gpu = device(model);
    const TemporaryFolder folder;
    const Path binary =
        BinaryCache(folder.path()).get(*find_toolchain(gpu.hardware, program()), source).path();
    const auto ours = recorded([&] {
      const auto context = gpu.gpu->open();
      gpu::Module module(*context, binary);
      const gpu::Handle stream = context->make_stream();
      const gpu::ContextScope scope(*context, stream.get());
      // Nothing runs in a capture, and the second call has to encode its own tensor maps.
      context->capture([&] {
        module.enqueue({fake_address(6), fake_address(7), fake_address(8)}, fake_address(9));
        control("parameters");
        module.enqueue({fake_address(3), fake_address(4), fake_address(5)}, fake_address(2),
                       fake_address(1));
      });
    });

    const gpu::Target& target = gpu.gpu->target;
    replace_file(folder.path() / "kernel.py", {source});
    Command command{
        {environment("TUNEYARD_PYTHON").value_or("python3"),
         project_folder() / "tests/kernels/triton/launch_with_triton.py", target.architecture,
         Path(emulators()) / target.backend(), folder.path() / "kernel.py"},
        {"TUNEYARD_EMULATED_CUDA=h100", "TUNEYARD_EMULATED_HIP=mi300x"}};
    for (int64_t i = 1; i <= 5; ++i) command.arguments.push_back(std::to_string(i << 32));
    const auto theirs = recorded([&] {
      EXPECT_THAT(run_command(command, 300).output, testing::StartsWith(triton::find_version()));
    });
    EXPECT_EQ(ours.size(), count);
    EXPECT_THAT(ours, testing::ElementsAreArray(theirs));
  }
};

TEST_P(TritonsLauncher, PassesWhatWeDoOnCuda) {
  // Later releases mend the tensor maps of old drivers, and we do so for all.
  control("driver_version", triton::find_version().starts_with("3.6.") ? "13020" : "13010");
  expect_same_launches("h100", kProductModule + kMoreDescriptors, 2);
}

TEST_P(TritonsLauncher, PassesWhatWeDoOnHip) { expect_same_launches("mi300x", kRowPeakModule, 2); }

INSTANTIATE_TEST_SUITE_P(Releases, TritonsLauncher, kTritonReleases, name_of_release);

}  // namespace
}  // namespace tuneyard::test
