// Hostile candidates, written in C, in the real sandbox.
#include "worker/measurer.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include "harness/compiled.h"
#include "kernels/cpu/host.h"
#include "support/text.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"

namespace tuneyard::test {
namespace {

using testing::HasSubstr;

constexpr const char* kDoubling = "for (int i = 0; i < n; ++i) out[i] = 2 * in[i];";

class Measuring : public testing::Test {
 protected:
  Measuring() { use("def f(float(N) A) -> (O) { O(i) = 2 * A(i) }", 1000); }

  void use(const std::string& source, int64_t size) {
    trial.workload = workload(source, {{"N", size}});
    builder =
        make_tunable(trial.workload)->builder({{{cpu::host_hardware()}}, program(), folder.path()});
  }

  /// `body` sees `in`, `out` and their length `n`.
  Executable library(const std::string& body, const std::string& type = "float") {
    const std::string source = fmt::format(
        "#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n"
        "const long tuneyard_scratch_bytes = 0;\nconst int tuneyard_threads = 1;\n"
        "int tuneyard_kernel(void** tensors) {{ {} *in = tensors[0], *out = tensors[1]; const int "
        "n = {}; {} return 0; }}",
        type, trial.workload.sizes.at("N"), body);
    return {.files = result_of(binaries.get(*compiler, source)).files};
  }

  Measurer measurer() { return {sandbox, trial, *builder, 1.5, {}}; }
  Measurement screen(const std::string& body, const std::string& type = "float") {
    return measurer().screen({library(body, type)})[0];
  }

  void expect_failure(const std::string& body, Failure failure, const std::string& detail,
                      const std::string& type = "float") {
    const Measurement result = screen(body, type);
    EXPECT_EQ(name_of(result.failure), name_of(failure)) << body;
    EXPECT_THAT(result.detail, HasSubstr(detail)) << body;
  }

  void expect_accepted(const std::string& body) {
    const Measurement result = screen(body);
    EXPECT_TRUE(result.seconds()) << body << ": " << result.detail;
  }

