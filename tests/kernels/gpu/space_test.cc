#include <gmock/gmock.h>

#include "kernels/gpu/module.h"
#include "support/text.h"
#include "tests/helpers/gpus.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"

namespace tuneyard::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const Sizes kSquare{{"M", 1024}, {"K", 1024}, {"N", 1024}};

std::unique_ptr<Mapper> mapper_for(const Workload& kernel,
                                   const std::string& architecture = "sm_80") {
  return make_mapper(analyse(kernel).kernel, gpu_class(architecture));
}

std::unique_ptr<Mapper> suite_mapper(const std::string& entry, const Sizes& sizes,
                                     const std::string& architecture = "sm_80") {
  return mapper_for(suite_workload(entry, sizes), architecture);
}

std::string default_code(const Mapper& mapper) {
  return mapper.generate(mapper.space().default_point());
}

gpu::LaunchTable table_in(const std::string& source) {
  std::vector<int64_t> numbers;
  for (const std::string& word : split(source.substr(source.rfind('{') + 1), ',')) {
    if (const auto number = parse_integer(word)) numbers.push_back(*number);
  }
  return gpu::LaunchTable::read(numbers);
}

TEST(GpuSpace, GivesACallWithinBoundsOnlyTheBlocksThatItsSizesNeed) {
  const Workload scale = workload(
      "def f(float(B,N,64) A) -> (O) where B in 1:9, N in 1:4097 { O(b,i,j) = A(b,i,j) * 2 }",
      {{"B", 2}, {"N", 100}});
  const auto mapper = mapper_for(scale, "sm_80");
  const auto launch = table_in(mapper->generate(mapper->space().naive)).launches.at(0);
  // A block has four rows.
  EXPECT_EQ(launch.blocks, 8 * 1024);
  EXPECT_EQ(launch.grid.blocks(launch.blocks, {nullptr, gpu::by_value(3), gpu::by_value(9)}),
            3 * 3);
}

TEST(GpuSpace, RefusesWhatIsBeyondTheDevice) {
  const auto refusal_of = [](const std::string& architecture, const Options& options) {
    return refusal(
        [&] { generate_over_naive(*suite_mapper("matmul", kSquare, architecture), options); });
  };
  EXPECT_THAT(refusal_of("sm_80", {{"s0.a0.threads", 64}, {"s0.a1.threads", 32}}),
              HasSubstr("at most 1024 threads"));
  EXPECT_THAT(refusal_of("sm_80",
                         {{"s0.a0.registers", 16}, {"s0.a1.registers", 16}, {"s0.a1.threads", 16}}),
              HasSubstr("a thread's 255 registers"));
  const Options deep{{"s0.stage1", "direct"s}, {"s0.a2.steps", 64}, {"s0.double_buffer", true}};
  EXPECT_EQ(refusal_of("sm_80", deep), "(nothing was refused)");
  EXPECT_THAT(refusal_of("gfx90a", deep), HasSubstr("only 64.0 KiB of shared memory"));
}

TEST(GpuSpace, EverySampleIsWithinTheLimitsAndSurvivesBeingWrittenOut) {
  for (const char* architecture : {"sm_75", "gfx90a"}) {
    const auto mapper =
        suite_mapper("attention_float16", {{"H", 16}, {"T", 512}, {"D", 64}}, architecture);
    const Space& space = mapper->space();
    Random random(1);
    for (int i = 0; i < 40; ++i) {
      const Point point = space.sample(random);
      EXPECT_EQ(space.point_of(space.options_at(point)), point);
      const std::string source = mapper->generate(point);
      if (source.starts_with('#')) continue;
      for (const gpu::LaunchTable::Launch& launch : table_in(source).launches) {
        EXPECT_LE(launch.threads, 1024);
        EXPECT_LE(launch.shared_bytes, 64 << 10);
      }
    }
  }
}

