// Plans, with times that the tests make up.
#include "planner/planner.h"

#include <gmock/gmock.h>

#include <set>

#include "executor/plan/reference.h"
#include "planner/peak_probe.h"
#include "planner/placement.h"
#include "planner/simulator.h"
#include "tests/helpers/gpus.h"
#include "tests/helpers/graphs.h"
#include "tests/helpers/kernels.h"

namespace tuneyard::plan {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int kLayers = 6;
constexpr int64_t kWidth = 128;
constexpr int64_t kWeightBytes = 4 * kWidth * kWidth;

Machine cpu_alone() { return {{"cpu", test::cpu_class()}}; }

Machine with_gpus() {
  return {
      cpu_alone()[0], {"cuda:0", test::gpu_class("sm_80")}, {"hip:0", test::gpu_class("gfx90a")}};
}

/// A layer takes 10 ms on the CPU, 1 on the first GPU and 1.2 on the second, and half as long again
/// in the library. A transfer takes 0.1.
PlanSpace plan_space_for(const std::string& config, const Machine& machine = with_gpus()) {
  const Workload workload = test::layers_of(kLayers, 8, kWidth, config);
  PlanSpace plan_space(graph::analyse_graph(workload).graph,
                       PlanConfig::from_scalars(workload.scalars), machine);
  for (Decision& decision : plan_space.decisions) {
    const double fused = std::array{10e-3, 1e-3, 1.2e-3}.at(decision.place);
    for (Variant& variant : decision.variants)
      variant.cost = {variant.is_fused() ? fused : 1.5 * fused, true};
  }
  for (TransferCost& link : plan_space.links) link = {1e-4, 1e18, true};
  return plan_space;
}

Plan best_for(const std::string& config, const Machine& machine = with_gpus()) {
  PlanSpace plan_space = plan_space_for(config, machine);
  return rank_plans(plan_space)[0].plan;
}

std::set<std::string> devices_of(const Plan& plan) {
  std::set<std::string> names;
  for (const Region& region : plan.regions) names.insert(plan.machine[region.place].name);
  return names;
}

std::string with_budget(int64_t bytes, const char* more = "") {
  return fmt::format(R"({{"vram_budget_bytes": {}{}}})", bytes, more);
}

TEST(Planner, RacesAndTunesRepeatedLayersOnce) {
  const PlanSpace plan_space = plan_space_for("{}", cpu_alone());
  EXPECT_EQ(plan_space.groups.size(), kLayers);
  ASSERT_EQ(plan_space.decisions.size(), 1);
  EXPECT_EQ(plan_space.decisions[0].uses, kLayers);
  EXPECT_THAT(stakes_of(plan_space), ElementsAre(testing::DoubleEq(kLayers * 10e-3), 0, 0));
}

TEST(Planner, StakesOnlyTheTimeAboveTheRoofline) {
  const PlanSpace plan_space = plan_space_for("{}", cpu_alone());
  const double rate = 2 * 8 * kWidth * kWidth / 10e-3;
  EXPECT_NEAR(stakes_of(plan_space, 4 * rate)[0], kLayers * 7.5e-3, 1e-4);
  EXPECT_NEAR(stakes_of(plan_space, rate / 2)[0], kLayers * 0.5e-3, 1e-9);
  EXPECT_FALSE(PeakProbe::is_needed_for(plan_space));
}

TEST(Planner, TunesNothingWhereALayerIsFarBehind) {
  const PlanSpace plan_space = plan_space_for("{}");
  const std::vector<double> stakes = stakes_of(plan_space);
  for (const Decision& decision : plan_space.decisions)
    EXPECT_EQ(stakes[decision.variants[0].parts[0].kernel] > 0, decision.place != kHost);
}

PlanSpace plan_space_on_gpu(int64_t width, const std::string& config = "{}") {
  const Workload workload = test::layers_of(kLayers, 8, width, config, "cuda:0");
  return {graph::analyse_graph(workload).graph, PlanConfig::from_scalars(workload.scalars),
          with_gpus()};
}

TEST(Planner, KeepsAModelOnTheGpuThatHasItsTensorsUnlessItIsToldOtherwise) {
  PlanSpace plan_space = plan_space_on_gpu(kWidth);
  for (const RankedPlan& each : rank_plans(plan_space))
    EXPECT_THAT(devices_of(each.plan), ElementsAre("cuda:0"));
  PlanSpace steered =
      plan_space_on_gpu(kWidth, R"({"overrides": {"0/linear": {"device": "cpu"}}})");
  EXPECT_THAT(devices_of(rank_plans(steered)[0].plan), testing::Contains("cpu"));
}

TEST(Planner, RacesAPlanAsAGraphTooIfItStaysOnOneGpu) {
  const auto replays_among = [](PlanSpace plan_space) {
    std::vector<RankedPlan> ranked = rank_plans(plan_space);
    std::vector<int> finalists{0};
    add_replays(plan_space, ranked, finalists);
    return std::ranges::count_if(finalists, [&](int i) { return ranked[i].plan.is_replayed; });
  };
  EXPECT_EQ(replays_among(plan_space_on_gpu(kWidth)), 1);
  EXPECT_EQ(replays_among(plan_space_on_gpu(kWidth, R"({"objective": "throughput"})")), 0);
  EXPECT_EQ(replays_among(plan_space_for("{}")), 0);  // Its input comes from the host.
}

TEST(Planner, TimesKernelsColdIfTheWeightsDoNotFitInTheCache) {
  using testing::Each;
  using testing::Field;
  EXPECT_THAT(plan_space_on_gpu(kWidth).kernels, Each(Field(&KernelChoice::is_cold, false)));
  EXPECT_THAT(plan_space_on_gpu(4096).kernels, Each(Field(&KernelChoice::is_cold, true)));
}

TEST(Planner, LetsAPlanStrayAsTf32DoesOnlyWhereLibTorchMayUseIt) {
  const auto share_for = [](const char* executor, const std::string& precision) {
    PlanSpace plan_space =
        plan_space_on_gpu(kWidth, fmt::format(R"({{"executors": ["{}"]}})", executor));
    const Program program = schedule(plan_space.lowerings, rank_plans(plan_space)[0].plan);
    return tolerances_of(program, precision)[program.graph->results[0]].share();
  };
  EXPECT_LT(share_for("torch", ""), 1e-4);
  EXPECT_GT(share_for("torch", "matmul=high"), 7e-3);
  EXPECT_LT(share_for("torch", "matmul=high"), 2e-2);
  EXPECT_EQ(share_for("generated", "matmul=high"), share_for("torch", ""));
}

TEST(Planner, CountsEachTermAsARoundingWhereLibTorchSumsInFloat16) {
  PlanSpace plan_space = plan_space_on_gpu(kWidth, R"({"executors": ["torch"]})");
  Program program = schedule(plan_space.lowerings, rank_plans(plan_space)[0].plan);
  graph::Graph halves = *program.graph;
  for (graph::Value& value : halves.values) value.type = "float16";
  program.graph = std::make_shared<const graph::Graph>(halves);
  const int product = halves.nodes[0].outputs[0];
  const double usual = tolerances_of(program, "")[product].roundings;
  EXPECT_LT(usual, 10);
  EXPECT_NEAR(tolerances_of(program, "fp16_accumulation=1")[product].roundings - usual, kWidth, 2);
}

TEST(Planner, ChoosesAnotherPlanForEachObjective) {
  EXPECT_THAT(devices_of(best_for("{}")), ElementsAre("cuda:0"));
  EXPECT_THAT(devices_of(best_for(R"({"objective": "throughput"})")),
              ElementsAre("cuda:0", "hip:0"));
  // On a GPU the weights would be there twice.
  EXPECT_THAT(devices_of(best_for(R"({"objective": "memory"})")), ElementsAre("cpu"));
  EXPECT_THAT(devices_of(best_for(R"({"objective": "balanced"})")), ElementsAre("cuda:0"));
  EXPECT_THAT(
      devices_of(best_for(
          R"({"objective": "weighted", "objective_weights": {"latency": 1, "memory": 50}})")),
      ElementsAre("cpu"));
  // With one request at a time, a pipeline gains nothing.
  EXPECT_THAT(devices_of(best_for(R"({"objective": "throughput", "target_inflight_requests": 1})")),
              ElementsAre("cuda:0"));
}

TEST(Planner, MixesTermsWithoutTheirUnits) {
  const PlanConfig balanced{.objective = Objective::Balanced};
  const std::vector<double> scores = scores_of({{1, 1, 3}, {2, 2, 1}}, balanced);
  EXPECT_THAT(scores, testing::Pointwise(testing::DoubleNear(1e-6), {2.0, 1.5}));
  EXPECT_THAT(scores_of({{1e-6, 1e-6, 3e9}, {2e-6, 2e-6, 1e9}}, balanced),
              testing::Pointwise(testing::DoubleNear(1e-6), scores));
}

TEST(Planner, SpillsWhatIsOverABudgetToTheNextDevice) {
  // A weight takes three times as long to upload as its layer takes on the CPU.
  const auto best_over_slow_links = [](const char* more) {
    PlanSpace plan_space = plan_space_for(with_budget(3 * kWeightBytes - 1, more));
    for (TransferCost& link : plan_space.links) link.bytes_per_second = kWeightBytes / 30e-3;
    return rank_plans(plan_space)[0].plan;
  };
  EXPECT_THAT(devices_of(best_over_slow_links("")), ElementsAre("cpu", "cuda:0", "hip:0"));
  EXPECT_THAT(devices_of(best_over_slow_links(R"(, "allow_mixed_vendor": false)")),
              ElementsAre("cpu", "cuda:0"));
  PlanSpace plan_space = plan_space_for(with_budget(kWeightBytes, R"(, "allow_cpu": false)"));
  EXPECT_THAT([&] { rank_plans(plan_space); },
              ThrowsMessage<InputError>(HasSubstr("vram_budget_bytes")));
}

TEST(Planner, StreamsBehindTheWorkAndKeepsWhatTheBudgetHasRoomFor) {
  const Machine machine{cpu_alone()[0], with_gpus()[1]};
  const auto program_for = [&](int64_t weights) {
    const int64_t budget = weights * kWeightBytes + kWeightBytes * 3 / 4;
    PlanSpace plan_space = plan_space_for(with_budget(budget, R"(, "allow_cpu": false)"), machine);
    Plan plan = rank_plans(plan_space)[0].plan;
    EXPECT_EQ(read_plan(plan.essence()).essence(), plan.essence());
    Program program = schedule(plan_space.lowerings, std::move(plan));
    EXPECT_LE(program.footprints[1].peak(1), budget);
    return program;
  };
  // The input, the first weight and the result take 0.1 ms each, which nothing can hide.
  const Program two = program_for(2);
  EXPECT_EQ(two.footprints[1].weights / kWeightBytes, 0);
  EXPECT_NEAR(simulate(two, {}).latency, kLayers * 1e-3 + 3 * 1e-4, 1e-5);
  EXPECT_GE(program_for(4).footprints[1].weights / kWeightBytes, 2);
  // With room for one weight, uploads and kernels take turns.
  EXPECT_NEAR(simulate(program_for(1), {}).latency, kLayers * 1.1e-3 + 2 * 1e-4, 1e-5);
  EXPECT_TRUE(program_for(kLayers).plan.streaming.empty());
}

TEST(Schedule, RefusesToStreamWhatIsNoWeight) {
  PlanSpace plan_space = plan_space_for("{}", cpu_alone());
  Plan plan = rank_plans(plan_space)[0].plan;
  for (const int root : {plan_space.lowerings.graph()->inputs[0], -1, 1000}) {
    plan.streaming[kHost].roots = {root};
    EXPECT_THROW(schedule(plan_space.lowerings, plan), InputError);
  }
}

TEST(Planner, KeepsABudgetToTheByte) {
  PlanSpace plan_space = plan_space_for("{}");
  const Plan unbounded = rank_plans(plan_space)[0].plan;
  const int64_t need = schedule(plan_space.lowerings, unbounded).footprints[1].peak(1);
  EXPECT_EQ(best_for(with_budget(need)).essence(), unbounded.essence());
  const Plan bounded = best_for(with_budget(need - 1));
  EXPECT_NE(bounded.essence(), unbounded.essence());
  EXPECT_LT(schedule(plan_space.lowerings, bounded).footprints[1].peak(1), need);
}

TEST(Planner, LetsTheTimeOfTheWholeOverruleThoseOfItsParts) {
  PlanSpace plan_space = plan_space_for("{}", cpu_alone());
  std::vector<RankedPlan> ranked = rank_plans(plan_space);
  ASSERT_FALSE(ranked[0].is_all_library());
  for (const int finalist : finalists_among(ranked, plan_space.config))
    ranked[finalist].measured_seconds = ranked[finalist].is_all_library() ? 0.09 : 0.18;
  const ChosenPlan chosen_plan = read_chosen_plan(to_text(decide(ranked, plan_space.config)));
  EXPECT_EQ(chosen_plan.plan.name, "all in the library, on cpu");
  EXPECT_TRUE(chosen_plan.cost.is_measured);
  EXPECT_EQ(chosen_plan.runners_up.at(0).reason, "it takes 2.00x as long");
}

TEST(Simulator, OverlapsDevicesAndWaitsForTransfers) {
  PlanSpace plan_space = plan_space_for(R"({"target_inflight_requests": 8})");
  const Program program = schedule(
      plan_space.lowerings, plan_of(plan_space, {"", {1, 1, 1, 2, 2, 2}}, Preference::Fused));
  // Up, across by way of the host, and down.
  EXPECT_EQ(std::ranges::count_if(program.steps, &Step::is_transfer), 4);
  const Simulation simulation = simulate(program, plan_space.config);
  EXPECT_NEAR(simulation.latency, 3 * 1e-3 + 3 * 1.2e-3 + 4 * 1e-4, 1e-5);
  EXPECT_NEAR(simulation.interval, 3 * 1.2e-3, 1e-5);
  for (size_t i = 1; i < program.steps.size(); ++i)
    EXPECT_GE(simulation.events[i].start, simulation.events[i - 1].end);
}

TEST(Schedule, ReusesBuffersAndRefusesAPlanForAnotherGraph) {
  PlanSpace plan_space = plan_space_for("{}", cpu_alone());
  Plan plan = rank_plans(plan_space)[0].plan;
  EXPECT_EQ(schedule(plan_space.lowerings, plan).footprints[kHost].arena, 2 * 4 * 8 * kWidth);
  std::swap(plan.regions[0], plan.regions[1]);
  EXPECT_THROW(schedule(plan_space.lowerings, plan), InputError);
  plan.regions.pop_back();
  EXPECT_THROW(schedule(plan_space.lowerings, plan), InputError);
}

/// Layers of one row, whose weights take 1 MiB each, on a CPU whose last cache has 4.
PlanSpace decoder_on(const std::string& model, int layers) {
  Machine machine = cpu_alone();
  machine[kHost].hardware.speed["model"] = model;
  machine[kHost].hardware.speed["l3_kib"] = "4096";
  const Workload workload = test::layers_of(layers, 1, 512);
  return {graph::analyse_graph(workload).graph, PlanConfig::from_scalars(workload.scalars),
          machine};
}

int64_t nontemporal_regions(const Plan& plan) {
  return std::ranges::count_if(plan.regions, [](const Region& each) {
    return each.options.contains("nontemporal") &&
           each.options.at("nontemporal") == OptionValue(true);
  });
}

TEST(NontemporalReads, AreAssumedToPayOnlyWhereKnownAndForWeightsBeyondTheCache) {
  for (const auto& [model, layers, expected] :
       {std::tuple("AMD EPYC", 12, 12), std::tuple("AMD EPYC", 6, 0), std::tuple("Other", 12, 0)}) {
    PlanSpace space = decoder_on(model, layers);
    EXPECT_EQ(nontemporal_regions(decide_without_measuring(space).plan), expected) << model;
  }
}

TEST(NontemporalReads, AreRacedOnAnyCpuWithTheTunedOptionsAndWithout) {
  PlanSpace space = decoder_on("Other", 12);
  const RankedPlan untuned = rank_plans(space)[0];
  for (KernelChoice& kernel : space.kernels) kernel.options = {{"unroll", int64_t{2}}};
  std::vector<RankedPlan> ranked = rank_plans(space);
  std::vector<int> finalists{0};
  add_nontemporal(space, untuned, ranked, finalists);
  std::vector<std::pair<int64_t, size_t>> found;
  found.reserve(finalists.size());
  for (const int each : finalists)
    found.emplace_back(nontemporal_regions(ranked[each].plan),
                       ranked[each].plan.regions[0].options.count("unroll"));
  EXPECT_THAT(found, ElementsAre(std::pair(0, 1), std::pair(12, 1), std::pair(12, 0)));
}

}  // namespace
}  // namespace tuneyard::plan
