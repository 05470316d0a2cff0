// How jobs are accepted, merged, shared out and taken up again.
#include <gmock/gmock.h>

#include "tests/helpers/world.h"

namespace tuneyard::test {
namespace {

using Job = FakeClient::Job;
using Mode = JobRequest::Mode;
using testing::AllOf;
using testing::HasSubstr;

class Jobs : public testing::Test {
 protected:
  static int64_t trials_of(const Job& job) {
    return job.progress.searches.empty() ? 0 : job.progress.searches[0].trials;
  }

  Job& submit(const JobRequest& request, const std::string& owner = "user") {
    return world.add_client(owner).submit(request);
  }

  /// Of a workload of its own.
  Job& submit_endless(const std::string& owner, int32_t priority = 0) {
    JobRequest request = request_for({100'000}, Mode::Resume, ++rows);
    request.priority = priority;
    request.strategy = "random";
    return submit(request, owner);
  }

  void await_trials(const Job& job, int64_t count) {
    ASSERT_TRUE(world.run_until([&] { return trials_of(job) >= count; }));
  }

  World world;
  FakeWorker& worker = world.add_worker();
  int64_t rows = 40;
};

TEST_F(Jobs, ThatAreIdenticalShareOneSearch) {
  const Job& first = submit(request_for({12}));
  const Job& second = submit(request_for({12}), "another");
  const Answer a = world.await(first).answers.at(0);
  const Answer b = world.await(second).answers.at(0);
  EXPECT_EQ(a.trials + b.trials, 12);
  EXPECT_EQ(worker.trials.size(), 13);
  EXPECT_EQ(a.winner.options, b.winner.options);
}

TEST_F(Jobs, ASharedSearchOutlivesTheCancellingOfItsFirstJob) {
  const Job& first = submit(request_for({40}));
  await_trials(first, 3);
  const Job& second = submit(request_for({40}));
  await_trials(second, 6);
  world.clients.front().cancel(first);
  EXPECT_EQ(world.await(first).answers.at(0).error, "interrupted");
  EXPECT_TRUE(world.await(second).answers.at(0).winner.confirmed);
  EXPECT_EQ(worker.trials.size(), 41);
}

TEST_F(Jobs, ALargerBudgetWaitsForTheSearchUnderWayAndAddsToIt) {
  const Job& first = submit(request_for({10}));
  await_trials(first, 1);
  EXPECT_EQ(world.answer_to(request_for({25})).trials, 15);
  EXPECT_EQ(world.await(first).answers.at(0).trials, 10);
}

TEST_F(Jobs, EachHardwareClassGetsItsOwnTrialsAndWinner) {
  const FakeWorker& narrow = world.add_worker({{cpu_class("neon"), "gcc 12"}});
  EXPECT_THAT(world.await(submit(request_for({8}))).answers, testing::SizeIs(2));
  EXPECT_EQ(world.store().winners("").size(), 2);
  EXPECT_EQ(worker.trials.size(), 9);
  EXPECT_EQ(narrow.trials.size(), 9);
}

TEST_F(Jobs, OneThatNoWorkerCanServeNamesTheClassesOnOffer) {
  JobRequest request = request_for({8});
  request.device = "cuda";
  const Job& job = submit(request);
  world.pass(2);
  EXPECT_THAT(job.progress.note, HasSubstr("on offer are cpu: Test CPU"));
  EXPECT_THAT(world.await(job).error, AllOf(HasSubstr("like 'cuda'"), HasSubstr("cpu: Test CPU")));
}

TEST_F(Jobs, ASlowDeviceHoldsNoOtherBack) {
  FakeWorker& slow = world.add_worker();
  const Job& job = submit_endless("user");
  await_trials(job, 4);
  slow.trial_seconds = 30;
  const int64_t before = trials_of(job);
  world.pass(10);
  EXPECT_GE(trials_of(job) - before, 95);
}

TEST_F(Jobs, OwnersGetEqualTimeHoweverManyJobsTheyHave) {
  const Job& lone = submit_endless("one");
  const std::array many{&submit_endless("sweep"), &submit_endless("sweep"),
                        &submit_endless("sweep")};
  world.pass(90);
  EXPECT_NEAR(trials_of(lone), 450, 45);
  for (const Job* job : many) EXPECT_NEAR(trials_of(*job), 150, 45);
}

TEST_F(Jobs, OnALargeFleetNoneWaitsForItsTurn) {
  world.add_worker(std::vector<Device>(99, {cpu_class(), "gcc 12"}));
  for (int i = 0; i < 4; ++i) submit_endless("user");
  world.pass(1);
  const double start = world.now();
  EXPECT_EQ(world.answer_to(request_for({60})).trials, 60);
  EXPECT_LT(world.now() - start, 3);
}

TEST_F(Jobs, ALatecomerGetsItsShareAndNoMore) {
  const Job& early = submit_endless("early");
  world.pass(30);
  const int64_t before = trials_of(early);
  const Job& late = submit_endless("late");
  world.pass(30);
  EXPECT_NEAR(trials_of(late), 150, 30);
  EXPECT_NEAR(trials_of(early) - before, 150, 30);
}

TEST_F(Jobs, AHigherPriorityTakesTheDevicesUntilItEnds) {
  const Job& low = submit_endless("user");
  await_trials(low, 10);
  const Job& high = submit_endless("user", 1);
  await_trials(high, 5);
  const int64_t before = trials_of(low);
  world.pass(10);
  EXPECT_EQ(trials_of(low), before);
  world.clients.back().cancel(high);
  await_trials(low, before + 10);
}

TEST_F(Jobs, ATimeBudgetCountsOnlyTheJobsOwnShare) {
  submit_endless("another");
  EXPECT_THAT(world.answer_to(request_for({.seconds = 10})).trials,
              AllOf(testing::Gt(70), testing::Lt(110)));
}

TEST_F(Jobs, CarryOnThroughAPowerCutWithoutRepeatingATrial) {
  const Job& job = submit(request_for({30}));
  await_trials(job, 10);
  world.restart();
  const Answer answer = world.await(job).answers.at(0);
  EXPECT_TRUE(answer.winner.confirmed);
  EXPECT_EQ(answer.trials, 30);
  EXPECT_LE(worker.trials.size(), 31 + 3) << "all but those that were in hand";
  EXPECT_THAT(job.numbers, testing::ElementsAre(1));
}

TEST_F(Jobs, OutliveTheirClientAndCanBeFollowedByAnother) {
  const Job& job = submit(request_for({30}));
  await_trials(job, 2);
  world.clients.back().kill();
  world.restart();
  ASSERT_TRUE(world.run_until([&] { return !world.coordinator()->has_jobs(); }));
  world.restart();
  const Job& followed = world.add_client().submit({}, job.token);
  EXPECT_EQ(world.await(followed).answers.at(0).trials, 30);
  EXPECT_EQ(world.coordinator()->jobs().at(0).state, JobState::Done);
  const Job& next = submit(request_for({31}));
  world.await(next);
  EXPECT_THAT(next.numbers, testing::ElementsAre(2));
}

TEST_F(Jobs, AreAnsweredFromTheStoreWithNoWorker) {
  const Answer first = world.answer_to(request_for({8}));
  worker.kill();
  world.restart();
  const Answer again = world.answer_to(request_for({8}));
  EXPECT_TRUE(again.cached);
  EXPECT_EQ(again.winner.options, first.winner.options);

  const Job& job = submit(request_for({12}));
  world.pass(1);
  world.add_worker({{cpu_class("neon"), "gcc 12"}});
  EXPECT_EQ(world.await(job).answers.at(0).hardware, cpu_class("neon")) << "more takes a worker";
}

TEST_F(Jobs, OneWhoseWorkersNeverComeBackEndsWithItsBestSoFar) {
  const Job& job = submit(request_for({100}));
  await_trials(job, 5);
  worker.kill();
  world.pass(5);
  EXPECT_THAT(job.progress.note, HasSubstr("no device of this class is in service"));
  const Answer answer = world.await(job).answers.at(0);
  EXPECT_THAT(answer.error, HasSubstr("no worker has offered this hardware"));
  EXPECT_GT(answer.winner.seconds, 0);
}

TEST_F(Jobs, NothingIsAcknowledgedThatTheDiskHasNotSynced) {
  world.pass(1);
  world.trials_disk.fail_after(1);
  const Job& job = submit(request_for({8}));
  ASSERT_TRUE(world.run_until([&] { return world.coordinator() == nullptr; }));
  world.pass(1);
  EXPECT_THAT(job.numbers, testing::IsEmpty());
  world.start_coordinator();
  EXPECT_EQ(world.await(job).answers.at(0).trials, 8);
}

TEST_F(Jobs, OneSyncServesAllTheResultsOfABurst) {
  world.add_worker(std::vector<Device>(31, {cpu_class(), "gcc 12"}));
  JobRequest request = request_for({320});
  request.strategy = "random";  // The default one may converge before that.
  EXPECT_EQ(world.answer_to(request).trials, 320);
  EXPECT_LT(world.trials_disk.syncs(), 40);
}

TEST_F(Jobs, ABadRequestIsBadInputAndIsNotKept) {
  JobRequest request = request_for({8});
  request.detached = true;
  request.workload.source.text = "def f(";
  const Job& job = submit(request);
  EXPECT_TRUE(world.await(job).bad_input);
  EXPECT_THAT(world.coordinator()->jobs(), testing::IsEmpty());
}

TEST_F(Jobs, AClientWithTooManyIsTurnedAwayAndOthersAreNot) {
  FakeClient& greedy = world.add_client();
  JobRequest absent{.workload = workload("def f(float a) -> (O) { O = a }"), .device = "absent"};
  absent.patience = 1000;
  for (int i = 0; i < 1024; ++i) greedy.submit(absent);
  world.pass(0.5);
  EXPECT_THAT(world.await(greedy.submit(absent)).error, HasSubstr("1024 from one client"));
  EXPECT_EQ(world.answer_to(request_for({1})).trials, 1);
}

}  // namespace
}  // namespace tuneyard::test
