#include <gmock/gmock.h>

#include <set>

#include "kernels/mapper.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"

namespace tuneyard::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::Not;

std::unique_ptr<Mapper> suite_mapper(const std::string& entry, const Sizes& sizes,
                                     const std::string& isa = "avx2") {
  return make_mapper(analyse(suite_workload(entry, sizes)).kernel, cpu_class(isa));
}

std::unique_ptr<Mapper> matmul(const std::string& isa = "avx2") {
  return suite_mapper("matmul", {{"M", 300}, {"K", 400}, {"N", 500}}, isa);
}

std::string code_for(const Mapper& mapper, const Options& options) {
  return mapper.generate(mapper.space().point_of(options));
}

TEST(Space, RefusesWrongOptionsWithTheChoices) {
  const auto mapper = matmul();
  const auto refusal_of = [&](const Options& options) {
    return refusal([&] { mapper->space().point_of(options); });
  };
  EXPECT_THAT(refusal_of({{"s0.thread", 1}}), HasSubstr("did you mean 's0.threads'?"));
  EXPECT_THAT(refusal_of({{"s0.threads", 4}}), HasSubstr("cannot be 4; choose from 1, 2, 3"));
  EXPECT_THAT(refusal_of({{"s0.threads", "2"s}}), HasSubstr("cannot be \"2\""));
  EXPECT_THAT(refusal_of({{"s0.vector_bits", 512}}), HasSubstr("choose from 128, 256"));
  EXPECT_THAT(refusal_of({{"s0.a0.registers", 8}, {"s0.a1.registers", 8}}),
              HasSubstr("more than this CPU's 16 registers"));
}

TEST(Space, SamplesAreLegalAndSurviveBeingWrittenOut) {
  const auto mapper = suite_mapper("attention", {{"H", 2}, {"T", 100}, {"D", 24}});
  const Space& space = mapper->space();
  Random random(1);
  std::set<Point> seen;
  for (int i = 0; i < 200; ++i) {
    const Point point = space.sample(random);
    EXPECT_EQ(space.point_of(space.options_at(point)), point);
    seen.insert(point);
  }
  EXPECT_EQ(seen.size(), 200);
  for (const Point& point : space.suggestions)
    EXPECT_EQ(space.try_point_of(space.options_at(point)), point);
}

TEST(Space, EveryParameterCanChangeTheCode) {
  for (const auto& mapper :
       {matmul(), suite_mapper("feed_forward", {{"B", 50}, {"D", 60}, {"H", 70}})}) {
    expect_every_parameter_to_matter(*mapper);
  }
}

TEST(Space, RefusesAPackThatWouldTakeLongToCompile) {
  const auto mapper =
      suite_mapper("matmul_transposed", {{"M", 64}, {"K", 64}, {"N", 320}}, "avx512");
  Options options{
      {"s0.vector", "a1"s}, {"s0.a0.registers", 1}, {"s0.a1.registers", 10}, {"s0.pack1", "none"s}};
  EXPECT_TRUE(mapper->space().try_point_of(options));
  options["s0.pack1"] = "tile"s;
  EXPECT_THAT(refusal([&] { mapper->space().point_of(options); }), HasSubstr("too large"));
}

TEST(Guide, ReplansAreLegalAndStakesFollowTheSlowStage) {
  const auto mapper =
      suite_mapper("mlp3", {{"B", 64}, {"I", 1024}, {"J", 512}, {"K", 16}, {"L", 8}});
  const Space& space = mapper->space();
  Random random(1);
  for (const Point& from : {space.default_point(), space.naive, space.sample(random)}) {
    const std::vector<Point> replans = space.guide.replans(from);
    EXPECT_GT(replans.size(), 10);
    for (const Point& each : replans)
      EXPECT_TRUE(space.is_legal(each) && space.canonical(each) == each);
  }
  EXPECT_GT(space.guide.estimate(space.naive), 10 * space.guide.estimate(space.default_point()));
  const std::vector<double> stakes = space.guide.stakes(space.default_point());
  const auto stake_of = [&](const std::string& name) {
    return stakes.at(std::ranges::find(space.parameters, name, &Parameter::name) -
                     space.parameters.begin());
  };
  EXPECT_GT(stake_of("s0.unroll"), 5 * stake_of("s4.unroll"));
}

