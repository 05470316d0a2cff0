// Timing winners again, holding them to their baselines, and pinning.
#include <gmock/gmock.h>

#include "cache/amend.h"
#include "tests/helpers/world.h"
#include "tools/bench/support/fake_worker.h"

namespace tuneyard::test {
namespace {

using Mode = JobRequest::Mode;
using Verdict = Comparison::Verdict;

class Audits : public testing::Test {
 protected:
  Answer audit(Audit terms = {}, Mode mode = Mode::Resume) {
    JobRequest request = request_for({10}, mode);
    request.audit = terms;
    return world.answer_to(request);
  }

  Verdict verdict(Audit terms = {}) { return audit(terms).comparison.verdict; }

  FakeWorker& upgrade(double factor) {
    worker.kill();
    FakeWorker& upgraded = world.add_worker({{cpu_class(), "gcc 14"}});
    upgraded.measure = timing_with(factor);
    world.pass(2);
    return upgraded;
  }

  Answer pin(const Options& options) {
    JobRequest request = request_for({}, Mode::Pin);
    request.options = options;
    return world.answer_to(request);
  }

  World world;
  FakeWorker& worker = world.add_worker();
  Answer first = audit();
};

TEST_F(Audits, ASlowdownFailsEveryTimeUntilItIsAccepted) {
  EXPECT_EQ(verdict(), Verdict::Steady);
  worker.measure = timing_with(1.15);
  EXPECT_EQ(verdict(), Verdict::Regressed);
  EXPECT_EQ(verdict({.fresh_seconds = 1e6}), Verdict::Regressed);
  EXPECT_EQ(verdict({.tolerance = 0.2}), Verdict::Steady);
  EXPECT_EQ(verdict({.accept = true}), Verdict::Accepted);
  const Answer after = audit();
  EXPECT_EQ(after.comparison.verdict, Verdict::Steady);
  EXPECT_DOUBLE_EQ(after.baseline_seconds, 1.15 * first.winner.seconds);
}

TEST_F(Audits, SmallStepsAddUpToARegression) {
  worker.measure = timing_with(1.04);
  EXPECT_EQ(verdict(), Verdict::Steady);
  worker.measure = timing_with(1.08);
  EXPECT_EQ(verdict(), Verdict::Regressed);
}

TEST_F(Audits, ASlowSpellOrAWideSpreadIsNoRegression) {
  const size_t recovers_at = worker.trials.size() + 4;
  worker.measure = [&](const Trial& trial, const Options& options) {
    return timing_with(worker.trials.size() < recovers_at ? 2 : 1)(trial, options);
  };
  EXPECT_EQ(verdict(), Verdict::Steady);
  worker.measure = [](const Trial&, const Options& options) {
    const double usual = 1.1 * bench::made_up_seconds(options);
    return Measurement{.samples = {0.7 * usual, 0.8 * usual, usual, 1.2 * usual, 1.3 * usual}};
  };
  EXPECT_EQ(verdict(), Verdict::Steady);
}

TEST_F(Audits, AnImprovementBecomesTheBaseline) {
  worker.measure = timing_with(0.8);
  EXPECT_EQ(verdict(), Verdict::Improved);
  worker.measure = timing_with(1);
  EXPECT_EQ(verdict(), Verdict::Regressed);
}

TEST_F(Audits, WhatIsFreshIsNotTimedAgain) {
  const size_t before = worker.trials.size();
  EXPECT_EQ(verdict({.fresh_seconds = 60}), Verdict::None);
  EXPECT_EQ(worker.trials.size(), before);
  world.pass(61);
  EXPECT_EQ(verdict({.fresh_seconds = 60}), Verdict::Steady);
}

TEST_F(Audits, ANewerCompilerIsTunedAnewAndHeldToTheEarlierBaseline) {
  upgrade(2.5);
  const Answer answer = audit();
  EXPECT_EQ(answer.trials, 10);
  EXPECT_EQ(answer.baseline_seconds, first.winner.seconds);
  EXPECT_EQ(answer.comparison.verdict, Verdict::Regressed);
  EXPECT_EQ(verdict(), Verdict::Regressed);
}

TEST_F(Audits, TuningAgainDoesNotWorsenABaseline) {
  worker.measure = timing_with(2.5);
  EXPECT_EQ(world.answer_to(request_for({5}, Mode::Retune)).trials, 5);
  EXPECT_EQ(verdict(), Verdict::Regressed);
}

TEST_F(Audits, AWinnerThatHasTurnedWrongIsReportedAndReplaced) {
  worker.measure = [&](const Trial& trial, const Options& options) {
    return options == first.winner.options ? Measurement{Failure::WrongResult, "C[0] differs"}
                                           : timing_with(1)(trial, options);
  };
  EXPECT_THAT(audit().error, testing::HasSubstr("C[0] differs; a new search has replaced it"));
  EXPECT_NE(world.answer_to(request_for({}, Mode::Query)).winner.options, first.winner.options);
}

TEST_F(Audits, AWinnerThatWasWrongOnceIsNeverServedAgainEvenIfPinned) {
  pin(first.winner.options);
  const Entry exported = entry_of(world.store().winners("").at(0));
  worker.measure = [](const Trial&, const Options&) { return Measurement{Failure::WrongResult}; };
  JobRequest request = request_for({0});
  request.audit.emplace();
  EXPECT_THAT(world.answer_to(request).error, testing::HasSubstr("wrong_result"));
  apply(world.store(), {{exported}});
  EXPECT_THAT(world.answer_to(request_for({}, Mode::Query)).miss, testing::HasSubstr("withdrawn"));
  worker.measure = timing_with(1);
  const Answer answer = audit();
  EXPECT_NE(answer.winner.options, first.winner.options);
  EXPECT_EQ(answer.baseline_seconds, first.winner.seconds);
}

TEST_F(Audits, AWinnerThatHasFailedIsNotFresh) {
  pin(first.winner.options);
  EXPECT_EQ(verdict(), Verdict::Steady);
  worker.measure = [](const Trial&, const Options&) { return Measurement{Failure::Crash}; };
  for (const double fresh_seconds : {0.0, 1e6})
    EXPECT_NE(audit({.fresh_seconds = fresh_seconds}).error, "");
}

TEST_F(Audits, ADamagedWinnerFailsRatherThanLosingItsBaseline) {
  world.store().write({RecordType::Winners, world.store().winners("").at(0).key.id(), "junk"});
  EXPECT_THAT([&] { audit(); }, testing::ThrowsMessage<Error>(testing::HasSubstr("is damaged")));
}

TEST_F(Audits, AllVersionsShareOneBaselineWhichOnlyAcceptingRaises) {
  WinnerRecord other = world.store().winners("").at(0);
  const std::string first_id = other.key.id();
  other.key.compiler = "gcc 14";
  other.baseline.seconds *= 1.3;
  apply(world.store(), {{entry_of(other)}});
  upgrade(1.3);
  EXPECT_EQ(verdict(), Verdict::Regressed);
  apply(world.store(), {.removed = {{RecordType::Winners, first_id}}});
  EXPECT_EQ(verdict(), Verdict::Regressed);
  other.key.compiler = "gcc 13";
  other.baseline.seconds = first.winner.seconds;
  world.store().put(other);
  EXPECT_EQ(verdict({.accept = true}), Verdict::Accepted);
  EXPECT_EQ(verdict(), Verdict::Steady);
}

TEST_F(Audits, OneLuckySearchDoesNotLowerABaseline) {
  worker.measure = timing_with(0.8);
  world.answer_to(request_for({1}, Mode::Retune));
  worker.measure = timing_with(1);
  EXPECT_EQ(verdict(), Verdict::Steady);
}

TEST_F(Audits, APinOutlastsSearchesAndUpgradesAndIsStillTimed) {
  const Options mine = worker.trials[4].candidates[0].options;
  EXPECT_TRUE(pin(mine).pinned);
  EXPECT_EQ(world.answer_to(request_for({50}, Mode::Retune)).trials, 0);
  upgrade(2.5);
  const Answer answer = audit();
  EXPECT_TRUE(answer.pinned && answer.stale);
  EXPECT_EQ(answer.winner.options, mine);
  EXPECT_EQ(answer.comparison.verdict, Verdict::Regressed);
}

TEST_F(Audits, OptionsThatAreWrongOrIllegalAreNotPinned) {
  EXPECT_THROW(pin({{"s0.absent", 1}}), Error);
  worker.measure = [](const Trial&, const Options&) { return Measurement{Failure::WrongResult}; };
  EXPECT_THAT(pin(worker.trials[4].candidates[0].options).error,
              testing::HasSubstr("wrong_result"));
  EXPECT_FALSE(world.answer_to(request_for({}, Mode::Query)).pinned);
}

}  // namespace
}  // namespace tuneyard::test
