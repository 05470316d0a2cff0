// Checking and timing on a GPU, with the emulated devices' clocks set by hand.
#include <gmock/gmock.h>

#include "support/text.h"
#include "tests/helpers/gpus.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"
#include "tools/conformance/proctor.h"
#include "worker/examiner.h"

namespace tuneyard::test {
namespace {

using testing::HasSubstr;

class GpuExaminer : public OnEmulators, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    OnEmulators::SetUp();
    if (!IsSkipped()) examiner.emplace(device(GetParam()), binaries, program(), WorkerLimits{});
  }

  std::vector<Measurement> measure(const std::vector<Options>& candidates) {
    trial.candidates = candidates;
    std::vector<CachedBinary> compiled;
    for (Examiner::Job& job : examiner->compile_jobs(trial, {})) {
      job();
      compiled.push_back(job.get_future().get());
    }
    return examiner->measure(trial, compiled, {});
  }
  Measurement screen(const Options& options = {}) { return measure({options})[0]; }

  TemporaryFolder folder;
  BinaryCache binaries{folder.path()};
  std::optional<Examiner> examiner;
  Trial trial{workload(kMatmul, {{"M", 4}, {"K", 8}, {"N", 8}})};
};

TEST_P(GpuExaminer, KeepsTheDelayOfLaunchesOutOfItsTimes) {
  control("kernel_seconds", "20e-6");
  control("launch_delay", "300e-6");
  EXPECT_NEAR(screen().seconds().value_or(0), 20e-6, 1e-9);
  EXPECT_NEAR(
      screen({{"s0.split", 2}, {"s0.a2.threads", 1}, {"s0.a2.registers", 1}, {"s0.a2.steps", 1}})
          .seconds()
          .value_or(0),
      40e-6, 1e-9);
}

TEST_P(GpuExaminer, FlushesBeforeEachColdSampleAndOutsideItsTime) {
  control("kernel_seconds", "20e-6");
  control("launches");
  trial.timing = Timing::Cold;
  const Measurement result = screen();
  EXPECT_NEAR(result.seconds().value_or(0), 20e-6, 1e-9);
  const std::vector<std::string> launches = split(read_value(control_file("launches")), '\n');
  EXPECT_EQ(std::ranges::count(launches, "0 tuneyard_flush"), result.samples.size());
  EXPECT_EQ(launches.back(), "0 tuneyard_kernel0");
  EXPECT_EQ(launches[launches.size() - 2], "0 tuneyard_flush");
}

TEST_P(GpuExaminer, LosesOneCandidateToAStickyError) {
  control("sticky_error");
  EXPECT_EQ(screen().failure, Failure::DeviceError);
  EXPECT_TRUE(screen().seconds());
}

TEST_P(GpuExaminer, TellsAFullDeviceFromACrash) {
  control("memory_bytes", "9000");
  EXPECT_EQ(screen().failure, Failure::OutOfMemory);
}

TEST_P(GpuExaminer, PrunesWhatSpillsMoreThanTheYardstickWithoutLaunchingIt) {
  control("spills_without", "__restrict__");
  control("launches");
  trial.best_seconds = 1;
  const Options spilling{{"s0.read_only", false}};
  const Measurement result = measure({spilling, {}})[0];
  EXPECT_EQ(result.failure, Failure::Spills);
  EXPECT_THAT(result.detail, HasSubstr("24 bytes"));
  EXPECT_EQ(read_value(control_file("launches")), "");
  EXPECT_TRUE(measure({spilling, {{"s0.read_only", false}, {"s0.unroll", 32}}})[0].seconds());
}

TEST_P(GpuExaminer, PrunesABinaryThatTheSameSearchHasTimed) {
  const Options first{{"s0.a0.threads", 4}, {"s0.a0.registers", 1}};
  const Options twin{{"s0.a0.threads", 4}, {"s0.a0.registers", 2}};
  EXPECT_TRUE(screen(first).seconds());
  EXPECT_EQ(screen(twin).failure, Failure::Duplicate);
  EXPECT_TRUE(screen(first).seconds());
  ++trial.search;
  EXPECT_TRUE(screen(twin).seconds());
}

TEST_P(GpuExaminer, RejectsAKernelThatWritesNothingOrToItsInputs) {
  const LocalDevice gpu = device(GetParam());
  conformance::Proctor proctor(gpu, program());
  const auto detail_for = [&](const std::string& body) {
    return proctor
        .check_source(
            workload("def f(float(N) A) -> (O) { O(i) = A(i) }", {{"N", 8}}),
            "extern \"C\" __global__ void tuneyard_kernel0(int* fault, float* in, float* out) {"
            "const int i = threadIdx.x; " +
                body +
                "}\nextern \"C\" { long long tuneyard_launches[] = {0, 1, 1, 8, 0, 2, 0, 1}; }")
        .detail;
  };
  EXPECT_EQ(detail_for("out[i] = in[i];"), "");
  EXPECT_THAT(detail_for("if (i < 7) out[i] = in[i];"), HasSubstr("O(7) was not written"));
  EXPECT_THAT(detail_for("out[i] = in[i]; in[i] = 0;"), HasSubstr("wrote to the input 'A'"));
  // Only the inputs that are not whole numbers have margins, as a real GPU needs.
  EXPECT_THAT(detail_for("out[i] = in[i]; if (in[i] < 1) out[i + 8] = 0;"),
              HasSubstr("wrote outside 'O'"));
}

INSTANTIATE_TEST_SUITE_P(Each, GpuExaminer, testing::Values("a100", "mi250x"),
                         [](const auto& test) { return test.param; });

class NvidiaExaminer : public GpuExaminer {};

TEST_P(NvidiaExaminer, DropsThrottledSamplesButNotThoseAtThePowerLimit) {
  control("clock_reasons", "32");
  EXPECT_EQ(screen().failure, Failure::Disturbed);
  control("clock_reasons", "4");
  EXPECT_TRUE(screen().seconds());
}

TEST_P(NvidiaExaminer, ConfirmsNothingWhileAnotherProcessUsesTheDevice) {
  trial.confirm_seconds = 0.01;
  EXPECT_TRUE(screen().seconds());
  control("busy_percent", "60");
  EXPECT_EQ(screen().failure, Failure::Disturbed);
  set("TUNEYARD_GPU_IDLE_PERCENT", "60");
  examiner.emplace(device(GetParam()), binaries, program(), WorkerLimits{});
  EXPECT_TRUE(screen().seconds());
}

TEST_P(NvidiaExaminer, DiscardsWhatItMeasuredUnderOtherClocks) {
  control("graphics_clock", "900");
  EXPECT_THAT(screen().detail, HasSubstr("class changed"));
}

INSTANTIATE_TEST_SUITE_P(Each, NvidiaExaminer, testing::Values("a100"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace tuneyard::test
