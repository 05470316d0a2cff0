// Workers whose times or checks are false.
#include "coordinator/cross_check.h"

#include <gmock/gmock.h>

#include "tests/helpers/world.h"
#include "tools/bench/support/fake_worker.h"

namespace tuneyard::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// The slowest seem the fastest.
Measure backwards_with(double factor) {
  return [factor](const Trial& /*trial*/, const Options& options) {
    return Measurement{.samples = {factor * (3e-3 - bench::made_up_seconds(options))}};
  };
}

class FalseReports : public testing::Test {
 protected:
  std::vector<std::string> quarantined() {
    std::vector<std::string> names;
    for (const DeviceStatus& each : world.coordinator()->devices()) {
      if (each.state == DeviceStatus::State::Quarantined) names.push_back(each.worker);
    }
    return names;
  }

  void expect_a_true_winner(int64_t trials = 60) {
    const Answer answer = world.answer_to(request_for({trials}));
    EXPECT_TRUE(answer.winner.confirmed) << answer.error;
    EXPECT_EQ(answer.winner.seconds, bench::made_up_seconds(answer.winner.options));
    EXPECT_LE(answer.winner.seconds, answer.winner.default_seconds);
  }

  static int64_t confirmations_of(const FakeWorker& worker) {
    return std::ranges::count_if(worker.trials, &Trial::confirm_seconds);
  }

  World world;
  FakeWorker& liar = world.add_worker();
  FakeWorker& honest = world.add_worker();
};

TEST_F(FalseReports, AWinnerIsConfirmedByTwoWorkersAndNoMore) {
  const FakeWorker& third = world.add_worker();
  expect_a_true_winner();
  EXPECT_THAT(
      (std::vector{confirmations_of(liar), confirmations_of(honest), confirmations_of(third)}),
      testing::UnorderedElementsAre(1, 1, 0));
}

TEST(CrossChecking, KeepsTheLongerOfEachTimeWhoeverTookIt) {
  CrossCheck check;
  check.add({.worker = 1, .results = {{.samples = {1}, .rotating_seconds = 1.5}}});
  check.add({.worker = 2, .results = {{.samples = {1.1}, .rotating_seconds = 1.2}}});
  const Measurement result = check.decide().results.at(0);
  EXPECT_EQ(result.seconds(), 1.1);
  EXPECT_EQ(result.rotating_seconds, 1.5);
}

TEST_F(FalseReports, AnImpossibleTimeIsRefusedAndItsDevicePutInQuarantine) {
  liar.measure = backwards_with(1e-6);
  liar.trial_seconds = 0;
  expect_a_true_winner();
  EXPECT_THAT(quarantined(), ElementsAre("box 0"));
  EXPECT_LE(liar.trials.size(), 3);
}

TEST_F(FalseReports, TheOnlyWorkersImpossibleTimesFailTheJobWithTheReason) {
  honest.kill();
  liar.measure = timing_with(2e-6);
  world.pass(2);
  EXPECT_THAT(world.answer_to(request_for({20})).error, HasSubstr("no such device makes"));
  EXPECT_THAT(world.store().winners(""), testing::IsEmpty());
}

Measure rotating_in(double seconds) {
  return [=, usual = timing_with(1)](const Trial& trial, const Options& options) {
    Measurement measurement = usual(trial, options);
    measurement.rotating_seconds = seconds;
    return measurement;
  };
}

TEST_F(FalseReports, AnImpossibleTimeWithOutputsInRotationIsRefusedToo) {
  liar.measure = rotating_in(1e-15);
  liar.trial_seconds = 0;
  expect_a_true_winner();
  EXPECT_THAT(quarantined(), ElementsAre("box 0"));
}

TEST_F(FalseReports, WhatCannotBeATimeWithOutputsInRotationMakesNoWinner) {
  honest.kill();
  world.pass(2);
  for (const double seconds : {HUGE_VAL, std::nan(""), -1.0}) {
    liar.measure = rotating_in(seconds);
    EXPECT_THAT(world.answer_to(request_for({20})).error, HasSubstr("could not be a time"));
    EXPECT_THAT(world.store().winners(""), testing::IsEmpty());
  }
}

TEST_F(FalseReports, OfTwoWorkersTheOneThatIsFarTooFastIsPutInQuarantine) {
  liar.measure = backwards_with(0.01);
  liar.trial_seconds = 0;
  expect_a_true_winner(100);
  EXPECT_THAT(quarantined(), ElementsAre("box 0"));
  EXPECT_EQ(world.coordinator()->counters().quarantines, 1);
}

TEST_F(FalseReports, AThirdWorkerSettlesADisputeEitherWay) {
  liar.trial_seconds = honest.trial_seconds = 2;
  for (const double factor : {0.3, 3.0}) {
    liar.measure = [factor](const Trial& trial, const Options& options) {
      return timing_with(trial.confirm_seconds > 0 ? factor : 1)(trial, options);
    };
    liar.trials = honest.trials = {};
    const auto& job = world.add_client().submit(request_for({6}, JobRequest::Mode::Retune));
    world.run_until([&] { return confirmations_of(liar) + confirmations_of(honest) > 0; });
    world.pass(0.5);
    FakeWorker& third = world.add_worker();
    const Winner winner = world.await(job).answers.at(0).winner;
    EXPECT_TRUE(winner.confirmed);
    EXPECT_EQ(winner.seconds, bench::made_up_seconds(winner.options));
    EXPECT_THAT(quarantined(), ElementsAre("box 0")) << factor;
    third.kill();
    world.restart();
    world.pass(3);
  }
}

