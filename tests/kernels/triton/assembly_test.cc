// No emulator runs Triton's machine code, so what a real GPU showed to matter is looked for in PTX.
#include <gmock/gmock.h>

#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"
#include "tests/kernels/triton/releases.h"

namespace tuneyard::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class TritonsAssembly : public OnEachTriton {
 protected:
  static std::string ptx_of(const Workload& given, Options options = {}) {
    const HardwareClass hardware = device("h100").hardware;
    const auto mapper = make_mapper(analyse(given).kernel, hardware);
    options["printer"] = std::string("triton");
    const Compiled compiled = find_toolchain(hardware, program())
                                  ->compile(mapper->generate(mapper->space().point_of(options)),
                                            Toolchain::Output::Assembly);
    EXPECT_EQ(compiled.outcome, Compiled::Outcome::Done) << compiled.bytes;
    return compiled.bytes;
  }
};

TEST_P(TritonsAssembly, HasNoPairsOf16BitIndices) {
  const Sizes sizes{{"N", 32}, {"G", 32}, {"C", 16}, {"F", 16},
                    {"H", 14}, {"W", 14}, {"R", 3},  {"S", 3}};
  const Options options{{"t0.d4.block", 16},
                        {"t0.group", 2},
                        {"t0.persistent", true},
                        {"t0.stages", 4},
                        {"t0.warps", 4}};
  EXPECT_THAT(ptx_of(suite_workload("grouped_conv", sizes), options),
              AllOf(HasSubstr("add.s16 a1, a1, b1"), Not(ContainsRegex("[su]16x2"))));
}

TEST_P(TritonsAssembly, DoesNoArithmeticOnBfloat16InFloat16) {
  const std::string source = R"(def f(bfloat16(N) A, bfloat16(N) B) -> (C, D, E, F) {
    C(i) = half(float(A(i)) * float(B(i)))  D(i) = half(float(A(i)) - float(B(i)))
    E(i) = float(half(float(A(i)) * 0.5))  F(i) = half(float(A(i)) + float(B(i))) })";
  // One element is widened in another way than pairs are.
  for (const int64_t count : {1, 1024}) {
    EXPECT_THAT(ptx_of(workload(source, {{"N", count}})),
                AllOf(HasSubstr("mul.rn.f32"), Not(ContainsRegex("(add|sub|mul)[.a-z]*\\.f16"))));
  }
}

TEST_P(TritonsAssembly, RoundsToBfloat16InPairsWhereATileHasAny) {
  const std::string source = R"(def f(bfloat16(N,D) A) -> (B) {
    Weight(n,d) = bfloat16(exp(float(A(n,d))))  B(n) +=! float(Weight(n,d)) })";
  EXPECT_THAT(ptx_of(workload(source, {{"N", 256}, {"D", 1024}})),
              AllOf(HasSubstr("cvt.rn.bf16x2.f32"), Not(HasSubstr("cvt.rn.bf16.f32"))));
  EXPECT_THAT(ptx_of(workload(source, {{"N", 1}, {"D", 1}})), HasSubstr("cvt.rn.bf16.f32"));
  // Triton may move the conversion ahead of the broadcast.
  const std::string spread = R"(def f(float(1) S, float(N,D) A) -> (B) {
    Same(n,d) = bfloat16(S(0)) where n in 0:N, d in 0:D
    Top(n) max=! A(n,d) * float(Same(n,d))  B(n,d) = Top(n) - float(Same(n,d)) })";
  EXPECT_THAT(ptx_of(workload(spread, {{"N", 256}, {"D", 1024}})), HasSubstr("cvt.rn.bf16"));
}

TEST_P(TritonsAssembly, OfASoftmaxFlushesItsWeightsAndKeepsLargeRowsOnlyUntilTheirLastPass) {
  EXPECT_THAT(ptx_of(suite_workload("softmax", {{"N", 4096}, {"D", 32768}})),
              AllOf(HasSubstr("ex2.approx.ftz.f32"), ContainsRegex("evict_last.*evict_first"),
                    Not(ContainsRegex("evict_first.*evict_last"))));
  EXPECT_THAT(ptx_of(suite_workload("softmax", {{"N", 64}, {"D", 1024}})),
              Not(HasSubstr("evict_")));
}

INSTANTIATE_TEST_SUITE_P(Releases, TritonsAssembly, kTritonReleases, name_of_release);

}  // namespace
}  // namespace tuneyard::test
