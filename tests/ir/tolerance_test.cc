#include "ir/tolerance.h"

#include <gtest/gtest.h>

#include <cmath>

#include "support/random.h"

namespace tuneyard {
namespace {

using enum ScalarType;

TEST(Tolerances, AreThoseThatTheManualGivesForOneOperator) {
  EXPECT_EQ(TolerancePolicy{Float64}.share(), 1e-12);
  EXPECT_NEAR(TolerancePolicy{Float32}.share(), 4.8e-5, 0.05e-5);
  EXPECT_NEAR(TolerancePolicy{Float16}.share(), 2e-3, 0.01e-3);
  EXPECT_NEAR(TolerancePolicy{BFloat16}.share(), 1.6e-2, 0.04e-2);
  EXPECT_EQ(TolerancePolicy{Int32}.share(), 0);
}

TEST(Tolerances, GrowWithTheRootOfTheWorkAndOnlySoFar) {
  const auto share = [](ScalarType type, double roundings, double terms) {
    return TolerancePolicy{type, roundings, terms}.share();
  };
  EXPECT_NEAR(share(Float32, 1, 4e6) / share(Float32, 1, 1e6), 2, 0.01);
  EXPECT_NEAR(share(Float16, 64, 0) / share(Float16, 16, 0), 2, 0.01);
  EXPECT_LT(share(Float16, 1e6, 0), 0.02);
  EXPECT_LT(share(BFloat16, 1e6, 0), 0.101);
}

TEST(Tolerances, AdmitALongSumInItsWorstOrderButNotOneThatLacksATerm) {
  constexpr int kTerms = 40'000;
  Random random(1);
  std::vector<double> exact(200);
  std::vector<float> rounded(exact.size());
  for (size_t i = 0; i < exact.size(); ++i) {
    for (int term = 0; term < kTerms; ++term) {
      const auto value = static_cast<float>(2 * random.unit() - 1);
      exact[i] += value;
      rounded[i] += value;
    }
  }
  const Tolerance tolerance = TolerancePolicy{Float32}.at_scale(typical_size(exact));
  for (size_t i = 0; i < exact.size(); ++i) {
    EXPECT_LT(std::fabs(rounded[i] - exact[i]), tolerance.around(exact[i]));
    EXPECT_GT(0.5, tolerance.around(exact[i]));
  }
}

TEST(Tolerances, ThatAUserStatesTakeThePlaceOfOurs) {
  const Tolerance stated = TolerancePolicy{.stated = {0.25, 3}}.at_scale(100);
  EXPECT_EQ(stated.around(-4), 4);
  EXPECT_EQ(stated.around(INFINITY), 0);
  EXPECT_EQ((StatedTolerance{0.25}.over(1e-3, 8).absolute), 2);
}

}  // namespace
}  // namespace tuneyard
