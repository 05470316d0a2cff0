// The emulators refuse what a GPU would get wrong.
#include <gmock/gmock.h>

#include <set>

#include "kernels/binary_cache.h"
#include "kernels/gpu/module.h"
#include "tests/helpers/gpus.h"
#include "tests/helpers/project.h"
#include "tools/conformance/record.h"

namespace tuneyard::test {
namespace {

using testing::HasSubstr;

constexpr int kCount = 128;

class Emulator : public OnEmulators {
 protected:
  struct Shape {
    int64_t threads = kCount;
    int64_t shared_bytes = 4 * kCount;
    int launches = 1;
  };

  /// `body` sees `int* out` and `int* cell` of 128 elements, the latter in shared memory, and `t`.
  /// Returns `out` after each launch.
  static std::vector<std::vector<int>> run(const std::string& body, Shape shape) {
    const LocalDevice gpu = device("a100");
    const TemporaryFolder folder;
    const std::string source = fmt::format(
        "extern \"C\" __global__ void __launch_bounds__(256) k(int* out) {{\n"
        "extern __shared__ int cell[];\nconst int t = threadIdx.x;\n{} }}",
        body);
    const std::string image = read_file(
        BinaryCache(folder.path()).get(*find_toolchain(gpu.hardware, program()), source).path(),
        gpu::kMaxBinaryBytes);
    const auto context = gpu.gpu->open();
    const gpu::Handle module = context->load(image);
    const gpu::Handle out = context->allocate(4 * kCount);
    std::vector<std::vector<int>> results(shape.launches, std::vector<int>(kCount));
    for (std::vector<int>& result : results) {
      context->fill(out.get(), 0, 4 * kCount);
      std::array arguments{out.get()};
      context->launch(context->kernel(module, "k", 0), 1, shape.threads, shape.shared_bytes,
                      arguments);
      context->download(result.data(), out.get(), 4 * kCount);
    }
    return results;
  }

  /// In a child process, since a fault lasts as long as its process.
  static void expect_refusal(const std::string& body, const std::string& words, Shape shape) {
    const auto attempt = [&] {
      try {
        run(body, shape);
      } catch (const Error& error) {
        fmt::print(stderr, "{}", error.what());
      }
      std::_Exit(0);
    };
    EXPECT_EXIT(attempt(), testing::ExitedWithCode(0), HasSubstr(words)) << body;
  }
};

TEST_F(Emulator, RunsBarriersShufflesAndAtomics) {
  const std::vector<int> out =
      run("cell[t] = t; __syncthreads(); const int v = __shfl_xor_sync(~0u, cell[127 - t], 1); "
          "atomicAdd(out + t % 2, v);",
          {})[0];
  EXPECT_EQ(out[0], 63 * 64);
  EXPECT_EQ(out[1], 64 * 64);
}

TEST_F(Emulator, VariesTheOrderOfThreads) {
  const auto orders = run("out[1 + atomicAdd(out, 1) % 127] = t;", {.launches = 12});
  EXPECT_GE(std::set(orders.begin(), orders.end()).size(), 6);
}

TEST_F(Emulator, FaultsOnWhatIsUndefined) {
  expect_refusal("out[t + 1] = 1;", "write of 4 bytes outside", {});
  expect_refusal("out[t] = out[t - 1];", "read of 4 bytes outside", {});
  expect_refusal("cell[t + 1] = 1;", "outside the memory", {});
  expect_refusal("const uint4 v = *(uint4*)(out + 1); out[t] = v.x;", "not aligned", {});
  expect_refusal("cell[t] = t; out[t] = cell[t ^ 1];", "a race", {});
  expect_refusal("if (t < 64) __syncthreads();", "same barrier", {});
  expect_refusal("if (t % 2) out[t] = __shfl_xor_sync(~0u, t, 2);", "only some threads", {});
}

TEST_F(Emulator, EnforcesTheLimitsOfALaunch) {
  expect_refusal("", "CUDA_ERROR_INVALID_VALUE", {.threads = 257});
  expect_refusal("", "CUDA_ERROR_INVALID_VALUE", {.shared_bytes = 49 << 10});
}

TEST_F(Emulator, KeepsTheHostOutOfDeviceMemory) {
  const auto context = device("mi250x").gpu->open();
  const gpu::Handle memory = context->allocate(4);
  EXPECT_EXIT(*static_cast<volatile int*>(memory.get()) = 1, testing::KilledBySignal(SIGSEGV), "");
}

TEST_F(Emulator, GivesWhatAnH100DidApartFromItsLooseBesselFunctions) {
  set("TUNEYARD_EMULATED_CUDA", "h100");
  const auto [values, differences] = conformance::compare_outputs(
      project_folder() / "tests/records/h100", device("h100"), program());
  EXPECT_EQ(values, 40'960);
  EXPECT_THAT(differences, testing::Each(testing::ContainsRegex("^functions, float64: [jy][01]")));
}

}  // namespace
}  // namespace tuneyard::test
