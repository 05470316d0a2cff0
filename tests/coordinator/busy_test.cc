// Devices that something else is using.
#include <gmock/gmock.h>

#include "tests/helpers/world.h"
#include "tools/bench/support/fake_worker.h"

namespace tuneyard::test {
namespace {

class BusyDevices : public testing::Test {
 protected:
  using Mode = JobRequest::Mode;
  using Verdict = Comparison::Verdict;

  BusyDevices() { worker.measure = rough_timing_with(1.5); }

  Answer tune(Budget budget = {12}, Mode mode = Mode::Resume) {
    return world.answer_to(request_for(budget, mode));
  }
  Answer audit(Audit terms = {}) {
    JobRequest request = request_for({12});
    request.audit = terms;
    return world.answer_to(request);
  }
  WinnerRecord stored() { return world.store().winners("").at(0); }

  World world;
  FakeWorker& worker = world.add_worker();
};

TEST_F(BusyDevices, GiveAProvisionalWinnerThatLookupsFind) {
  const Answer answer = tune();
  EXPECT_EQ(answer.error, "");
  EXPECT_TRUE(answer.winner.provisional && !answer.winner.confirmed);
  const Answer found = tune({}, Mode::Query);
  EXPECT_STREQ(found.origin(), "cached");
  EXPECT_EQ(found.winner.options, answer.winner.options);
  EXPECT_EQ(stored().baseline.seconds, 0);
}

TEST_F(BusyDevices, TheNextTuneTimesOnlyTheFinalistsAgain) {
  const Answer first = tune();
  worker.measure = rough_timing_with(1.7);
  const Answer still_busy = tune({1000}, Mode::Tune);
  EXPECT_EQ(still_busy.winner.seconds, first.winner.seconds);
  worker.measure = timing_with(1);
  const Answer quiet = tune({1000}, Mode::Tune);
  EXPECT_TRUE(quiet.cached && quiet.winner.confirmed && !quiet.winner.provisional);
  EXPECT_EQ(quiet.winner.seconds, bench::made_up_seconds(quiet.winner.options));
  EXPECT_THAT(worker.trials, testing::SizeIs(12 + 3));
  EXPECT_EQ(stored().baseline.seconds, quiet.winner.seconds);
  EXPECT_EQ(tune({20}).trials, 8) << "the budget that was spent is as it was";
}

TEST_F(BusyDevices, AProvisionalWinnerWhoseTrialsHaveGoneIsTimedAgainToo) {
  const Answer first = tune();
  world.store().erase(RecordType::Trials, stored().key.id());
  worker.measure = timing_with(1);
  const Answer quiet = tune();
  EXPECT_TRUE(quiet.winner.confirmed);
  EXPECT_EQ(quiet.winner.options, first.winner.options);
  EXPECT_LE(quiet.trials, 3);
}

TEST_F(BusyDevices, ASearchStatusCoordinatorConfirmsItOnceItIsQuietEvenAfterARestart) {
  tune();
  world.pass(1000);
  EXPECT_TRUE(stored().winner.provisional);
  EXPECT_THAT(worker.trials.size(), testing::AllOf(testing::Gt(14), testing::Lt(21)));
  world.restart();
  worker.measure = timing_with(1);
  EXPECT_TRUE(world.run_until([&] { return stored().winner.confirmed; }, 60));
  const size_t trials = worker.trials.size();
  world.pass(200);
  EXPECT_EQ(worker.trials.size(), trials);
  EXPECT_THAT(world.coordinator()->jobs(), testing::SizeIs(1));
}

TEST_F(BusyDevices, AProvisionalWinnerThatHasGoneStaleIsNotSearchedForUnasked) {
  tune();
  worker.kill();
  const FakeWorker& upgraded = world.add_worker({{cpu_class(), "gcc 14"}});
  world.pass(200);
  EXPECT_THAT(upgraded.trials, testing::IsEmpty());
}

TEST_F(BusyDevices, NeverDisplaceAConfirmedWinnerUnlessItIsStale) {
  worker.measure = timing_with(1);
  const Answer first = tune();
  worker.measure = rough_timing_with(0.5);
  EXPECT_EQ(tune({30}, Mode::Retune).winner.seconds, first.winner.seconds);
  EXPECT_TRUE(stored().winner.confirmed);

  worker.kill();
  world.add_worker({{cpu_class(), "gcc 14"}}).measure = rough_timing_with(1);
  world.pass(2);
  tune();
  const Answer found = tune({}, Mode::Query);
  EXPECT_TRUE(found.winner.provisional && !found.stale);
}

TEST_F(BusyDevices, AQuietTwinConfirmsTheWinner) {
  world.add_worker();
  const Answer answer = tune();
  EXPECT_TRUE(answer.winner.confirmed);
  EXPECT_EQ(answer.winner.seconds, bench::made_up_seconds(answer.winner.options));
  EXPECT_EQ(world.coordinator()->counters().quarantines, 0);
}

TEST_F(BusyDevices, AnAuditMovesNoBaselineAndReportsOnlyAPlainRegression) {
  worker.measure = timing_with(1);
  const double baseline = audit().winner.seconds;
  for (const double factor : {0.5, 1.5}) {
    worker.measure = rough_timing_with(factor);
    const Answer answer = audit({.accept = true});
    EXPECT_EQ(answer.error, "");
    EXPECT_EQ(answer.comparison.verdict, Verdict::None);
    EXPECT_DOUBLE_EQ(answer.comparison.seconds, factor * baseline);
  }
  worker.measure = rough_timing_with(3);
  EXPECT_EQ(audit({.accept = true}).comparison.verdict, Verdict::Regressed);
  EXPECT_EQ(stored().baseline.seconds, baseline);
  EXPECT_TRUE(stored().winner.confirmed);
}

}  // namespace
}  // namespace tuneyard::test
