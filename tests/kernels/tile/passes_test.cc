// Each pass, on a printed program before and after it.
#include "kernels/tile/passes.h"

#include <gmock/gmock.h>

#include "ir/analysis.h"
#include "kernels/schedule.h"
#include "support/text.h"
#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

using testing::HasSubstr;
using testing::Not;

/// A kernel's program with a launch for each stage, after the usual epilogues and inlining.
struct Tiles {
  static bool has_no_operands(const Pipeline& /*pipeline*/, const Stage& /*stage*/,
                              const ExprPtr& /*read*/) {
    return false;
  }

  Tiles(const std::string& source, const Sizes& sizes, bool joins = false)
      : fusion(analyse(workload(source, sizes)).kernel, has_no_operands),
        online(fusion, has_no_operands),
        structure(online),
        choices(usual_fusion(fusion)) {
    for (FusionChoice& choice : choices) choice.joins = joins;
    program = make_program(online, structure, choices);
  }

  /// With nothing but the sweep, whose masked blocks are not yet skipped.
  void sweep(const Shape& blocks) {
    ASSERT_EQ(online.all.size(), 1);
    structure.sweeps[0].is_used = true;
    for (int index = 0; index < fusion.stage_count(); ++index)
      choices[index].placement = structure.placement_of(online, index, choices[index].placement);
    program = tile::make_program(fusion, choices, structure.shared_tiles);
    program.buffers = online.base.buffers;
    online.insert(0, blocks, program);
  }

  std::string text() const { return "\n" + to_string(program); }

  std::string loops() const {
    std::string found = "\n";
    for (const std::string& line : split(to_string(program), '\n')) {
      if (line.starts_with("for") || line.starts_with("score") || line.starts_with("masked"))
        found += line + "\n";
    }
    return found;
  }

  Fusion fusion;
  tile::OnlineLaunches online;
  Structure structure;
  std::vector<FusionChoice> choices;
  tile::Program program;
};

constexpr const char* kSoftmax = R"(def f(float(N,D) X) -> (Y) {
  Top(n) max=! X(n,d)  Total(n) +=! exp(X(n,d) - Top(n))  Y(n,d) = exp(X(n,d) - Top(n)) / Total(n) })";

/// `score` and `weight` may read Dot(t,s), Score(t,s) and Top(t).
std::string attention(const std::string& score,
                      const std::string& weight = "exp(Score(t,s) - Top(t))") {
  return fmt::format(R"(def f(float(T,D) Q, float(T,D) K, float(T,D) V) -> (Y) {{
  Dot(t,s) +=! Q(t,d) * K(s,d)  Score(t,s) = {}  Top(t) max=! Score(t,s)  Weight(t,s) = {}
  Total(t) +=! Weight(t,s)  Mixed(t,d) +=! Weight(t,s) * V(s,d)  Y(t,d) = Mixed(t,d) / Total(t) }})",
                     score, weight);
}

const Sizes kAttention{{"T", 256}, {"D", 16}};
constexpr const char* kCausal = "s <= t ? Dot(t,s) : log(0.0)";

TEST(TilePasses, AMaximumAndItsExponentialsAreOneSweep) {
  Tiles tiles(kSoftmax, {{"N", 8}, {"D", 1000}});
  EXPECT_EQ(tiles.text(), R"(
launch:
  Top[d0] = max<d1>(X[d0,d1]) where d0 in 8, d1 in 1000
launch:
  Total[d0] = sum<d1>(exp(X[d0,d1] - Top[d0])) where d0 in 8, d1 in 1000
launch:
  Y[d0,d1] = exp(X[d0,d1] - Top[d0]) / Total[d0] where d0 in 8, d1 in 1000
)");
  tiles.sweep({2, 256});
  EXPECT_EQ(tiles.text(), R"(
launch d0 in 8 by 2:
  local top[2], before[2], scale[2], Total[2]
  top[d0] = -inf
  Total[d0] = 0
  for d1 in 1000 by 256:
    before[d0] = max(top[d0], -3.40282e+38)
    top[d0] = max(top[d0], max<d1>(X[d0,d1]))
    scale[d0] = exp2((before[d0] - max(top[d0], -3.40282e+38)) * 1.4427)
    Total[d0] = (Total[d0] * scale[d0]) + sum<d1>(exp2((X[d0,d1] - max(top[d0], -3.40282e+38)) * 1.4427))
  Y[d0,a1] = exp(X[d0,a1] - top[d0]) * (1 / (Total[d0] + (top[d0] - top[d0]))) where a1 in 1000
)");
}

