// Workers that leave, stall, fail or drift.
#include <gmock/gmock.h>

#include "coordinator/status_server.h"
#include "tests/helpers/world.h"
#include "tools/bench/support/fake_worker.h"

namespace tuneyard::test {
namespace {

using State = DeviceStatus::State;
using testing::HasSubstr;

class Workers : public testing::Test {
 protected:
  const FakeClient::Job& start(int64_t trials) {
    JobRequest request = request_for({trials});
    request.strategy = "random";  // It never stops early.
    const FakeClient::Job& job = world.add_client().submit(request);
    world.run_until([&] { return bad.trials.size() >= 4; });
    return job;
  }

  DeviceStatus status_of_bad() {
    const std::vector<DeviceStatus> all = world.coordinator()->devices();
    return *std::ranges::find(all, "box 1", &DeviceStatus::worker);
  }

  bool awaits(State state, double seconds) {
    return world.run_until([&] { return status_of_bad().state == state; }, seconds);
  }

  void expect_a_clean_end(const FakeClient::Job& job) {
    const Answer answer = world.await(job).answers.at(0);
    EXPECT_EQ(answer.trials, job.request.budget.trials);
    EXPECT_THAT(answer.failures, testing::IsEmpty());
    EXPECT_TRUE(answer.winner.confirmed);
    EXPECT_EQ(answer.winner.seconds, bench::made_up_seconds(answer.winner.options));
  }

  const Counters& counters() { return world.coordinator()->counters(); }