TEST(GpuSpace, ASampleIsStillLegalOnceItIsCanonical) {
  const std::vector<std::pair<std::string, Sizes>> workloads{
      {"matmul", {{"M", 4096}, {"K", 128}, {"N", 4096}}},
      {"matmul_float16", {{"M", 1024}, {"K", 256}, {"N", 1024}}},
      {"attention_float16", {{"H", 16}, {"T", 256}, {"D", 128}}},
      {"mlp3", {{"B", 128}, {"I", 128}, {"J", 64}, {"K", 32}, {"L", 16}}}};
  for (const auto& [entry, sizes] : workloads) {
    for (const char* architecture : {"sm_90", "gfx90a"}) {
      const auto mapper = suite_mapper(entry, sizes, architecture);
      const Space& space = mapper->space();
      Random random(1);
      for (int i = 0; i < 500; ++i) {
        const Point point = space.sample(random);
        ASSERT_TRUE(space.is_legal(point)) << entry << ": " << to_string(space.options_at(point));
      }
    }
  }
}

TEST(GpuSpace, EveryParameterCanChangeTheCode) {
  for (const auto& mapper : {suite_mapper("matmul_float16", {{"M", 300}, {"K", 400}, {"N", 504}}),
                             suite_mapper("softmax", {{"N", 200}, {"D", 304}})}) {
    expect_every_parameter_to_matter(*mapper);
  }
}

TEST(GpuSpace, HasMatrixUnitsOnlyWhereTheDeviceAndTheTypesDo) {
  const auto has_them = [](const std::string& entry, const std::string& architecture) {
    return suite_mapper(entry, kSquare, architecture)
        ->space()
        .try_point_of({{"s0.matrix", true}})
        .has_value();
  };
  for (const char* architecture : {"sm_80", "sm_90", "gfx90a", "gfx942"}) {
    EXPECT_TRUE(has_them("matmul_bfloat16", architecture));
    EXPECT_FALSE(has_them("matmul", architecture));
  }
  EXPECT_FALSE(has_them("matmul_float16", "sm_75"));
  EXPECT_FALSE(has_them("matmul_float16", "gfx1030"));
}

TEST(GpuDefault, TilesAMatrixProductInRegistersAndSharedMemory) {
  const auto mapper = suite_mapper("matmul", kSquare);
  const Options options = mapper->space().options_at(mapper->space().default_point());
  EXPECT_GE(std::get<int64_t>(options.at("s0.a0.registers")) *
                std::get<int64_t>(options.at("s0.a1.registers")),
            32);
  EXPECT_THAT(default_code(*mapper),
              AllOf(HasSubstr("__shared__"), HasSubstr("(const u32x4*)&b0[")));
  EXPECT_THAT(mapper->generate(mapper->space().naive), Not(HasSubstr("__shared__")));
}

TEST(GpuDefault, FusesSoftmaxAndAttentionIntoOneLaunch) {
  const std::string softmax = default_code(*suite_mapper("softmax", {{"N", 1024}, {"D", 1024}}));
  EXPECT_THAT(softmax, HasSubstr("= exchange("));
  const std::string attention =
      default_code(*suite_mapper("attention_float16", {{"H", 16}, {"T", 512}, {"D", 64}}));
  EXPECT_THAT(attention, HasSubstr("= multiply_float16("));
  for (const std::string& code : {softmax, attention}) {
    EXPECT_EQ(table_in(code).launches.size(), 1);
    EXPECT_EQ(table_in(code).scratch_bytes, 0);
  }
}

TEST(GpuDefault, NeverStoresScoresThatOutgrowTheCache) {
  for (const char* architecture : {"sm_80", "sm_90", "gfx90a"}) {
    for (const char* entry : {"attention", "attention_float16"}) {
      for (const int64_t features : {64, 128, 256}) {
        const auto mapper =
            suite_mapper(entry, {{"H", 32}, {"T", 8192}, {"D", features}}, architecture);
        const Space& space = mapper->space();
        EXPECT_EQ(to_string(space.options_at(space.default_point()).at("w0.online")), "true")
            << architecture << " " << entry << " " << features;
      }
    }
  }
}