TEST(TilePasses, OnlyATotalOfPlainWeightsIsDividedByThroughItsReciprocal) {
  const auto multiplies = [](const std::string& term, const std::string& divisor) {
    Tiles tiles(fmt::format(R"(def f(float(N,D) X, float(N) S) -> (Y) {{ Top(n) max=! X(n,d)
      Total(n) +=! {}  Y(n,d) = X(n,d) / {} }})",
                            term, divisor),
                {{"N", 8}, {"D", 1000}});
    tiles.sweep({2, 256});
    return tiles.text().find("* (1 / ") != std::string::npos;
  };
  const std::string weight = "exp(X(n,d) - Top(n))";
  EXPECT_TRUE(multiplies(weight, "max(Total(n), 1e-30)"));
  EXPECT_FALSE(multiplies(weight, "max(Total(n), 1e38)"));
  EXPECT_FALSE(multiplies(weight, "max(Total(n), 1e-40)"));
  EXPECT_FALSE(multiplies(weight, "float(int(Total(n)))"));
  EXPECT_FALSE(multiplies(weight, "(S(n) + Total(n))"));
  EXPECT_FALSE(multiplies(weight + " * X(n,d)", "Total(n)"));
}

TEST(TilePasses, AMeanAndAVarianceAreOneSweep) {
  Tiles tiles(R"(def f(float(D) X) -> (V) {
    M +=! X(d)  M = M / D  V +=! (X(d) - M) * (X(d) - M) })",
              {{"D", 1000}});
  EXPECT_EQ(tiles.text(), R"(
launch:
  M[] = sum<d0>(X[d0]) / 1000 where d0 in 1000
launch:
  V[] = sum<d0>((X[d0] - M[]) * (X[d0] - M[])) where d0 in 1000
)");
  tiles.sweep({256});
  EXPECT_EQ(tiles.text(), R"(
launch:
  local count[], sum[], squares[], length[], block_sum[]
  count[] = 0
  sum[] = 0
  squares[] = 0
  for d0 in 1000 by 256:
    length[] = sum<d0>(1)
    block_sum[] = sum<d0>(X[d0])
    squares[] = (squares[] + (((float32(count[]) * (float32(length[]) / float32(count[] + length[]))) * ((block_sum[] / float32(length[])) - (sum[] / float32(max(count[], 1))))) * ((block_sum[] / float32(length[])) - (sum[] / float32(max(count[], 1)))))) + sum<d0>((X[d0] - (block_sum[] / float32(length[]))) * (X[d0] - (block_sum[] / float32(length[]))))
    sum[] = sum[] + block_sum[]
    count[] = count[] + length[]
  V[] = squares[] + ((float32(count[]) * ((sum[] / float32(count[])) - (sum[] / 1000))) * ((sum[] / float32(count[])) - (sum[] / 1000)))
)");
}

TEST(TilePasses, AttentionIsOneLaunchWithItsQueriesLoadedOnce) {
  Tiles tiles(attention(kCausal), kAttention);
  EXPECT_EQ(tiles.text(), R"(
launch:
  Score[d0,d1] = (d1 <= d0) ? dot<d2>(Q[d0,d2], K[d1,d2]) : log(0) where d0 in 256, d1 in 256, d2 in 16
launch:
  Top[d0] = max<d1>(Score[d0,d1]) where d0 in 256, d1 in 256
launch:
  Weight[d0,d1] = exp(Score[d0,d1] - Top[d0]) where d0 in 256, d1 in 256
launch:
  Total[d0] = sum<d1>(Weight[d0,d1]) where d0 in 256, d1 in 256
launch:
  Y[d0,d1] = dot<d2>(Weight[d0,d2], V[d2,d1]) / Total[d0] where d0 in 256, d1 in 16, d2 in 256
)");
  tiles.sweep({64, 32});
  tile::hoist_prologues(tiles.program, tiles.program.launches[0]);
  EXPECT_EQ(tiles.text(), R"(
launch d0 in 256 by 64:
  local score[64,32], top[64], before[64], scale[64], weight[64,32], Total[64], Mixed[64,16], factor[64,16]
  factor[d0,a1] = Q[d0,a1] where a1 in 16
  top[d0] = -inf
  Total[d0] = 0
  Mixed[d0,a1] = 0 where a1 in 16
  for d1 in 256 by 32:
    score[d0,d1] = (d1 <= d0) ? dot<a2>(factor[d0,a2], K[d1,a2]) : log(0) where a2 in 16
    before[d0] = max(top[d0], -3.40282e+38)
    top[d0] = max(top[d0], max<d1>(score[d0,d1]))
    scale[d0] = exp2((before[d0] - max(top[d0], -3.40282e+38)) * 1.4427)
    weight[d0,d1] = exp2((score[d0,d1] - max(top[d0], -3.40282e+38)) * 1.4427)
    Total[d0] = (Total[d0] * scale[d0]) + sum<d1>(weight[d0,d1])
    Mixed[d0,a1] = (Mixed[d0,a1] * scale[d0]) + dot<d1>(weight[d0,d1], V[d1,a1]) where a1 in 16
  Y[d0,a1] = (Mixed[d0,a1] + (top[d0] - top[d0])) * (1 / (Total[d0] + (top[d0] - top[d0]))) where a1 in 16
)");
}