  World world;
  FakeWorker& good = world.add_worker();
  FakeWorker& bad = world.add_worker();
};

TEST_F(Workers, TheTrialsOfOneThatIsKilledGoToAnother) {
  const auto& job = start(30);
  bad.kill();
  expect_a_clean_end(job);
  EXPECT_GT(counters().leases_lost, 0);
}

TEST_F(Workers, OneThatFallsSilentLosesItsLeasesAndThenItsMember) {
  const auto& job = start(30);
  bad.kill(true);
  expect_a_clean_end(job);
  world.pass(20);
  EXPECT_THAT(world.coordinator()->devices(), testing::SizeIs(1));
}

TEST_F(Workers, OneThatWakesUpLateCountsNothingTwiceAndServesAgain) {
  const auto& job = start(400);
  bad.freeze(20);
  expect_a_clean_end(job);
  EXPECT_GT(bad.trials.size(), 30);
}

TEST_F(Workers, ASlowTrialKeepsItsLease) {
  good.trial_seconds = bad.trial_seconds = 40;
  EXPECT_EQ(world.answer_to(request_for({3})).trials, 3);
  EXPECT_EQ(counters().leases_lost, 0);
}

TEST_F(Workers, OneThatRenewsButNeverReportsIsPutInQuarantine) {
  const auto& job = start(30);
  bad.trial_seconds = 1e9;
  expect_a_clean_end(job);
  EXPECT_EQ(status_of_bad().note, "it has stopped reporting");
}

TEST_F(Workers, OneThatDrainsFinishesItsTrialsAndGetsNoMore) {
  const auto& job = start(60);
  bad.drain();
  EXPECT_TRUE(awaits(State::Draining, 1));
  expect_a_clean_end(job);
  EXPECT_LE(bad.trials.size(), 4 + 3);
  EXPECT_EQ(good.trials.size() + bad.trials.size(), 61);
  EXPECT_EQ(counters().leases_lost, 0);
  EXPECT_THAT(world.coordinator()->devices(), testing::SizeIs(1));
}

TEST_F(Workers, ACandidateThatKillsEachWorkerIsGivenUpAfterThreeTries) {
  std::optional<Options> poison;
  int deaths = 0;
  const Measure deadly = [&](const Trial& trial, const Options& options) {
    if (!poison && good.trials.size() == 5) poison = options;
    deaths += options == poison ? 1 : 0;
    return options == poison ? Measurement{Failure::WorkerLost} : timing_with(1)(trial, options);
  };
  good.measure = bad.measure = deadly;
  const Answer answer = world.answer_to(request_for({30}));
  EXPECT_EQ(deaths, 3);
  EXPECT_THAT(answer.failures, testing::ElementsAre(testing::Pair(Failure::WorkerLost, 1)));
  EXPECT_TRUE(answer.winner.confirmed);
}

TEST_F(Workers, ADefaultThatWasGivenUpIsNotScreenedAgainAfterARestart) {
  std::optional<Options> first;
  int screenings = 0;
  good.measure = bad.measure = [&](const Trial& trial, const Options& options) {
    if (!first) first = options;
    const bool is_deadly = options == first && trial.candidates.size() == 1;
    screenings += is_deadly ? 1 : 0;
    return is_deadly ? Measurement{Failure::WorkerLost} : timing_with(1)(trial, options);
  };
  const FakeClient::Job& job = world.add_client().submit(request_for({30}));
  world.run_until([&] { return good.trials.size() + bad.trials.size() >= 10; });
  ASSERT_EQ(screenings, 3);
  world.stop_coordinator(false);
  world.start_coordinator();
  EXPECT_THAT(world.await(job).answers.at(0).failures,
              testing::ElementsAre(testing::Pair(Failure::WorkerLost, 1)));
  EXPECT_EQ(screenings, 3);
}

TEST_F(Workers, OneThatFailsIsPutInQuarantineAndCostsTheJobNothing) {
  bad.measure = [](const Trial&, const Options&) {
    return Measurement{Failure::DeviceError, "an uncorrectable ECC error"};
  };
  const auto& job = world.add_client().submit(request_for({60}));
  world.pass(0.5);
  ASSERT_TRUE(awaits(State::Quarantined, 10));
  EXPECT_THAT(status_of_bad().note, HasSubstr("an uncorrectable ECC error"));
  EXPECT_THAT(metrics_of(*world.coordinator(), {}), HasSubstr("state=\"quarantined\"} 1\n"));
  expect_a_clean_end(job);
  EXPECT_LT(bad.trials.size(), 10);

  bad.measure = timing_with(1);
  ASSERT_TRUE(awaits(State::Idle, 70));
  const size_t before = bad.trials.size();
  world.answer_to(request_for({100}));
  EXPECT_GT(bad.trials.size(), before + 10);
}

TEST_F(Workers, OneThatDriftsIsPutInQuarantineAndTimesNoWinner) {
  const auto& job = start(100);
  bad.measure = timing_with(1.4);
  ASSERT_TRUE(awaits(State::Quarantined, 10));
  EXPECT_THAT(status_of_bad().note, HasSubstr("40% longer than others"));
  expect_a_clean_end(job);
}

TEST_F(Workers, CandidatesThatFailEverywhereAreNoOnesFault) {
  good.measure = bad.measure = [](const Trial& trial, const Options& options) {
    const bool crashes = trial.best_seconds > 0 && options == trial.candidates[0].options &&
                         trial.confirm_seconds == 0 && bench::made_up_seconds(options) > 1.3e-3;
    return crashes ? Measurement{Failure::Crash, "signal 11"} : timing_with(1)(trial, options);
  };
  EXPECT_GT(world.answer_to(request_for({60})).failures[Failure::Crash], 10);
  EXPECT_EQ(counters().quarantines, 0);
}

TEST_F(Workers, ACandidateThatWasWrongOnceNeverWins) {
  std::optional<Options> racy;
  good.measure = bad.measure = [&](const Trial& trial, const Options& options) {
    if (options == racy) return Measurement{.samples = {1e-4}};
    if (racy || good.trials.size() < 5) return timing_with(1)(trial, options);
    racy = options;
    return Measurement{Failure::WrongResult};
  };
  Answer answer = world.answer_to(request_for({30}));
  EXPECT_NE(answer.winner.options, racy);
  EXPECT_EQ(answer.failures[Failure::WrongResult], 1);
}

TEST_F(Workers, OneThatCannotBeUsedIsToldWhyAndHarmsNoOther) {
  const Device device{cpu_class(), "gcc 12"};
  const FakeWorker& newer = world.add_worker(message::Hello{.devices = {device}, .generator = 99});
  const FakeWorker& strange = world.add_worker(std::vector<Device>{{{"tpu"}, "xla"}});
  const FakeWorker& huge = world.add_worker(std::vector(kMostDevices + 1, device));
  EXPECT_EQ(world.answer_to(request_for({5})).trials, 5);
  EXPECT_THAT(newer.refusal, HasSubstr("code generator is version 99"));
  EXPECT_THAT(strange.refusal, HasSubstr("cannot use tpu"));
  EXPECT_THAT(huge.refusal, HasSubstr("256 devices at most"));
}

TEST_F(Workers, AMessageOfALaterReleaseIsPassedOverButAUserHearsOfIt) {
  FakeClient& client = world.add_client();
  world.pass(1);
  good.send(message::Unknown{});
  client.send(message::Unknown{});
  world.pass(1);
  EXPECT_TRUE(good.is_alive());
  EXPECT_THAT(client.refusal, HasSubstr("does not know that request"));
}

}  // namespace
}  // namespace tuneyard::test
