// Candidates that only some workers can build, as Triton's are.
#include <gmock/gmock.h>

#include "cache/amend.h"
#include "tests/helpers/world.h"
#include "tools/bench/support/fake_worker.h"

namespace tuneyard::test {
namespace {

bool is_forged(const Candidate& candidate) {
  const auto way = candidate.options.find("way");
  return way != candidate.options.end() && to_string(way->second) == "forged";
}

/// The forged ones of its candidates take a hammer to build.
class Horseshoe final : public Tunable {
 public:
  using Tunable::Tunable;

  const Summary& summary() const override { return summary_; }
  std::shared_ptr<const Space> space(const HardwareClass& /*hardware*/) const override {
    Parameter size{"size"};
    for (int64_t i = 0; i < 100; ++i) size.values.emplace_back(i);
    const Parameter way{"way", {std::string("cast"), std::string("forged")}};
    return std::make_shared<Space>(Space{{size, way}, {0, 0}, {{0, 0}, {1, 1}}});
  }

 private:
  Summary summary_{"horseshoe", digest("horseshoe")};
};

class Tools : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    if (std::ranges::count(registered_kinds(), "horseshoe", &Kind::name) > 0) return;
    register_kind({.name = "horseshoe",
                   .make = make_as<Horseshoe>,
                   .tool = "Hammer",
                   .needs_tool = is_forged});
  }

  /// Forged candidates are the faster ones, and no two builds give the same bytes.
  FakeWorker& add_worker(bool has_hammer) {
    Device device{cpu_class(), "gcc 12"};
    if (has_hammer) device.set_version("Hammer", "1");
    FakeWorker& worker = world.add_worker({device});
    worker.measure = [this, has_hammer](const Trial& trial, const Options& options) {
      Measurement result{.samples = {bench::made_up_seconds(options)}};
      if (!is_forged({options})) return result;
      result.samples[0] /= 4;
      const size_t i = std::ranges::find(trial.candidates, options, &Candidate::options) -
                       trial.candidates.begin();
      std::string binary = i < trial.binaries.size() ? trial.binaries[i] : "";
      if (binary.empty()) {
        EXPECT_TRUE(has_hammer) << to_string(options);
        binary = result.binary = std::to_string(++builds) + padding;
      }
      timed[options].insert(binary);
      return result;
    };
    return worker;
  }

  static JobRequest request(int64_t trials, const std::string& strategy = "") {
    return {.workload = {.kind = "horseshoe"},
            .mode = JobRequest::Mode::Resume,
            .budget = {trials},
            .strategy = strategy};
  }

  Answer audit() {
    JobRequest again = request(20);
    again.audit = Audit{};
    return world.answer_to(again);
  }

  WinnerRecord stored() { return world.store().winners("", /*with_binaries=*/true).at(0); }

  World world;
  int builds = 0;
  std::string padding;
  std::map<Options, std::set<std::string>> timed;
};

TEST_F(Tools, ThatNoWorkerHasCostNoTrialUnderAnyStrategy) {
  add_worker(false);
  for (int64_t trials = 20; const char* strategy : {"model", "genetic", "random", "exhaustive"}) {
    const Answer answer = world.answer_to(request(std::exchange(trials, trials + 10), strategy));
    EXPECT_EQ(answer.error, "");
    EXPECT_GE(answer.trials, 10) << strategy;
    EXPECT_THAT(answer.failures, testing::IsEmpty());
  }
  EXPECT_EQ(builds, 0);
  EXPECT_EQ(stored().binary_digest, "");
}

TEST_F(Tools, InAMixedPoolGiveAWinnerWithTheOneBinaryThatWasTimed) {
  const FakeWorker& without = add_worker(false);
  add_worker(true);
  const Answer answer = world.answer_to(request(20));
  EXPECT_TRUE(answer.winner.confirmed && is_forged(answer.winner.candidate()));
  EXPECT_THAT(timed[answer.winner.options], testing::ElementsAre(stored().binary));
  EXPECT_GT(without.trials.back().confirm_seconds, 0);
}

TEST_F(Tools, AreUsedByASearchThatBeganWithoutThem) {
  const FakeWorker& without = add_worker(false);
  const FakeClient::Job& job = world.add_client().submit(request(60, "random"));
  ASSERT_TRUE(world.run_until([&] { return without.trials.size() >= 5; }));
  add_worker(true);
  EXPECT_TRUE(is_forged(world.await(job).answers.at(0).winner.candidate()));
}

TEST_F(Tools, ThatLeaveDuringASearchLeaveItTheirBinaries) {
  add_worker(false);
  FakeWorker& with = add_worker(true);
  const FakeClient::Job& job = world.add_client().submit(request(40, "random"));
  ASSERT_TRUE(world.run_until([&] { return builds >= 4; }));
  with.kill();
  const Answer answer = world.await(job).answers.at(0);
  EXPECT_TRUE(answer.winner.confirmed && is_forged(answer.winner.candidate()));
  EXPECT_EQ(answer.trials, 40);
  EXPECT_THAT(answer.failures, testing::IsEmpty());
}

TEST_F(Tools, ThatLeaveNoBinaryLeaveASearchItsOtherCandidates) {
  padding.assign(kMostBinaryBytes, ' ');
  add_worker(false);
  FakeWorker& with = add_worker(true);
  const FakeClient::Job& job = world.add_client().submit(request(20, "random"));
  ASSERT_TRUE(world.run_until([&] { return builds >= 2; }));
  with.kill();
  const Answer answer = world.await(job).answers.at(0);
  EXPECT_TRUE(answer.winner.confirmed);
  EXPECT_FALSE(is_forged(answer.winner.candidate()));
}

TEST_F(Tools, OnOneWorkerAloneTryAFailedCandidateAgainThere) {
  add_worker(false);
  FakeWorker& with = add_worker(true);
  with.measure = [usual = with.measure](const Trial& trial, const Options& options) {
    return is_forged({options}) ? Measurement{Failure::Disturbed} : usual(trial, options);
  };
  const Answer answer = world.answer_to(request(20, "random"));
  EXPECT_TRUE(answer.winner.confirmed);
  EXPECT_TRUE(answer.failures.contains(Failure::Disturbed));
}

TEST_F(Tools, AreNotNeededToAuditAWinnerUnlessItsBinaryIsMissing) {
  FakeWorker& with = add_worker(true);
  world.answer_to(request(20));
  with.kill();
  add_worker(false);
  world.restart();
  EXPECT_EQ(audit().comparison.verdict, Comparison::Verdict::Steady);

  WinnerRecord imported = stored();
  world.store().erase(RecordType::Winners, imported.key.id());
  apply(world.store(), {{entry_of(imported)}});
  EXPECT_THAT(audit().error, testing::HasSubstr("has Hammer"));
  EXPECT_TRUE(stored().winner.confirmed && !stored().withdrawn);

  add_worker(true);
  world.pass(2);
  EXPECT_EQ(audit().error, "");
  EXPECT_EQ(stored().binary, std::to_string(builds));
}

TEST_F(Tools, GiveAPinItsOwnBinaryOrNone) {
  add_worker(true);
  JobRequest pin = request(1);
  pin.mode = JobRequest::Mode::Pin;
  pin.options = {{"size", int64_t{7}}, {"way", std::string("forged")}};
  world.answer_to(pin);
  EXPECT_THAT(timed[pin.options], testing::ElementsAre(stored().binary));
  pin.options["way"] = std::string("cast");
  world.answer_to(pin);
  EXPECT_EQ(stored().binary + stored().binary_digest, "");
}

}  // namespace
}  // namespace tuneyard::test
