// Jobs for graphs, on workers that make their times up.
#include <gmock/gmock.h>

#include "executor/aten/libtorch.h"
#include "executor/plan/plan.h"
#include "kernels/triton/compiler.h"
#include "tests/helpers/graphs.h"
#include "tests/helpers/world.h"

namespace tuneyard::test {
namespace {

using testing::HasSubstr;

int64_t generated_in(const plan::Plan& plan) {
  return std::ranges::count(plan.regions, plan::Engine::Generated, &plan::Region::engine);
}

class Plans : public testing::Test {
 protected:
  /// A fused region beats the library's, unless `judge` says otherwise.
  FakeWorker& add_worker(const std::string& library = "2.16.0") {
    Device device{cpu_class(), "gcc 12"};
    if (!library.empty()) device.set_version(aten::kLibTorch, library);
    FakeWorker& worker = world.add_worker({device});
    worker.measure_plan = [this](const Trial& trial, const std::string& text) -> Measurement {
      const plan::Plan plan = plan::read_plan(text);
      if (const auto chosen_plan = judge(trial, plan)) return *chosen_plan;
      const double seconds = 2e-3 * real(count_of(plan.regions)) - 1e-3 * real(generated_in(plan));
      return {.samples = std::vector(9, seconds)};
    };
    return worker;
  }

  static JobRequest request(int layers = 3) {
    return {.workload = layers_of(layers, 16, 64), .budget = {.trials = 12}};
  }

  static int64_t trials_of(const FakeWorker& worker, bool of_graphs) {
    return std::ranges::count(worker.trials, of_graphs,
                              [](const Trial& each) { return kind_of(each.workload).is_planned; });
  }