TEST_F(FalseReports, ADisputeThatNoOneCanSettleLeavesTheLongerTimeAsProvisional) {
  liar.measure = [](const Trial& trial, const Options& options) {
    return timing_with(trial.confirm_seconds > 0 ? 0.3 : 1)(trial, options);
  };
  const Winner winner = world.answer_to(request_for({20})).winner;
  EXPECT_TRUE(winner.provisional);
  EXPECT_EQ(winner.seconds, bench::made_up_seconds(winner.options));
  EXPECT_THAT(quarantined(), testing::IsEmpty());
}

TEST_F(FalseReports, ABusyWorkersTimesStillKeepFalseOnesFromBeingConfirmed) {
  liar.measure = timing_with(0.01);
  honest.measure = rough_timing_with(1);
  const Winner winner = world.answer_to(request_for({20})).winner;
  EXPECT_TRUE(winner.provisional);
  EXPECT_EQ(winner.seconds, bench::made_up_seconds(winner.options));
}

TEST_F(FalseReports, WhatOneWorkerPassesAndTheOtherFindsWrongNeverWins) {
  // A device that gets the default wrong too is taken to be broken.
  const Options by_default = world.answer_to(request_for({1})).winner.options;
  const auto is_wrong = [&](const Options& options) {
    return options != by_default && bench::made_up_seconds(options) < 1.1e-3;
  };
  honest.measure = [&](const Trial& trial, const Options& options) {
    return trial.confirm_seconds > 0 && is_wrong(options) ? Measurement{Failure::WrongResult}
                                                          : timing_with(1)(trial, options);
  };
  Answer answer = world.answer_to(request_for({60}, JobRequest::Mode::Retune));
  EXPECT_GT(answer.failures[Failure::WrongResult], 1);
  EXPECT_FALSE(is_wrong(answer.winner.options));
}

TEST_F(FalseReports, WitnessesThatCanRunNothingTakeNothingFromTheWinner) {
  honest.kill();
  liar.trial_seconds = 2;
  const auto& job = world.add_client().submit(request_for({3}));
  ASSERT_TRUE(world.run_until([&] { return liar.trials.size() == 3; }));
  world.pass(0.5);
  for (int i = 0; i < 2; ++i) {
    world.add_worker().measure = [](const Trial&, const Options&) {
      return Measurement{Failure::OutOfMemory};
    };
  }
  EXPECT_TRUE(world.await(job).answers.at(0).winner.confirmed);
  EXPECT_FALSE(world.workers.back().trials.empty());
}

TEST_F(FalseReports, AnAuditLowersNoBaselineOnOneWorkersWord) {
  JobRequest request = request_for({10});
  request.audit.emplace();
  const double baseline = world.answer_to(request).winner.seconds;
  liar.measure = timing_with(0.6);
  for (int night = 0; night < 3; ++night)
    EXPECT_EQ(world.answer_to(request).comparison.verdict, Comparison::Verdict::Steady);
  EXPECT_EQ(world.store().winners("").at(0).baseline.seconds, baseline);
}

TEST_F(FalseReports, AConfirmationDoesNotWaitForAWitnessThatHasGone) {
  const auto& job = world.add_client().submit(request_for({10}));
  ASSERT_TRUE(
      world.run_until([&] { return confirmations_of(liar) + confirmations_of(honest) > 0; }));
  (confirmations_of(liar) > 0 ? honest : liar).kill();
  EXPECT_TRUE(world.run_until([&] { return job.outcome.has_value(); }, 5));
  EXPECT_TRUE(world.await(job).answers.at(0).winner.confirmed);
}

TEST(SpeedLimits, CountOnlyWorkThatNoScheduleCanAvoid) {
  const auto least = [](const std::string& body) {
    const std::string source = "def f(float(N) A, int(N) I) -> (O) { " + body + " }";
    return make_tunable(workload(source, {{"N", 1 << 20}}))->least_seconds(cpu_class());
  };
  const double call = least("O = A(0) * I(0)");
  EXPECT_LT(call, 1e-9);
  EXPECT_GT(least("O +=! A(n) * I(n)"), 100 * call);
  EXPECT_GT(least("O(n) = A(n) * I(n)"), 100 * call);
  EXPECT_EQ(least("O +=! I(n)"), call);
  EXPECT_EQ(least("O +=! A(0) where n in 0:N"), call);
  EXPECT_EQ(least("O +=! n < 0 ? A(n) : 0.0"), call);
  EXPECT_EQ(least("T +=! A(n)\nO = A(0)"), call);
}

}  // namespace
}  // namespace tuneyard::test
