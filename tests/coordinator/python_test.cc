// Python workloads: workers that compile for others, and those whose packages do not fit.
#include <gmock/gmock.h>

#include "tests/helpers/gpus.h"
#include "tests/helpers/launches.h"
#include "tests/helpers/world.h"

namespace tuneyard::test {
namespace {

using testing::HasSubstr;

class Launches : public testing::Test {
 protected:
  static constexpr int kBlocks = 40;

  FakeWorker& add_gpu() { return world.add_worker({{gpu_class("sm_90"), "nvrtc 13"}}); }

  /// Its binary for a configuration is that configuration's text.
  FakeWorker& add_helper() {
    FakeWorker& helper = world.add_worker();
    helper.measure = [](const Trial& /*trial*/, const Options& options) {
      return Measurement{.binary = to_string(options)};
    };
    return helper;
  }

  static void make_unfit(FakeWorker& worker, const std::string& lack) {
    worker.measure = [lack](const Trial& /*trial*/, const Options& /*options*/) {
      return Measurement{Failure::Unfit, lack};
    };
  }

  static int64_t count_compiled_elsewhere(const FakeWorker& gpu) {
    return std::ranges::count_if(gpu.trials, [](const Trial& trial) {
      return trial.confirm_seconds == 0 && !trial.binaries.at(0).empty();
    });
  }

  const FakeClient::Job& submit() {
    return world.add_client().submit({.workload = launch_of(launch_description(kBlocks)),
                                      .budget = {kBlocks, Budget::kAnyTime},
                                      .strategy = "random"});
  }

  void expect_all_measured(const FakeClient::Job& job) {
    const std::vector<Answer>& answers = world.await(job).answers;
    ASSERT_EQ(answers.size(), 1U);
    EXPECT_EQ(answers[0].hardware, gpu_class("sm_90"));
    EXPECT_EQ(answers[0].trials, kBlocks);
    EXPECT_THAT(answers[0].failures, testing::IsEmpty());
    EXPECT_TRUE(answers[0].winner.confirmed);
  }

  World world;
};

TEST_F(Launches, EveryCpuCompilesAndTheGpuGetsEachCandidatesOwnBinary) {
  const FakeWorker& gpu = add_gpu();
  const std::array helpers{&add_helper(), &add_helper(), &add_helper()};
  expect_all_measured(submit());
  std::set<Options> compiled;
  for (const FakeWorker* helper : helpers) {
    EXPECT_FALSE(helper->trials.empty());
    for (const Trial& trial : helper->trials) {
      EXPECT_EQ(trial.target, gpu_class("sm_90"));
      EXPECT_TRUE(compiled.insert(trial.candidates.at(0).options).second);
    }
  }
  for (const Trial& trial : gpu.trials) {
    EXPECT_EQ(trial.target, std::nullopt);
    for (size_t i = 0; i < trial.candidates.size(); ++i)
      EXPECT_THAT(trial.binaries.at(i), testing::AnyOf("", to_string(trial.candidates[i].options)));
  }
  EXPECT_EQ(count_compiled_elsewhere(gpu), std::ssize(compiled));
  EXPECT_GT(std::ssize(compiled), kBlocks / 2);
}

TEST_F(Launches, AHelpersFailureIsNeverHeldAgainstACandidate) {
  const FakeWorker& gpu = add_gpu();
  FakeWorker& helper = add_helper();
  helper.measure = [](const Trial& /*trial*/, const Options& /*options*/) {
    return Measurement{.failure = Failure::CompileError, .binary = "half of one"};
  };
  expect_all_measured(submit());
  EXPECT_FALSE(helper.trials.empty());
  EXPECT_EQ(count_compiled_elsewhere(gpu), 0);
}

TEST_F(Launches, WhatLostHelpersHeldIsStillMeasured) {
  add_gpu();
  FakeWorker& killed = add_helper();
  FakeWorker& silent = add_helper();
  const FakeClient::Job& job = submit();
  ASSERT_TRUE(world.run_until([&] { return killed.trials.size() >= 2; }));
  killed.kill();
  silent.kill(true);
  expect_all_measured(job);
}

TEST_F(Launches, AHelperThatDoesNotFitIsNotAskedAgain) {
  add_gpu();
  FakeWorker& helper = add_helper();
  make_unfit(helper, "lacks triton");
  expect_all_measured(submit());
  EXPECT_THAT(helper.trials.size(), testing::AllOf(testing::Gt(0U), testing::Le(3U)));
}

TEST_F(Launches, AWorkerThatDoesNotFitLeavesItsTrialsToOneThatDoes) {
  make_unfit(add_gpu(), "lacks triton");
  add_gpu();
  expect_all_measured(submit());
  EXPECT_EQ(world.coordinator()->devices().at(0).state, DeviceStatus::State::Idle);
}

TEST_F(Launches, IfNoneFitsEachSaysWhatItLacksAndNothingIsHeldAgainstALaterOne) {
  make_unfit(add_gpu(), "lacks triton 3.9.0");
  make_unfit(add_gpu(), "has triton 3.6.0 instead of 3.9.0");
  const Answer answer = world.await(submit()).answers.at(0);
  EXPECT_THAT(answer.error, HasSubstr("box 0 lacks triton 3.9.0; box 1 has triton 3.6.0 instead"));
  EXPECT_EQ(answer.trials, 0);
  add_gpu();
  expect_all_measured(submit());
}

TEST_F(Launches, AnotherVersionsWinnerIsTriedAmongTheFirst) {
  const FakeWorker& gpu = add_gpu();
  const Options winner = world.await(submit()).answers.at(0).winner.options;
  const size_t before = gpu.trials.size();
  Workload later = launch_of(launch_description(kBlocks));
  later.scalars["triton"] = "4.0.0";
  const Answer answer = world.answer_to({.workload = later, .budget = {3, Budget::kAnyTime}});
  EXPECT_GT(gpu.trials.size(), before);
  EXPECT_EQ(answer.winner.options, winner);
}

}  // namespace
}  // namespace tuneyard::test