TEST(GpuDefault, DecodesInTwoLaunchesWithScratchThatDoesNotGrowWithTheKeys) {
  constexpr const char* kDecode = R"(def f(half(H,R,D) Q, half(H,S,D) K, half(H,S,D) V) -> (Y) {
    Z(h,r,s) +=! float(Q(h,r,d)) * K(h,s,d)  M(h,r) max=! Z(h,r,s)
    P(h,r,s) = half(exp(Z(h,r,s) - M(h,r)))  L(h,r) +=! float(P(h,r,s))
    O(h,r,d) +=! float(P(h,r,s)) * V(h,s,d)  Y(h,r,d) = half(O(h,r,d) / L(h,r)) })";
  for (const int64_t group : {1, 4}) {
    std::set<int64_t> scratch;
    for (const int64_t keys : {16384, 65536}) {
      const auto mapper =
          mapper_for(workload(kDecode, {{"H", 8}, {"R", group}, {"S", keys}, {"D", 128}}), "sm_90");
      const gpu::LaunchTable table = table_in(default_code(*mapper));
      ASSERT_EQ(table.launches.size(), 2);
      EXPECT_GE(table.launches[0].blocks, 128);
      scratch.insert(table.scratch_bytes);
      const std::string triton =
          mapper->generate(mapper->space().point_of({{"printer", "triton"s}}));
      EXPECT_THAT(triton, AllOf(HasSubstr("tuneyard_kernel1"), Not(HasSubstr("tuneyard_kernel2"))));
    }
    EXPECT_EQ(scratch.size(), 1);
  }
}

TEST(GpuDefault, UsesTf32OnlyWhereBothFactorsAllowIt) {
  const auto uses_it = [](const std::string& term, const std::string& printer) {
    const auto mapper = mapper_for(
        workload("def f(float(M,K) A, float(K,N) B) -> (C) { C(m,n) +=! " + term + " }", kSquare));
    return mapper->generate(mapper->space().point_of({{"printer", printer}})).find("tf32") !=
           std::string::npos;
  };
  for (const char* printer : {"native", "triton"}) {
    EXPECT_TRUE(uses_it("tf32(A(m,k)) * tf32(B(k,n))", printer));
    EXPECT_FALSE(uses_it("tf32(A(m,k)) * B(k,n)", printer));
    EXPECT_FALSE(uses_it("A(m,k) * B(k,n)", printer));
  }
}

TEST(GpuDefault, HasMatrixUnitsForAPaddedConvolution) {
  const auto mapper = mapper_for(workload(R"(def f(half(N,W,C) X, half(C,3,C) K) -> (Y) {
      Y(n,w,f) +=! w + r >= 1 && w + r <= W ? X(n,w+r-1,c) * K(f,r,c) : 0.0 where w in 0:W, r in 0:3 })",
                                          {{"N", 64}, {"W", 256}, {"C", 128}}));
  EXPECT_THAT(default_code(*mapper), HasSubstr("= multiply_float16("));
}

TEST(GpuDefault, LoadsVectorsFromRowsOfAnOddLength) {
  for (const char* body : {"Y(n) +=! X(n,d)", "Y(n,d) = X(n,d) * 2"}) {
    const auto mapper = mapper_for(workload(
        fmt::format("def f(float(N,D) X) -> (Y) {{ {} }}", body), {{"N", 1001}, {"D", 50257}}));
    EXPECT_THAT(default_code(*mapper), HasSubstr("(const u32x4*)&b0[")) << body;
  }
}

