// A model's call on emulated GPUs: it is only queued, and can be captured in a graph.
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "executor/kernel_executor.h"
#include "executor/plan/plan_executor.h"
#include "planner/planner.h"
#include "tests/api/gpu_caller.h"
#include "tests/helpers/graphs.h"
#include "tests/helpers/kernels.h"
#include "tuneyard/model.h"

namespace tuneyard::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;
using testing::StartsWith;
using testing::ThrowsMessage;

/// Three layers, each of which swaps two numbers, doubles them and drops what is negative.
class ModelHandOff : public GpuCaller {
 protected:
  void SetUp() override {
    GpuCaller::SetUp();
    if (IsSkipped()) return;
    try {
      aten::LibTorch::open();
    } catch (const Error& error) {
      return skip_for_lack_of_toolkit(error.what());
    }
    layers = layers_of(3, 1, 2, "{}", fmt::format("{}:1", GetParam()));
    for (int i = 0; i < 3; ++i) weights.push_back(on_gpu({0, 2, 2, 0}, {2, 2}));
    x = on_gpu({1, 3}, {1, 2});
  }

  tt::Model compile(const std::string& config = "{}") {
    return tt::compile(layers.source.text, weights, config, {.level = 0});
  }

  plan::Strided view(const DLTensor& tensor) const {
    return {static_cast<std::byte*>(tensor.data), {2, 1}, fmt::format("{}:1", GetParam())};
  }

  /// The plan that ranks first, with each kernel's source passed through `edit`.
  plan::PlanExecutor& load(bool is_replayed,
                           const std::function<std::string(const std::string&)>& edit) {
    const LocalDevice gpu = devices_of(GetParam())[1];
    plan::PlanSpace plan_space(graph::analyse_graph(layers).graph, {},
                               {{"cpu", cpu_class()}, {plan::name_of(gpu), gpu.hardware, false}});
    std::vector<plan::RankedPlan> ranked = rank_plans(plan_space);
    std::vector<int> finalists{0};
    add_replays(plan_space, ranked, finalists);
    const plan::Program scheduled =
        schedule(plan_space.lowerings, ranked[finalists.at(is_replayed ? 1 : 0)].plan);
    const Compile builder = make_compile(find_toolchain(gpu.hardware, program()), binaries.path());
    loaded = std::make_unique<plan::PlanExecutor>(
        scheduled, std::vector<LocalDevice>{{{cpu_class()}}, gpu},
        plan::build(
            scheduled, [&](const auto&, const auto& source) { return builder(edit(source)); }, 1),
        aten::LibTorch::open());
    loaded->set_weights({view(weights[0]), view(weights[1]), view(weights[2])});
    return *loaded;
  }

  void TearDown() override {
    loaded.reset();
    GpuCaller::TearDown();
  }

  /// From now on, the stream hands out memory that the caller has allocated beforehand.
  void give_memory() {
    static constexpr int64_t kBytes = 1 << 16;
    pool = static_cast<std::byte*>(allocate(kBytes));
    stream.allocate = [this](int64_t bytes) {
      EXPECT_LE(used + bytes, kBytes);
      return pool + std::exchange(used, used + round_up(bytes, 256));
    };
  }

  TemporaryFolder binaries;
  std::unique_ptr<plan::PlanExecutor> loaded;
  Workload layers;
  std::vector<DLTensor> weights;
  DLTensor x{.device = {kDLCPU, 0}};
  std::byte* pool = nullptr;
  int64_t used = 0;
};

INSTANTIATE_TEST_SUITE_P(Both, ModelHandOff, testing::Values("cuda", "hip"));

TEST_P(ModelHandOff, OnlyQueuesItsKernelsOnTheCallersStreamAndThread) {
  const tt::Model model = compile();
  give_memory();
  const void* device_before = current_device();
  std::vector<tt::OwnedTensor> results;
  control("threads");
  const std::vector<std::string> queued = queued_by([&] { results = model.run({x}, stream); });
  EXPECT_THAT(queued, SizeIs(3));
  EXPECT_THAT(queued, Each(StartsWith(on_stream("tuneyard_kernel"))));
  EXPECT_THAT(split(read_value(control_file("threads")), '\n'), Each(std::to_string(gettid())));
  EXPECT_EQ(current_device(), device_before);
  EXPECT_LT(static_cast<size_t>(static_cast<std::byte*>(results[0].data) - pool), used);
  EXPECT_EQ(read(results[0].data, 2), Floats({24, 8}));
}

TEST_P(ModelHandOff, SaysWhyTheOtherDevicesAreLeftOut) {
  EXPECT_THAT(compile().explain(), HasSubstr(fmt::format("the model stays on {}:1", GetParam())));
}

