// The emulators build source with the host's compiler, which may accept what the vendors' do not.
// tests/cli/test_gpu_compilers.py does the same for the suite.
#include "harness/gpu_instruments.h"
#include "kernels/toolchain.h"
#include "tests/helpers/gpus.h"
#include "tests/helpers/project.h"
#include "tools/conformance/kernel_checker.h"
#include "tools/conformance/workloads.h"

namespace tuneyard::test {
namespace {

class RealCompilers : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      toolchain = find_toolchain(hardware, program());
    } catch (const Error& error) {
      skip_for_lack_of_toolkit(error.what());
    }
  }

  HardwareClass hardware = gpu_class(GetParam());
  std::unique_ptr<Toolchain> toolchain;
};

TEST_P(RealCompilers, TakeTheKernelsThatTimingNeeds) {
  const Compiled compiled = toolchain->compile(gpu_instruments_source(), Toolchain::Output::Binary);
  EXPECT_EQ(compiled.outcome, Compiled::Outcome::Done) << compiled.bytes;
}

TEST_P(RealCompilers, TakeRandomProgramsUnderRandomOptions) {
  const int64_t first = setting("TUNEYARD_TEST_SEED", 0);
  for (int64_t seed = first; seed < first + setting("TUNEYARD_TEST_PROGRAMS", 20); ++seed) {
    const Workload workload = seed % 4 == 0   ? conformance::random_contraction(seed)
                              : seed % 4 == 1 ? conformance::random_sweep(seed)
                                              : conformance::random_program(seed);
    const auto mapper = make_mapper(analyse(workload).kernel, hardware);
    Random random(seed);
    const Point point = conformance::pick_point(mapper->space(), 1, random);
    const Compiled compiled =
        toolchain->compile(mapper->generate(point), Toolchain::Output::Binary);
    EXPECT_EQ(compiled.outcome, Compiled::Outcome::Done)
        << "seed " << seed << ": " << compiled.bytes;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, RealCompilers, testing::Values("sm_90", "gfx90a"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace tuneyard::test