// Such are the winners that a cache holds from before there were sweeps and asynchronous copies.
TEST(GpuSpace, OptionsThatLeaveASwitchOutKeepTheirEffect) {
  const auto mapper = suite_mapper("attention_float16", {{"H", 16}, {"T", 512}, {"D", 64}});
  const Space& space = mapper->space();
  Options all = space.options_at(space.point_of({{"w0.online", false},
                                                 {"s0.matrix", true},
                                                 {"s0.async", false},
                                                 {"s0.swizzle", false},
                                                 {"s4.async", false},
                                                 {"s4.swizzle", false}}));
  Options stored = all;
  for (const char* name :
       {"printer", "w0.online", "s0.async", "s0.swizzle", "s4.async", "s4.swizzle"})
    stored.erase(name);
  EXPECT_EQ(space.options_at(space.point_of(stored)), all);
  EXPECT_EQ(space.options_at(space.adapt(stored)), all);
  EXPECT_EQ(space.options_at(space.point_of({{"t0.warps", 4}})).at("printer"),
            OptionValue("triton"s));
}

TEST(GpuDefault, FusesALongChainInPieces) {
  std::vector<std::string> outputs{"T0"};
  std::string body = "T0(i) = A(i)";
  for (int i = 1; i < 25; ++i) {
    body += fmt::format(" T{}(i) = exp({}(i))", i, outputs.back());
    outputs.push_back(fmt::format("T{}", i));
  }
  const std::string source = fmt::format("def f(float(N) A) -> ({}) {{ {} }}", join(outputs), body);
  EXPECT_EQ(table_in(default_code(*mapper_for(workload(source, {{"N", 65536}})))).launches.size(),
            3);
}

TEST(GpuDefault, SplitsALoneSumOverTheWholeDevice) {
  const auto mapper =
      mapper_for(workload("def f(float(N) A) -> (S) { S +=! A(i) }", {{"N", 1 << 24}}));
  const gpu::LaunchTable table = table_in(default_code(*mapper));
  ASSERT_EQ(table.launches.size(), 2);
  EXPECT_GE(table.launches[0].blocks, 64);
}

TEST(GpuDefault, TransposesThroughSharedMemoryOrWholeSectors) {
  const auto mapper = mapper_for(
      workload("def f(float(M,N) A) -> (T) { T(n,m) = A(m,n) }", {{"M", 4096}, {"N", 4096}}));
  EXPECT_THAT(default_code(*mapper),
              testing::AnyOf(HasSubstr("__shared__"), HasSubstr("(const u32x4*)")));
}

TEST(GpuAddresses, AreSixtyFourBitsWideOnlyWhereTheyMustBe) {
  const auto code_for = [](int64_t rows) {
    const auto mapper =
        mapper_for(workload("def f(int8(M,N) A) -> (O) { O(i,j) = A(i,j) + int8(i) }",
                            {{"M", rows}, {"N", 1 << 20}}),
                   "gfx90a");
    return mapper->generate(mapper->space().naive);
  };
  EXPECT_THAT(code_for(64), Not(HasSubstr("const i64")));
  const std::string huge = code_for(1 << 16);
  EXPECT_THAT(huge, HasSubstr("const i64 r0 = threadIdx.x"));
  const gpu::LaunchTable::Launch launch = table_in(huge).launches.at(0);
  EXPECT_LT(launch.blocks * launch.threads, int64_t{1} << 32);
}

TEST(GpuTarget, FlushesTheCacheThatAnMi300DoesNotReport) {
  EXPECT_GE(gpu::Target::typical("gfx942")->flush_bytes(), int64_t{512} << 20);
  EXPECT_EQ(gpu::Target::typical("sm_90")->flush_bytes(), int64_t{100} << 20);
}

TEST(GpuTarget, RefusesAClassThatMakesNoSense) {
  for (const auto& [field, value] : std::map<std::string, std::string>{
           {"architecture", "sm_80\n#include <x>"}, {"warp", "0"}, {"shared_bytes", "many"}}) {
    HardwareClass hardware = gpu_class("sm_80");
    hardware.capability[field] = value;
    EXPECT_THAT(refusal([&] { gpu::Target::of(hardware); }), HasSubstr(value));
  }
}

}  // namespace
}  // namespace tuneyard::test