TEST(DefaultSchedule, StreamsLargeWeightsAndPacksTheActivations) {
  const auto mapper =
      suite_mapper("matmul_transposed", {{"M", 96}, {"K", 640}, {"N", 2560}}, "avx512");
  const Options options = mapper->space().options_at(mapper->space().default_point());
  EXPECT_EQ(options.at("s0.vector"), OptionValue("a0"s));
  EXPECT_EQ(options.at("s0.pack1"), OptionValue("none"s));
}

TEST(DefaultSchedule, UsesEachInstructionSetsVectorsAndThreads) {
  for (const auto& [isa, vector] : std::map<std::string, std::string>{
           {"avx512", "f32x16"}, {"avx2", "f32x8"}, {"neon", "f32x4"}}) {
    const auto mapper = matmul(isa);
    EXPECT_THAT(code_for(*mapper, {}), testing::AllOf(HasSubstr("= multiply_add_" + vector),
                                                      HasSubstr("parallel(pool, 3,")));
    EXPECT_THAT(mapper->generate(mapper->space().naive),
                testing::AllOf(Not(HasSubstr("vector_size")), Not(HasSubstr("parallel(pool"))));
  }
}

TEST(DefaultSchedule, KeepsATinyKernelOnOneThread) {
  EXPECT_THAT(code_for(*suite_mapper("matmul", {{"M", 3}, {"K", 4}, {"N", 5}}), {}),
              Not(HasSubstr("parallel(pool")));
}

TEST(DefaultSchedule, SplitsALoneSumOverThreads) {
  const auto mapper = make_mapper(
      analyse(workload("def f(float(N) A) -> (S) { S +=! A(i) }", {{"N", 1 << 22}})).kernel,
      cpu_class());
  EXPECT_THAT(code_for(*mapper, {}), HasSubstr("parallel(pool, 3,"));
}

TEST(DefaultSchedule, FusesSoftmaxIntoOnePassWithVectorisedExp) {
  const std::string code = code_for(*suite_mapper("softmax", {{"N", 1024}, {"D", 1024}}), {});
  EXPECT_THAT(code, testing::AllOf(HasSubstr("= exp_f32x8("), Not(HasSubstr("expf")),
                                   Not(HasSubstr("phase1"))));
}

TEST(Fusion, AnEpilogueNeedsNoMemoryOfItsOwn) {
  const auto mapper = make_mapper(
      analyse(workload("def f(float(M,K) A) -> (Y) { T(m) +=! A(m,k)  Y(m) = tanh(T(m)) }",
                       {{"M", 9}, {"K", 9}}))
          .kernel,
      cpu_class());
  EXPECT_THAT(code_for(*mapper, {{"s1.place", "epilogue"s}}),
              HasSubstr("tuneyard_scratch_bytes = 0;"));
  EXPECT_THAT(code_for(*mapper, {{"s1.place", "separate"s}}),
              Not(HasSubstr("tuneyard_scratch_bytes = 0;")));
}

TEST(Addresses, AreSixtyFourBitsWideInATensorThatNeedsIt) {
  // Only two pages of the 8 GiB are ever touched.
  const Kernel kernel = analyse(workload("def f(int8(M,N) A) -> (O) { O(i) = A(65535*i, 7) }",
                                         {{"M", 65536}, {"N", 131072}}))
                            .kernel;
  const Tensor huge = Tensor::allocate(kernel.tensors[0]);
  huge.set({0, 7}, {3});
  huge.set({65535, 7}, {4});
  EXPECT_EQ(values_of(compile_default(kernel)->run({huge})[0]), Numbers({3, 4}));
}

}  // namespace
}  // namespace tuneyard::test