  World world;
  std::function<std::optional<Measurement>(const Trial&, const plan::Plan&)> judge =
      [](const Trial&, const plan::Plan&) { return std::nullopt; };
};

TEST_F(Plans, ThatHoldATritonKernelGoOnlyToWorkersThatHaveTriton) {
  const auto holds_triton = [](const Trial& trial) {
    const Kind& kind = kind_of(trial.workload);
    return kind.is_planned && std::ranges::any_of(trial.candidates, kind.needs_tool);
  };
  Device device{gpu::Target::typical("sm_80")->hardware(), "nvrtc 13.0"};
  device.set_version(aten::kLibTorch, "2.16.0");
  FakeWorker& without = world.add_worker({device});
  device.set_version(triton::kName, "3.9.0");
  FakeWorker& with = world.add_worker({device});
  without.measure_plan = with.measure_plan = add_worker().measure_plan;
  without.measure = with.measure = [](const Trial& /*trial*/, const Options& options) {
    return Measurement{.samples = {triton::is_chosen_by(options) ? 1e-4 : 1e-3}};
  };
  JobRequest job = request();
  job.device = "cuda";
  EXPECT_EQ(world.answer_to(job).error, "");
  EXPECT_TRUE(std::ranges::any_of(with.trials, holds_triton));

  with.kill();
  world.pass(2);
  job.workload = request(4).workload;
  EXPECT_EQ(world.answer_to(job).error, "");
  for (const Trial& trial : without.trials) {
    EXPECT_FALSE(std::ranges::any_of(trial.candidates, kind_of(trial.workload).needs_tool));
  }
}

TEST_F(Plans, FromABusyDeviceAreProvisionalUntilItIsQuiet) {
  FakeWorker& worker = add_worker();
  const auto quiet = worker.measure_plan;
  worker.measure = rough_timing_with(1);
  worker.measure_plan = [&](const Trial& trial, const std::string& plan) {
    Measurement result = quiet(trial, plan);
    result.is_rough = true;
    return result;
  };
  const Answer answer = world.answer_to(request());
  EXPECT_TRUE(answer.winner.provisional && answer.error.empty());
  worker.measure = timing_with(1);
  worker.measure_plan = quiet;
  const auto is_confirmed = [](const WinnerRecord& each) { return each.winner.confirmed; };
  EXPECT_TRUE(world.run_until(
      [&] { return std::ranges::all_of(world.store().winners(""), is_confirmed); }, 100));
  EXPECT_EQ(world.answer_to(request()).trials, 0);
}

TEST_F(Plans, ShareTheirRegionsWithOtherModels) {
  FakeWorker& worker = add_worker();
  const Answer first = world.answer_to(request());
  ASSERT_EQ(first.error, "");
  EXPECT_TRUE(first.winner.confirmed);
  EXPECT_EQ(generated_in(plan::read_chosen_plan(first.winner.plan).plan), 3);
  EXPECT_DOUBLE_EQ(first.winner.default_seconds, 6e-3);
  EXPECT_GE(trials_of(worker, false), 12);
  EXPECT_EQ(world.answer_to(request()).trials, 0);

  worker.trials.clear();
  EXPECT_TRUE(world.answer_to(request(5)).winner.confirmed);
  ASSERT_EQ(worker.trials.size(), 1);
  EXPECT_EQ(worker.trials[0].workload, request(5).workload);
}

TEST_F(Plans, HaveTheirKernelsTimedWithOneSetOfOutputs) {
  const FakeWorker& worker = add_worker();
  EXPECT_GT(world.answer_to(request()).trials, 0);
  EXPECT_EQ(std::ranges::count_if(worker.trials, &Trial::rotates_outputs), 0);
}

TEST_F(Plans, AreConfirmedEndToEnd) {
  add_worker();
  judge = [](const Trial& trial, const plan::Plan& plan) -> std::optional<Measurement> {
    if (trial.workload != request().workload || generated_in(plan) == 0) return std::nullopt;
    return Measurement{.samples = std::vector(9, 1.0)};
  };
  EXPECT_EQ(generated_in(plan::read_chosen_plan(world.answer_to(request()).winner.plan).plan), 0);
}

TEST_F(Plans, NeverHaveARegionThatWasWrong) {
  add_worker();
  judge = [](const Trial&, const plan::Plan& plan) -> std::optional<Measurement> {
    if (generated_in(plan) == 0) return std::nullopt;
    return Measurement{Failure::WrongResult, "it is off"};
  };
  const Answer answer = world.answer_to(request());
  EXPECT_EQ(generated_in(plan::read_chosen_plan(answer.winner.plan).plan), 0);
  EXPECT_GT(answer.failures.at(Failure::WrongResult), 0);

  judge = [](const Trial&, const plan::Plan&) { return Measurement{Failure::WrongResult, "off"}; };
  const Answer none = world.answer_to({.workload = layers_of(2, 8, 8), .budget = {.trials = 4}});
  EXPECT_THAT(none.error, HasSubstr("every way to run '0/linear' has failed"));
  EXPECT_EQ(none.winner.plan, "");
}

TEST_F(Plans, AreRacedOnlyWhereLibTorchIs) {
  const FakeWorker& bare = add_worker("");
  const FakeClient::Job& job = world.add_client().submit(request());
  ASSERT_TRUE(world.run_until([&] { return !job.progress.note.empty(); }));
  EXPECT_THAT(job.progress.note, HasSubstr("no worker has LibTorch"));
  const FakeWorker& equipped = add_worker();
  EXPECT_TRUE(world.await(job).answers.at(0).winner.confirmed);
  EXPECT_EQ(trials_of(bare, true), 0);
  EXPECT_GT(trials_of(bare, false), 0);
  EXPECT_GT(trials_of(equipped, true), 0);
}

TEST_F(Plans, GoToNoWorkerThatDoesNotKnowTheirKind) {
  const FakeWorker& earlier =
      world.add_worker({{cpu_class(), "gcc 12", {"libtorch=2.16.0"}, {"kernel"}}});
  const FakeClient::Job& job = world.add_client().submit(request());
  ASSERT_TRUE(world.run_until([&] { return !job.progress.note.empty(); }));
  EXPECT_THAT(job.progress.note, HasSubstr("upgrade them"));
  add_worker();
  EXPECT_TRUE(world.await(job).answers.at(0).winner.confirmed);
  EXPECT_EQ(trials_of(earlier, true), 0);
  EXPECT_GT(trials_of(earlier, false), 0);
}

TEST(Kinds, DoNotWaitForASecondOpinionFromAWorkerThatLacksThem) {
  World world;
  world.add_worker({{cpu_class(), "gcc 12", {}, {"template"}}});
  world.add_worker().measure = [](const Trial& trial, const Options& options) {
    const bool crashes = trial.best_seconds > 0 && trial.confirm_seconds == 0 &&
                         options == trial.candidates[0].options;
    return crashes ? Measurement{Failure::Crash} : timing_with(1)(trial, options);
  };
  const Answer answer = world.answer_to(request_for({4}));
  EXPECT_TRUE(answer.winner.confirmed);
  EXPECT_EQ(answer.failures.at(Failure::Crash), 3);
}

TEST_F(Plans, OutlastARestartAtAnyPoint) {
  const FakeWorker& worker = add_worker();
  const FakeClient::Job& job = world.add_client().submit(request());
  for (size_t seen = 1; !job.outcome; seen = worker.trials.size() + 2) {
    ASSERT_LT(seen, 100);
    ASSERT_TRUE(world.run_until([&] { return job.outcome || worker.trials.size() > seen; }));
    world.restart();
  }
  EXPECT_TRUE(job.outcome->answers.at(0).winner.confirmed);
}

TEST_F(Plans, StopTheirPartsWhenCancelled) {
  const FakeWorker& worker = add_worker();
  FakeClient& client = world.add_client();
  const FakeClient::Job& job =
      client.submit({.workload = request().workload, .budget = {.trials = 5000}});
  ASSERT_TRUE(world.run_until([&] { return trials_of(worker, false) > 3; }));
  client.cancel(job);
  world.await(job);
  world.pass(10);
  const size_t measured = worker.trials.size();
  world.pass(10);
  EXPECT_EQ(worker.trials.size(), measured);
}

}  // namespace
}  // namespace tuneyard::test