TEST_P(ModelHandOff, IsCapturedAndReplayedOnNewDataAndNewWeights) {
  const tt::Model model = compile();
  give_memory();
  std::vector<tt::OwnedTensor> results;
  control("launches");
  EXPECT_FALSE(Json::parse(model.report())["captured"]);
  const auto replay = captured([&] { results = model.run({x}, stream); });
  EXPECT_TRUE(Json::parse(model.report())["captured"]);
  EXPECT_EQ(read_value(control_file("launches")), "");
  replay();
  EXPECT_EQ(read(results[0].data, 2), Floats({24, 8}));
  write(x.data, {5, -1});
  replay();
  EXPECT_EQ(read(results[0].data, 2), Floats({0, 40}));
  write(weights[1].data, {1, 0, 0, 1});
  replay();
  EXPECT_EQ(read(results[0].data, 2), Floats({20, 0}));
}

TEST_P(ModelHandOff, RefusesAWeightOnAnotherDeviceUnlessItIsFrozen) {
  Floats on_host{1, 0, 0, 1};
  weights[1].data = on_host.data();
  weights[1].device = {kDLCPU, 0};
  EXPECT_THAT([&] { compile(); }, ThrowsMessage<std::invalid_argument>(HasSubstr("on cpu")));
  const tt::Model model = compile(R"({"freeze_weights": true})");
  give_memory();
  std::vector<tt::OwnedTensor> results;
  const auto replay = captured([&] { results = model.run({x}, stream); });
  replay();
  EXPECT_EQ(read(results[0].data, 2), Floats({4, 12}));
  on_host = {0, 2, 2, 0};
  weights[1].data = on_host.data();
  model.set_weights(weights);
  replay();
  EXPECT_EQ(read(results[0].data, 2), Floats({24, 8}));
}

TEST_P(ModelHandOff, WithoutAnAllocatorKeepsEachStreamsMemoryApart) {
  const tt::Model model = compile();
  EXPECT_THAT([&] { captured([&] { model.run({x}, stream); }); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("once on the stream")));
  const void* on_own_stream = model.run({x}, stream)[0].data;
  // That result has been dropped, but its stream may still be reading it.
  EXPECT_NE(model.run({x})[0].data, on_own_stream);
  std::vector<tt::OwnedTensor> results;
  const auto replay = captured([&] { results = model.run({x}, stream); });
  const tt::OwnedTensor later = model.run({on_gpu({1, 1}, {1, 2})}, stream)[0];
  replay();
  EXPECT_EQ(read(results[0].data, 2), Floats({24, 8}));
  EXPECT_EQ(read(later.data, 2), Floats({8, 8}));
}

TEST_P(ModelHandOff, AReplayedPlanIsOneGraphBetweenTwoCopies) {
  layers.source.text = plan::with_frozen_weights(layers.source.text, false);
  plan::PlanExecutor& executor = load(true, [](const std::string& source) { return source; });
  const plan::Memory first = executor.run({view(x)}, {stream.handle})[0];
  const DLTensor other = on_gpu({5, -1}, {1, 2});
  plan::Memory second;
  EXPECT_THAT(queued_by([&] { second = executor.run({view(other)}, {stream.handle})[0]; }),
              ElementsAre(on_stream("copy"), on_stream("graph"), on_stream("copy")));
  EXPECT_EQ(read(first.data, 2), Floats({24, 8}));
  EXPECT_EQ(read(second.data, 2), Floats({0, 40}));
  // The graph's memory is shared, so another stream waits for that call, on the device.
  EXPECT_THAT(queued_by([&] { executor.run({view(x)}); }),
              ElementsAre("1 0 event", "1 0 copy", "1 0 graph", "1 0 copy"));
  write(weights[1].data, {1, 0, 0, 1});
  EXPECT_EQ(read(executor.run({view(x)}, {stream.handle})[0].data, 2), Floats({4, 12}));
}

TEST_P(ModelHandOff, APoisonedCallShowsWhatItsKernelsLeaveUnwritten) {
  plan::PlanExecutor& executor = load(false, [](const std::string& source) {
    if (source.find("tuneyard_kernel0(") == std::string::npos) return source;
    const size_t body = source.find('{', source.find("tuneyard_kernel0("));
    return source.substr(0, body) + "{ return;" + source.substr(body + 1);
  });
  // The next call gets the same block.
  write(executor.run({view(x)}, {stream.handle})[0].data, {24, 8});
  EXPECT_EQ(read(executor.run({view(x)}, {stream.handle})[0].data, 2), Floats({24, 8}));
  const plan::Invocation poisoned{.stream = stream.handle, .is_poisoned = true};
  EXPECT_THAT(read(executor.run({view(x)}, poisoned)[0].data, 2), Each(testing::IsNan()));
}

}  // namespace
}  // namespace tuneyard::test