  TemporaryFolder folder;
  BinaryCache binaries{folder.path()};
  std::unique_ptr<Toolchain> compiler = find_toolchain(cpu::host_hardware(), "");
  std::unique_ptr<Builder> builder;
  Sandbox sandbox;
  Trial trial;
};

TEST_F(Measuring, OneProcessServesCandidatesUntilOneFails) {
  expect_accepted(kDoubling);
  const pid_t first = sandbox.process_id();
  expect_accepted("for (int i = 0; i < n; ++i) out[i] = in[i] + in[i];");
  EXPECT_EQ(sandbox.process_id(), first);
  expect_failure("abort();", Failure::Crash, "signal 6");
  expect_accepted(kDoubling);
  EXPECT_NE(sandbox.process_id(), first);
}

TEST_F(Measuring, TheRooflineIsProbedBesideTheYardstickWhenAskedFor) {
  use("def f(float(N) A) -> (O) { O(i) = 2 * A(i) }", 500'000);
  const std::vector<Executable> pair(2, library(kDoubling));
  EXPECT_EQ(measurer().screen(pair)[1].roofline_share, 0);
  trial.probes_roofline = true;
  // A probe gives no answer if any of its threads was disturbed, so the next sandbox gets only one.
  sandbox.close();
  setenv("TUNEYARD_THREADS", "1", 1);
  double share = 0;
  for (int attempt = 0; attempt < 1000 && share == 0; ++attempt)
    share = measurer().screen(pair)[1].roofline_share;
  unsetenv("TUNEYARD_THREADS");
  EXPECT_GT(share, 0);
}

/// Right, unless it finds that its output has moved.
const std::string kNeedsOneOutput = fmt::format(
    "static float* last; if (in[0] != (int)in[0]) {{ if (last && last != out) abort(); last = out; "
    "}} {}",
    kDoubling);

TEST_F(Measuring, OutputsRotateInScreeningWhereThatChangesWhichCacheHoldsThem) {
  trial.rotates_outputs = true;
  expect_accepted(kNeedsOneOutput);
  use("def f(float(N) A) -> (O) { O(i) = 2 * A(i) }", 20'000);
  expect_failure(kNeedsOneOutput, Failure::Crash, "signal 6");
  expect_accepted(kDoubling);
  trial.timing = Timing::Cold;
  expect_accepted(kNeedsOneOutput);
  trial.timing = Timing::Warm;
  trial.rotates_outputs = false;
  expect_accepted(kNeedsOneOutput);
}

TEST_F(Measuring, AConfirmationKeepsOneSetOfOutputsAsBaselinesDoAndAddsRotationIfAsked) {
  use("def f(float(N) A) -> (O) { O(i) = 2 * A(i) }", 20'000);
  trial.confirm_seconds = 0.01;
  const Measurement lone = measurer().confirm({library(kNeedsOneOutput)})[0];
  EXPECT_TRUE(lone.seconds()) << lone.detail;
  EXPECT_EQ(lone.rotating_seconds, 0);
  trial.rotates_outputs = true;
  const auto rivals = measurer().confirm({library(kNeedsOneOutput), library(kDoubling)});
  EXPECT_EQ(rivals[0].failure, Failure::Crash);
  EXPECT_TRUE(rivals[1].seconds()) << rivals[1].detail;
  EXPECT_GT(rivals[1].rotating_seconds, 0);
}

TEST_F(Measuring, EachKindOfFaultIsATypedFailureAndTheNextCandidateIsUnharmed) {
  const std::vector<std::tuple<std::string, Failure, std::string>> faults{
      {"*(volatile int*)0 = 1;", Failure::Crash, "signal 11"},
      {"__builtin_trap();", Failure::Crash, "signal"},
      {"exit(0);", Failure::Crash, "exit status 0"},
      {"write(3, \"\\xff\\xff\\xff\\xffnonsense\", 12);", Failure::Crash, "broke the link"},
      {"for (;;) __asm__ volatile(\"\");", Failure::Timeout, "did not finish within 1.50 s"},
      {"pause();", Failure::Timeout, "did not finish"},
      {"for (;;) *(volatile char*)malloc(1 << 28) = 1;", Failure::OutOfMemory, "out of memory"},
      {"extern void missing(void); missing();", Failure::CompileError, "missing"}};
  for (const auto& [body, failure, detail] : faults) {
    expect_failure(body, failure, detail);
    expect_accepted(kDoubling);
  }
}

TEST_F(Measuring, NoStaleBufferMakesALazyCandidateLookRight) {
  for (const char* lazy : {"", "for (int i = 0; i < n / 2; ++i) out[i] = 2 * in[i];",
                           "for (int i = 0; i < n; ++i) out[i] += 2 * in[i];"}) {
    expect_accepted(kDoubling);
    expect_failure(lazy, Failure::WrongResult, "O(");
  }
}

TEST_F(Measuring, OneUnwrittenElementOfAHugeOutputIsFound) {
  use("def f(float(N) A) -> (O) { O(i) = 2 * A(i) }", 3'000'000);
  expect_failure("for (int i = 0; i < n; ++i) if (i != 1234567) out[i] = 2 * in[i];",
                 Failure::WrongResult, "O(1234567) was not written");
  use("def f(int8(N) A) -> (O) { O(i) = A(i) }", 3'000'000);
  expect_failure("for (int i = 0; i < n; ++i) if (i != 1234567) out[i] = in[i];",
                 Failure::WrongResult, "was not written", "char");
}

TEST_F(Measuring, StrayReadsAndWritesAreCaught) {
  expect_failure(std::string(kDoubling) + "out[n] = 1;", Failure::Crash, "signal 11");
  expect_failure(std::string(kDoubling) + "out[-1] = 1;", Failure::WrongResult,
                 "wrote outside 'O'");
  expect_failure(std::string(kDoubling) + "((volatile float*)in)[n];", Failure::Crash, "signal 11");
}

TEST_F(Measuring, ACandidateThatWorksInPlaceCannotChangeTheInputsOfTheNext) {
  expect_failure("for (int i = 0; i < n; ++i) out[i] = in[i] *= 2;", Failure::Crash, "signal 11");
  expect_accepted(kDoubling);
}

TEST_F(Measuring, ACandidateThatGoesWrongOnlyWhenRepeatedIsCaught) {
  expect_failure(
      "static int calls; ++calls; for (int i = 0; i < n; ++i) out[i] = (calls > 2 ? 3 : 2) * "
      "in[i];",
      Failure::WrongResult, "should be");
}

TEST_F(Measuring, AWrongScaleOrAnErrorOfOneBitInAnExactResultIsCaught) {
  expect_failure("for (int i = 0; i < n; ++i) out[i] = 2.0000003f * in[i];", Failure::WrongResult,
                 "should be");
}

TEST_F(Measuring, ALongSumMayTakeAnyOrderButMayNotDropATerm) {
  use("def f(float(N) A) -> (O) { O +=! A(i) * A(i) }", 1'000'000);
  expect_accepted("float s = 0; for (int i = n - 1; i >= 0; --i) s += in[i] * in[i]; *out = s;");
  expect_accepted(
      "float s[8] = {0}; for (int i = 0; i < n; ++i) s[i % 8] += in[i] * in[i]; *out = 0; for (int "
      "l = 0; l < 8; ++l) *out += s[l];");
  expect_failure(
      "double s = 0; for (int i = 0; i < n; ++i) if (i != 777777) s += in[i] * in[i]; *out = s;",
      Failure::WrongResult, "should be");
}

TEST_F(Measuring, ASumWhoseRoundingsAddUpIsStillAccepted) {
  for (const std::string term : {"0.1f", "0.1f * (i % 7) + 0.3f", "1.1f + 1e-5f * in[i]"}) {
    use("def f(float(N) in) -> (O) { O +=! " + replace_all(term, "[i]", "(i)") +
            " where exists in(i) }",
        300'000);
    expect_accepted("float s = 0; for (int i = 0; i < n; ++i) s += " + term + "; *out = s;");
  }
}

TEST_F(Measuring, AResultThatDependsOnTooMuchToInterpretIsStillChecked) {
  // Interpreting the 10^9 terms behind the one output would take minutes.
  use("def f(float(N) A) -> (O) { T(i) max=! A(i) * A(j)  O +=! T(i) }", 32'000);
  const std::string sum =
      "float low = 9, high = -9; *out = 0;"
      "for (int i = 0; i < n; ++i) low = in[i] < low ? in[i] : low, high = in[i] > high ? in[i] : "
      "high;"
      "for (int i = first; i < n; ++i) *out += in[i] * (in[i] < 0 ? low : high);";
  expect_accepted("int first = 0;" + sum);
  expect_failure("int first = 1;" + sum, Failure::WrongResult, "should be");
}

TEST_F(Measuring, ACandidateFarBehindTheBestIsCutOffEarly) {
  trial.best_seconds = 0.002;
  trial.cutoff_seconds = 0.3;
  expect_failure(std::string("sleep(2);") + kDoubling, Failure::TooSlow, "cut off after 300 ms");
  // One that is slow but within the cutoff is called once, and not timed further.
  const Measurement slow =
      screen(std::string("static int calls; if (calls++) abort(); usleep(50000);") + kDoubling);
  EXPECT_THAT(slow.samples, testing::ElementsAre(testing::Ge(0.05)));
}

TEST_F(Measuring, SamplesInWhichTheProcessorWasLostAreRough) {
  const std::string sleepy = std::string("usleep(2000);") + kDoubling;
  EXPECT_TRUE(screen(sleepy).is_rough);
  trial.confirm_seconds = 0.01;
  const Measurement confirmed = measurer().confirm({library(sleepy, "float")})[0];
  EXPECT_TRUE(confirmed.is_rough && confirmed.seconds());
}

TEST_F(Measuring, ColdTimingFlushesTheCachesOutsideTheTimedSpan) {
  // It counts its calls into a file: a warm sample repeats a short call, and a cold one may not.
  const Path calls = folder.path() / "calls";
  const std::string counting = fmt::format(
      "static int fd; if (!fd) fd = creat(\"{}\", 0600); write(fd, \"x\", 1);", calls.string());
  trial.timing = Timing::Cold;
  const Measurement cold = screen("extern int creat();" + counting + kDoubling);
  ASSERT_TRUE(cold.seconds()) << cold.detail;
  EXPECT_LT(std::filesystem::file_size(calls), 10 * cold.samples.size());
  const std::string status =
      try_read_file(fmt::format("/proc/{}/statm", sandbox.process_id())).value_or("");
  const int64_t resident = std::stoll(status.substr(status.find(' '))) * sysconf(_SC_PAGESIZE);
  EXPECT_GT(resident, std::max(2 * cpu::last_level_cache_bytes(), int64_t{64} << 20));
}

TEST_F(Measuring, AConfirmationChecksAgainAndGoesOnWithoutAFinalistThatFails) {
  trial.confirm_seconds = 0.1;
  const std::vector<Measurement> results = measurer().confirm(
      {library(kDoubling), library(""),
       library(std::string("static int calls; if (++calls > 2) abort();") + kDoubling),
       library("for (int i = 0; i < n; ++i) out[i] = in[i] + in[i];")});
  EXPECT_GE(results[0].samples.size(), 7);
  EXPECT_EQ(results[1].failure, Failure::WrongResult);
  EXPECT_EQ(results[2].failure, Failure::Crash);
  EXPECT_GE(results[3].samples.size(), 7);
}

TEST_F(Measuring, AWorkloadThatCannotBeRunSaysWhy) {
  use("def f(float(N) A) -> (O) { O(i) = A(int(A(i) * 1e6)) }", 10);
  expect_failure(kDoubling, Failure::BadWorkload, "--values");
  use("def f(float(N,N) A) -> (O) { O(i,j) = A(i,j) }", 180'000);
  if (cpu::usable_memory_bytes() < int64_t{400} << 30)
    expect_failure(kDoubling, Failure::BadWorkload, "of memory");
}

}  // namespace
}  // namespace tuneyard::test