TEST(TilePasses, WhollyMaskedBlocksAreSkippedAndUnmaskedOnesAreNotTested) {
  Tiles tiles(attention("s <= t && t - s < 128 ? Dot(t,s) : log(0.0)"), kAttention);
  tiles.sweep({32, 32});
  EXPECT_EQ(tiles.loops(), R"(
for d1 in 256 by 32:
score[d0,d1] = ((d1 <= d0) & ((d0 - d1) < 128)) ? dot<a2>(Q[d0,a2], K[d1,a2]) : log(0) where a2 in 16
)");
  tile::skip_masked_blocks(tiles.program.launches[0]);
  EXPECT_EQ(tiles.loops(), R"(
for d1 in 256 by 32, blocks max(0, #d0 + -4) to #d0 + 1:
score[d0,d1] = ((d1 <= d0) & ((d0 - d1) < 128)) ? dot<a2>(Q[d0,a2], K[d1,a2]) : log(0) where a2 in 16
)");
  tile::peel_interior(tiles.program.launches[0]);
  EXPECT_EQ(tiles.loops(), R"(
for d1 in 256 by 32, blocks max(0, #d0 + -4) to min(max(max(0, #d0 + -4), #d0 + -3), #d0 + 1):
score[d0,d1] = ((d1 <= d0) & ((d0 - d1) < 128)) ? dot<a2>(Q[d0,a2], K[d1,a2]) : log(0) where a2 in 16
for d1 in 256 by 32, blocks min(max(max(0, #d0 + -4), #d0 + -3), #d0 + 1) to max(#d0, min(max(max(0, #d0 + -4), #d0 + -3), #d0 + 1)):
score[d0,d1] = dot<a2>(Q[d0,a2], K[d1,a2]) where a2 in 16
for d1 in 256 by 32, blocks max(#d0, min(max(max(0, #d0 + -4), #d0 + -3), #d0 + 1)) to #d0 + 1:
score[d0,d1] = ((d1 <= d0) & ((d0 - d1) < 128)) ? dot<a2>(Q[d0,a2], K[d1,a2]) : log(0) where a2 in 16
)");
}

TEST(TilePasses, BlocksUnderAFiniteMaskAreSkippedOnlyWhileTheirWeightsAreZero) {
  Tiles tiles(attention("s <= t ? Dot(t,s) : -1e9"), kAttention);
  tiles.sweep({64, 32});
  tile::skip_masked_blocks(tiles.program.launches[0]);
  EXPECT_EQ(tiles.loops(), R"(
for d1 in 256 by 32, blocks 0 to (2 * #d0) + 2:
score[d0,d1] = (d1 <= d0) ? dot<a2>(Q[d0,a2], K[d1,a2]) : -1e+09 where a2 in 16
masked_terms_count[] = max<d0>(int32(exp2((-1e+09 - top[d0]) * 1.4427) != 0))
for d1 in 256 by 32, blocks (2 * #d0) + 2 to 8 * masked_terms_count[]:
score[d0,d1] = (d1 <= d0) ? dot<a2>(Q[d0,a2], K[d1,a2]) : -1e+09 where a2 in 16
)");
}

TEST(TilePasses, ASweepIsSplitOverItsKeys) {
  Tiles tiles(kSoftmax, {{"N", 8}, {"D", 1000}});
  tiles.sweep({2, 256});
  tile::split_reduction(tiles.program, 0, 1, 512);
  EXPECT_EQ(tiles.text(), R"(
launch d0 in 8 by 2, d1 in 1000 by 512:
  local top[2], before[2], scale[2], Total[2]
  top[d0] = -inf
  Total[d0] = 0
  for d1 in 1000 by 256:
    before[d0] = max(top[d0], -3.40282e+38)
    top[d0] = max(top[d0], max<d1>(X[d0,d1]))
    scale[d0] = exp2((before[d0] - max(top[d0], -3.40282e+38)) * 1.4427)
    Total[d0] = (Total[d0] * scale[d0]) + sum<d1>(exp2((X[d0,d1] - max(top[d0], -3.40282e+38)) * 1.4427))
  top_parts[d0][#d1] = top[d0]
  Total_parts[d0][#d1] = Total[d0]
launch d0 in 8 by 2:
  local top[2], Total[2]
  top[d0] = max<a1>(top_parts[d0,a1]) where a1 in 2
  Total[d0] = sum<a1>(Total_parts[d0,a1] * exp2((max(top_parts[d0,a1], -3.40282e+38) - max(top[d0], -3.40282e+38)) * 1.4427)) where a1 in 2
  Y[d0,a1] = exp(X[d0,a1] - top[d0]) * (1 / (Total[d0] + (top[d0] - top[d0]))) where a1 in 1000
)");
}

TEST(TilePasses, WhatARunningMaximumCouldChangeIsNotSwept) {
  for (const char* weight :
       {"exp(Top(t) - Score(t,s))", "exp((Score(t,s) - Top(t)) * -2)", "exp(Dot(t,s) - Top(t))",
        "exp((Score(t,s) - Top(t)) * Q(0,0))", "exp(Score(t,s) - Top(s))", "Score(t,s) - Top(t)",
        "exp(Score(t,s) - Top(t)) + 1", "half(exp(Score(t,s) - Top(t)) * 1000)",
        "s > 3 ? exp(Score(t,s) - Top(t)) : 0.0"}) {
    EXPECT_TRUE(Tiles(attention(kCausal, weight), kAttention).online.all.empty()) << weight;
  }
  // Its first row has no term, so its sums are 0 and not NaN.
  const std::string strict =
      attention("s < t ? Dot(t,s) : log(0.0)", "s < t ? exp(Score(t,s) - Top(t)) : 0.0");
  EXPECT_TRUE(Tiles(strict, kAttention).online.all.empty());
}

TEST(TilePasses, AChainOfStatementsAfterASweepDoesNotGrowExponentially) {
  for (const char* step : {"U{0}(n) = U{1}(n) * U{1}(n) + U{1}(n)\n",
                           "U{0}(n) +=! exp(X(n,d) - Top(n)) * (U{1}(n) * U{1}(n) + U{1}(n))\n"}) {
    std::string source =
        "def f(float(N,D) X) -> (U30) { Top(n) max=! X(n,d) U0(n) +=! exp(X(n,d) - Top(n))\n";
    for (int i = 1; i <= 30; ++i) source += fmt::format(fmt::runtime(step), i, i - 1);
    Tiles tiles(source + "}", {{"N", 8}, {"D", 1000}});
    tiles.sweep({2, 256});
    EXPECT_THAT(tiles.text(), HasSubstr("U30["));
    EXPECT_LT(tiles.text().size(), 200'000);
  }
}

TEST(TilePasses, ASplitProductLeavesItsEpilogueToTheLaunchThatAddsTheParts) {
  Tiles tiles(
      "def f(float(M,K) A, float(K,M) B) -> (C) { C(m,n) +=! A(m,k) * B(k,n)  C(m,n) = "
      "max(C(m,n), 0) }",
      {{"M", 16}, {"K", 4096}});
  EXPECT_EQ(tiles.text(), R"(
launch:
  C[d0,d1] = max(dot<d2>(A[d0,d2], B[d2,d1]), 0) where d0 in 16, d1 in 16, d2 in 4096
)");
  tile::split_reduction(tiles.program, 0, 2, 1024);
  EXPECT_EQ(tiles.text(), R"(
launch d2 in 4096 by 1024:
  parts[d0,d1][#d2] = dot<d2>(A[d0,d2], B[d2,d1]) where d0 in 16, d1 in 16
launch:
  C[d0,d1] = max(sum<d2>(parts[d0,d1,d2]), 0) where d0 in 16, d1 in 16, d2 in 4
)");
}

TEST(TilePasses, TasksGoThroughAGroupOfRowsAtATime) {
  Tiles tiles(kMatmul, {{"M", 12}, {"K", 4}, {"N", 5}});
  tile::Launch& launch = tiles.program.launches[0];
  for (const int dim : {0, 1}) launch.dims[dim].block = launch.dims[dim].span = 1;
  EXPECT_THAT(tiles.text(), HasSubstr("launch d0 in 12 by 1, d1 in 5 by 1:"));
  tile::order_blocks(launch, {0, 1}, 8);
  EXPECT_THAT(tiles.text(), HasSubstr("in the order (2 of d0 times 6, 5 of d1, 6 of d0):"));
}

TEST(TilePasses, TheLongRowsOfAMaskedSweepGoFirstWhicheverDimHasTheHeads) {
  const auto grid_of = [](const std::string& rows) {
    Tiles tiles(fmt::format(R"(def f(float(T,T,T) X) -> (Total) {{
      Score({0},s) = s <= t ? X({0},s) : log(0.0)  Top({0}) max=! Score({0},s)
      Total({0}) +=! exp(Score({0},s) - Top({0})) }})",
                            rows),
                {{"T", 64}});
    tiles.sweep({1, 1, 16});
    tile::order_blocks(tiles.program.launches[0], {0, 1, 2}, 4);
    std::string text;
    for (const tile::Digit& digit : tiles.program.launches[0].grid)
      text += fmt::format("d{}:{}{} ", digit.dim, digit.counts_down ? "-" : "", digit.count);
    return text;
  };
  EXPECT_EQ(grid_of("h,t"), "d0:16 d1:-64 d0:4 ");
  EXPECT_EQ(grid_of("t,h"), "d0:-64 d1:64 ");
}

TEST(TilePasses, APaddedConvolutionIsAMatrixProductOverItsPixels) {
  Tiles tiles(R"(def f(half(H,W,C) X, half(F,3,C) K) -> (Y) {
    Y(h,w,f) +=! h + r >= 1 ? X(h+r-1,w,c) * K(f,r,c) : 0.0 where h in 0:H-1, r in 0:3 })",
              {{"H", 8}, {"W", 7}, {"C", 32}, {"F", 128}});
  EXPECT_EQ(tiles.text(), R"(
launch:
  Y[d0,d1,d2] = dot<d3,d4>((1 <= (d0 + d3)) ? X[(d0 + d3) - 1,d1,d4] : 0, K[d2,d3,d4]) where d0 in 7, d1 in 7, d2 in 128, d3 in 3, d4 in 32
)");
  tile::flatten_to_gemm(tiles.program, tiles.program.launches[0]);
  EXPECT_EQ(tiles.text(), R"(
launch:
  Y[d1 / 7,d1 % 7,d2] = dot<d3,d4>((1 <= ((d1 / 7) + d3)) ? X[((d1 / 7) + d3) - 1,d1 % 7,d4] : 0, K[d2,d3,d4]) where d1 in 49, d2 in 128, d3 in 3, d4 in 32
)");
}

TEST(TilePasses, AGuardThatMayKeepANanOutIsNoPadding) {
  const Tiles tiles(
      "def f(half(T,T) P, half(T,T) V) -> (Y) { Y(t,d) +=! s <= t ? P(t,s) * V(s,d) : 0.0 }",
      {{"T", 64}});
  EXPECT_THAT(tiles.text(), Not(HasSubstr("dot<")));
}

TEST(TilePasses, RowsOfAnOddLengthAreReadInWholeVectors) {
  Tiles tiles("def f(float(N,D) X) -> (S) { S(n) +=! X(n,d) }", {{"N", 3}, {"D", 1001}});
  EXPECT_EQ(tiles.text(), R"(
launch:
  S[d0] = sum<d1>(X[d0,d1]) where d0 in 3, d1 in 1001
)");
  tile::align_rows(tiles.program, 0, 16);
  EXPECT_EQ(tiles.text(), R"(
launch:
  ends[d0] = sum<d1>(X[d0,(d1 < ((-(1001 * d0)) % 4)) ? d1 : (d1 + 996)]) where d0 in 3, d1 in 5
launch:
  S[d0] = sum<d1>(X.1[((1001 * d0) + 3) / 4,d1]) + ends[d0] where d0 in 3, d1 in 996
)");
}

TEST(TilePasses, WhatOnlyOneLaunchReadsIsLocalWhileItFits) {
  Tiles tiles("def f(float(N,D) X) -> (Y) { S(n) +=! X(n,d)  Y(n,d) = X(n,d) / S(n) }",
              {{"N", 3}, {"D", 10}}, true);
  tile::keep_local(tiles.program, 3);
  EXPECT_EQ(tiles.text(), R"(
launch d0 in 3 by 1:
  S[d0] = sum<a1>(X[d0,a1]) where a1 in 10
  Y[d0,a1] = X[d0,a1] / S[d0] where a1 in 10
)");
  tile::keep_local(tiles.program, 4);
  EXPECT_THAT(tiles.text(), HasSubstr("local S[1]"));
}

}  // namespace
}  // namespace tuneyard::test
