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
  Workload kernel = workload(suite_source(), sizes);
  kernel.entry = entry;
  return mapper_for(kernel, architecture);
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
      for (const gpu::LaunchTable::Launch& launch : table_in(mapper->generate(point)).launches) {
        EXPECT_LE(launch.threads, 1024);
        EXPECT_LE(launch.shared_bytes, 64 << 10);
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
