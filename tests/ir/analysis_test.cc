// Inferred shapes, warnings and refusals.
#include <gmock/gmock.h>

#include "ir/limits.h"
#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Analysis analyse_body(const std::string& body) {
  return analyse(workload("def f(float(9) I, float(3) W, int s) -> (O) { " + body + " }"));
}

std::string repeated(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

TEST(Ranges, FollowTheDocumentedTable) {
  const std::map<std::string, int64_t> lengths{{"O(h) +=! I(h+k) * W(k)", 7},
                                               {"O(h) +=! I(2*h+k) * W(k)", 4},
                                               {"O(h) max=! I(2*h+k) where k in 0:2", 4},
                                               {"O(i) = I(i+5)", 4},
                                               {"O(i) = I(8-i)", 9},
                                               {"O(i) = I(i-1)", 10},
                                               {"O(i) = I(i) * W(i)", 3},
                                               {"O(i) = I(20-3*i)", 7},
                                               {"O(i) +=! I(i-k) * W(k)", 9}};
  for (const auto& [body, length] : lengths)
    EXPECT_THAT(analyse_body(body).kernel.tensors[3].shape, ElementsAre(length)) << body;
}

TEST(Ranges, AnExistingTensorBoundsItsLeftSide) {
  EXPECT_EQ(analyse_body("O(i) = W(i)  O(i) = I(i)").kernel.statements[1].ranges[0], (Range{0, 3}));
}

TEST(Bounds, GuardsOnIndicesNeedNoCheckButGathersDo) {
  const auto read_of = [](const std::string& body) {
    return reads_in(analyse_body(body).kernel.statements[0].value).back();
  };
  const ExprPtr padded =
      read_of("O(h) +=! h+k >= 1 && h+k <= 9 ? I(h+k-1) : 0 where h in 0:9, k in 0:3");
  EXPECT_TRUE(padded->guarded);
  EXPECT_EQ(padded->checked, 0);
  EXPECT_EQ(read_of("O(h) = h != 0 ? I(h-1) : 0 where h in 0:9")->checked, 0);
  EXPECT_FALSE(read_of("O(h) = I(h % 9) where h in 0:99")->may_fault);
  EXPECT_EQ(read_of("O(h) = h >= 1 ? I(h+1) : 0 where h in 0:9")->checked, 1);
  EXPECT_EQ(read_of("O(h) = I(int(W(h)))")->checked, 1);
}

TEST(Warnings, NameTheirCause) {
  const std::map<std::string, std::string> warnings{
      {"O += I(i)", "starts from its identity"},
      {"O = 0  O += int8(I(i)) * int8(I(i))", "wraps around in int8"},
      {"O(i) = I(i-1)", "below that are 0"},
      {"O(i) = i+1 < 9 ? I(i+1) : 0.0", "where i in 0:9"},
      {"O(i) = I(i) > 0 ? W(i) : 0.0", "narrows 'i' to 0:3"},
      {"O(i) = i where i in 0:3  O(i) = W(i)", "loses its fraction"}};
  for (const auto& [body, warning] : warnings)
    EXPECT_THAT(analyse_body(body).warnings, ElementsAre(HasSubstr(warning))) << body;
  EXPECT_THAT(
      analyse(workload("def f(float(N) I) -> (float(N) O) { O(i) = I(i+1) }", {{"N", 4}})).warnings,
      ElementsAre(HasSubstr("this is 4, but the statements make 'O' float32(3)")));
}

TEST(Warnings, AreNotGivenForOrdinaryPrograms) {
  for (const char* body : {"O(i) = I(i) > 0 ? I(i) : 0", "O(i) = s > 0 ? I(i) : 0",
                           "O(i) = i < 4 ? I(i) : 0", "O +=! I(i)  O += W(i)"}) {
    EXPECT_THAT(analyse_body(body).warnings, IsEmpty()) << body;
  }
}

TEST(Errors, ShowFileLineColumnAndTheUnderlinedSource) {
  const std::string source = "# größe\r\ndef f(float(3) A) -> (O) {\r\n\tO(i) = 1 + Bias(i)\r\n}";
  EXPECT_EQ(refusal([&] { analyse(workload(source)); }),
            "test.tc:3:13: error: 'Bias' is neither a function nor a tensor that has been written\n"
            "  \tO(i) = 1 + Bias(i)\n"
            "  \t           ^~~~~~~");
}

TEST(Errors, InStatementsNameTheirCause) {
  const std::map<std::string, std::string> errors{
      {"O(i) +=! I(i+j)", "state it with 'where j in a:b'"},
      {"O(i) = I(i+9)", "the range of 'i' is empty"},
      {"O(i) = I(i) where i in 3:3", "the range of 'i' is empty"},
      {"O(i) = I(i) * W(k)", "'k' is not on the left"},
      {"O(i) = I(i) where i in 0:10", "reads outside 'I': subscript 1 reaches 9"},
      {"O(i,j) = I(i) * I(j) * I(i+j)", "reads outside 'I'"},
      {"O(i) = I(i*i) where i in 0:4", "reads outside 'I'"},
      {"O = W(3)", "reads outside 'W'"},
      {"O(i) = W(i)  O(i) = 1 where i in 0:4", "outside 'O'"},
      {"O(i) = 1 where i in -1:4", "outside 'O'"},
      {"O(i,i) = I(i)", "appears twice"},
      {"O(i+1) = I(i)", "must be a bare index"},
      {"I(i) = W(i)", "inputs are read-only"},
      {"O(i) = O(i) + I(i)", "before its first statement has ended"},
      {"T(i) = I(i)", "no statement writes the output 'O'"},
      {"O(i) = I(i,i)", "has rank 1, but is given 2"},
      {"O(i) = I", "has rank 1, but is given 0"},
      {"O(i) = I(W(i))", "a subscript must be an integer"},
      {"O(i) = I(i) ? 1 : 0", "a condition must be bool"},
      {"O(i) = !I(i)", "a condition must be bool"},
      {"O(i) = pow(I(i))", "takes 2 arguments, not 1"},
      {"O(i) = sqrtf(I(i))", "did you mean 'sqrt'?"},
      {"O(i) = I(s*i)", "--scalar s=2"},
      {"O(i) +=! I(i) where k in 0:i", "a bound may use only"},
      {"O(i) = I(i) where i in 0:Q", "'Q' is neither a size nor an integer scalar"},
      {"O(i) = I(i) where i in 0:1.5", "a bound must be an integer"},
      {"O(i) = x where x = x + I(i)", "in terms of itself"},
      {"O(i) = I(i) where x = nope(i)", "'nope' is neither"},
      {"O(i) = I(i);", "remove the ';'"},
      {"O(i) = I[i]", "round brackets"},
      {"O(i) = I(i) // note", "comments start with '#'"},
      {"O(i) = I(i) − 1", "unexpected byte 0xE2"},
      {"O(i) -= I(i)", "expected one of ="},
      {"O(i) max = I(i)", "with no space"},
      {"O(i) = 1e999", "does not fit in float64"},
      {"O(i) = 99999999999999999999", "does not fit in int64"},
      {"O(i) = 2x", "'2x' is not a number"},
      {"O(i) = (I(i)", "expected ')'"}};
  for (const auto& [body, cause] : errors) {
    EXPECT_THAT(refusal([&] { analyse_body(body); }),
                testing::AllOf(HasSubstr(cause), HasSubstr("test.tc:1:")))
        << body;
  }
}

TEST(Errors, InDefsNameTheirCause) {
  const std::map<std::string, std::string> errors{
      {"", "has no def"},
      {"def f(A) -> (O) { O = 1 }", "needs a type"},
      {"def f(real(3) A) -> (O) { O = 1 }", "'real' is not a type"},
      {"def f(float(0) A) -> (O) { O = 1 }", "a size must be from 1"},
      {"def f(float A, float A) -> (O) { O = 1 }", "already a parameter"},
      {"def f() -> () { }", "needs an output"},
      {"def f() -> (O) { O = 1", "the text ends here"},
      {"def f() -> (int O) { O = 1.5 }", "may only widen"},
      {"def f(float(3) A) -> (float O) { O(i) = A(i) }", "has rank 0"},
      {"def f() -> (O) { O = 1 } def f() -> (O) { O = 2 }", "already a def"},
      {"def f() -> (O) { O = 1 } def g() -> (O) { O = 2 }", "or a manifest's 'entry': f, g"}};
  for (const auto& [source, cause] : errors)
    EXPECT_THAT(refusal([&] { analyse(workload(source)); }), HasSubstr(cause)) << source;
}

TEST(Errors, InSizesNameTheirCause) {
  const auto refusal_of = [](const Sizes& sizes) {
    return refusal([&] { analyse(workload(kMatmul, sizes)); });
  };
  EXPECT_THAT(refusal_of({{"M", 1}}), HasSubstr("needs a value for K, N"));
  EXPECT_THAT(refusal_of({{"M", 1}, {"K", 1}, {"n", 1}}), HasSubstr("did you mean 'N'?"));
  EXPECT_THAT(refusal_of({{"M", 1}, {"K", 0}, {"N", 1}}), HasSubstr("the size K is 0"));
  EXPECT_THAT(refusal_of({{"M", kMaxExtent}, {"K", kMaxExtent}, {"N", 1}}),
              HasSubstr("larger than the limit of 256 GiB"));
  EXPECT_THAT(refusal_of({{"M", 1 << 20}, {"K", 1}, {"N", 1 << 20}}), HasSubstr("with 'C' as"));
}

TEST(Limits, AreRefusedByName) {
  std::string doubling = "O(i) = x40 where x0 = I(i)";
  for (int i = 1; i <= 40; ++i) doubling += fmt::format(", x{0} = x{1} + x{1}", i, i - 1);
  const std::vector<std::pair<std::string, std::string>> errors{
      {"O = " + repeated("(", 100'000), "nested deeper"},
      {"O = " + repeated("-", 100'000), "nested deeper"},
      {"O = 1" + repeated("+1", 100'000), "nested deeper"},
      {"O = " + repeated("1>0?1:", 100'000), "nested deeper"},
      {doubling, "larger than the limit of 20000 operations"},
      {repeated("O = 1 ", 501), "500 statements"},
      {"O = 1 #" + repeated("x", kMaxSourceBytes), "larger than the limit of 1.00 MiB"},
      {"O +=! 1 where a in 0:2000000000, b in 0:2000000000", "2^56 iterations"}};
  for (const auto& [body, cause] : errors)
    EXPECT_THAT(refusal([&] { analyse_body(body); }), HasSubstr(cause));
}

}  // namespace
}  // namespace tuneyard::test
