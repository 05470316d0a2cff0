#include "kernels/padding.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

using namespace std::string_literals;

Workload windowed(const std::string& body) {
  return workload(fmt::format("def f(float(C,H,W) X, float(C,3,4) K) -> (Y) {{ {} }}", body),
                  {{"C", 3}, {"H", 9}, {"W", 21}});
}

const std::string kInside = "(h+r >= 1 && h+r <= H && w+s >= 2 && w+s < W+2)";
const std::string kRanges = " where h in 0:H, w in 0:W, r in 0:3, s in 0:4 ";
const std::string kTerm = kInside + " ? X(c,h+r-1,w+s-2) * K(c,r,s) : 0.0" + kRanges;

TEST(Padding, GivesTheInterpretersResultsUnderRandomOptions) {
  uint64_t seed = 0;
  for (
      const std::string& body :
      {"Y(c,h,w) +=! " + kTerm,
       "Y(c,h,w) = X(c,h,w)  Y(c,h,w) += " + kTerm + "Y(c,h,w) = fmax(Y(c,h,w), 0.0)",
       "Y(c,h,w) = X(c,h,w)  Y(c,h,w) +=! " + kInside + " ? Y(c,h+r-1,w+s-2) * K(c,r,s) : 0.0" +
           kRanges,
       "Y(c,h,w) max=! " + kInside + " ? X(c,h+r-1,w+s-2) : -1.0/0.0" + kRanges,
       "Y(c,h,w) +=! " + kInside + " ? X(c,h+r-1,w+s-2) : 0.0" + kRanges,
       "Y(c,h,w) +=! (w-s < 3 || w-s >= W-4) ? 0.0 : K(c,0,s) * X(c,h,w-s) where w in 1:23, s in 0:4"s,
       "Y(c,h,w) +=! (w+s < W) ? X(c,h,W-1-w-s) * K(c,1,s) : 0.0 where w in 0:W, s in 0:4"s}) {
    const Workload each = windowed(body);
    EXPECT_TRUE(padded_form(analyse(each).kernel, 8)) << body;
    EXPECT_TRUE(matches_interpreter(each, runnable_classes().front(), 4, ++seed)) << body;
  }
}

TEST(Padding, LeavesAGuardThatIsNoBorderOfItsImage) {
  for (const char* guard : {"w+s < W && s != 2", "w+s < W && h < w", "w+s < W && X(c,h,0) > 0"}) {
    const Workload each = windowed(fmt::format(
        "Y(c,h,w) +=! ({}) ? X(c,h,w+s) * K(c,0,s) : 0.0 where w in 0:W, s in 0:4", guard));
    EXPECT_FALSE(padded_form(analyse(each).kernel, 8)) << guard;
  }
}

TEST(Padding, NeverMultipliesAWeightThatIsNotFinite) {
  const Kernel kernel = analyse(workload(R"(def f(float(W) X, float(3) K) -> (Y) {
      Y(w) +=! (w+s >= 1 && w+s <= W) ? X(w+s-1) * K(s) : 0.0 where w in 0:W, s in 0:3 })",
                                         {{"W", 5}}))
                            .kernel;
  ASSERT_TRUE(padded_form(kernel, 4).value_or(PaddedForm()).pays);
  const auto compiled = compile_default(kernel);
  const auto first_with = [&](const Numbers& weights) {
    const auto outputs = compiled->run({tensor(ScalarType::Float32, {5}, {1, 2, 3, 4, 5}),
                                        tensor(ScalarType::Float32, {3}, weights)});
    const Numbers values = values_of(outputs[0]);
    return Numbers(values.begin(), values.begin() + 2);
  };
  EXPECT_THAT(first_with({HUGE_VAL, 1, 10}), testing::ElementsAre(21, HUGE_VAL));
  EXPECT_THAT(first_with({NAN, 1, 10}), testing::ElementsAre(21, testing::IsNan()));
}

TEST(Padding, IsTheDefaultOnlyWhereVectorsCrossTheBorder) {
  const auto mapper = make_mapper(analyse(windowed("Y(c,h,w) +=! " + kTerm)).kernel, cpu_class());
  const Space& space = mapper->space();
  const auto padding_at = [&](const Options& options) {
    return space.options_at(space.point_of(options)).at("padding");
  };
  EXPECT_EQ(padding_at({}), OptionValue("copied"s));
  EXPECT_EQ(padding_at({{"s0.unroll", 1}}), OptionValue("tested"s)) << "as in a stored winner";
  const Workload dense = workload(R"(def f(float(W) X, float(F,3) K) -> (Y) {
      Y(f,w) +=! (w+s >= 1 && w+s <= W) ? X(w+s-1) * K(f,s) : 0.0 where w in 0:W, s in 0:3 })",
                                  {{"W", 20}, {"F", 32}});
  EXPECT_FALSE(padded_form(analyse(dense).kernel, 8).value_or(PaddedForm{.pays = true}).pays);
}

}  // namespace
}  // namespace tuneyard::test
