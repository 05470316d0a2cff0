#include "ir/template/formula.h"

#include <gmock/gmock.h>

#include "tests/helpers/kernels.h"

namespace tuneyard::templates {
namespace {

using test::refusal;
using testing::HasSubstr;

Formula bound(const std::string& text) {
  Formula formula(text, "t.toml, line 1");
  formula.bind({{{"N", Value{int64_t{12}}}, {"kind", Value{std::string("fast")}}}, {"x"}});
  return formula;
}

std::string shown(const std::string& text) {
  return bound(text).evaluate(std::array{Value{int64_t{5}}}).show();
}

TEST(Formulas, MeanWhatTheyDoInPython) {
  const std::map<std::string, std::string> cases{
      {"1 + 2 * 3 ** 2 ** 1", "19"},
      {"-2 ** 2", "-4"},
      {"2 ** -1", "0.5"},
      {"N / 4", "3.0"},
      {"[-7 // 2, -7 % 2, 7 % -2, 7.5 // 2, -7.5 % 2]", "[-4, 1, -1, 3.0, 0.5]"},
      {"32 % (N / 8) == 0.5", "True"},
      {"1 << 4 | 3 & ~1 ^ 8", "26"},
      {"x & 4 == 4", "True"},
      {"[1 < x <= 5, 1 < x < 5, not x == 4]", "[True, False, True]"},
      {"[0 or x, 2 and x, 0 and 1 // 0]", "[5, 5, 0]"},
      {"x > 1 && !(x > 9 || false)", "True"},
      {"1 if x < 0 else 2 if x < 9 else 3", "2"},
      {"[x in (4, 5), x not in [5], kind == 'fast', kind != \"fast\"]",
       "[True, False, True, False]"},
      {"[1] + list(range(N, 0, -x))", "[1, 12, 7, 2]"},
      {"[2**x for x in range(x) if x % 2 == 0]", "[1, 4, 16]"},
      {"[sum(a * b for b in range(a)) for a in (2, 3)][-1]", "9"},
      {"[min(3, x), max([3, x]), abs(-x), len((1,)), ceil_div(N, x)]", "[3, 5, 5, 1, 3]"},
      {"[math.ceil(2.1), floor(-2.1), int(-2.9), round(2.5), log2(8)]", "[3, -3, -2, 2, 3.0]"},
      {"0x10 + 1_000 + 1e-1 + .5 + True", "1017.6"}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(shown(text), expected) << text;
}

TEST(Formulas, ThatAreNotSupportedAreRefusedByName) {
  const std::map<std::string, std::string> cases{
      {"np.arange(3)", "the function 'np.arange' is not supported"},
      {"x.real", "'x.real' is not supported"},
      {"lambda p: 1", "'lambda' is not supported"},
      {"x is None", "'is' is not supported"},
      {"x ? 1 : 2", "write A if CONDITION else B"},
      {"x = 1", "compare with =="},
      {"[1, 2][0:1]", "':' is not supported"},
      {"{1, 2}", "'{' is not supported"},
      {"1.0f", "'1.0f' is not supported"},
      {"(1 +", "it ends too soon"},
      {"[a for", "it ends too soon"},
      {"'open", "not closed"},
      {"abs(1, 2)", "cannot take 2 arguments"},
      {"M", "'M' has no value"},
      {"N // (x - 5)", "divides by zero"},
      {"2 ** 63", "too large"},
      {"1 << 200", "too large"},
      {"[1][1]", "has no item 1"},
      {"kind + 1", "'fast' is not a number"}};
  for (const auto& [text, expected] : cases) {
    EXPECT_THAT(refusal([&] { shown(text); }),
                testing::AllOf(HasSubstr("t.toml, line 1: in"), HasSubstr(expected)));
  }
}

TEST(Formulas, CannotTakeUnboundedTimeOrStack) {
  std::string sum = "1";
  for (int i = 0; i < 100'000; ++i) sum += "+1";
  for (const std::string& text : {sum, std::string(100'000, '('), std::string(100'000, '-')})
    EXPECT_THAT(refusal([&] { shown(text); }), HasSubstr("nested too deeply"));
  EXPECT_THAT(refusal([] { shown("range(10**12)"); }), HasSubstr("more than 65536"));
  EXPECT_THAT(refusal([] { shown("[range(60000) for a in range(60000)]"); }),
              HasSubstr("too long"));
}

TEST(Formulas, FallShortByLessTheNearerTheyAreToHolding) {
  const auto shortfall = [](const std::string& text, int64_t x) {
    return bound(text).shortfall(std::array{Value{x}});
  };
  EXPECT_EQ(shortfall("x * x == 49", 7), 0);
  EXPECT_THAT(shortfall("x * x == 49", 6),
              testing::AllOf(testing::Gt(0), testing::Lt(shortfall("x * x == 49", 5))));
  EXPECT_GT(shortfall("N % x == 0", 0), 0);
  EXPECT_EQ(shortfall("x != 0 and N % x == 0 or x < 1", 0), 0);
}

}  // namespace
}  // namespace tuneyard::templates
