// What programs mean. Each case is worked out by hand, and holds both the interpreter and
// generated code to it.
#include <gmock/gmock.h>

#include <cmath>

#include "ir/interpreter.h"
#include "ir/parser.h"
#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

using enum ScalarType;
using testing::HasSubstr;

Tensor floats(const Numbers& values) { return tensor(Float32, {std::ssize(values)}, values); }
Tensor of(ScalarType type, const Numbers& values) {
  return tensor(type, {std::ssize(values)}, values);
}

Kernel kernel_for(const std::string& source, const std::vector<Tensor>& inputs,
                  const std::map<std::string, std::string>& scalars = {}) {
  Workload stated = workload(source);
  std::vector<Shape> shapes(inputs.size());
  std::ranges::transform(inputs, shapes.begin(), &Tensor::shape);
  stated.sizes = sizes_from_shapes(resolve(parse_entry(stated.source, ""), stated.source), shapes);
  stated.scalars = scalars;
  return analyse(stated).kernel;
}

/// Compares the last output.
void expect_result(const std::string& source, const std::vector<Tensor>& inputs, ScalarType type,
                   const Numbers& expected,
                   const std::map<std::string, std::string>& scalars = {}) {
  SCOPED_TRACE(source);
  const Kernel kernel = kernel_for(source, inputs, scalars);
  for (const Tensor& result : {Interpreter(kernel, inputs).outputs().back(),
                               compile_default(kernel)->run(inputs).back()}) {
    EXPECT_EQ(name_of(result.type), name_of(type));
    EXPECT_THAT(values_of(result), testing::Pointwise(testing::NanSensitiveDoubleEq(), expected));
  }
}

void expect_constant(const std::string& expression, ScalarType type, double expected) {
  expect_result("def f() -> (O) { O = " + expression + " }", {}, type, {expected});
}

TEST(Language, OperatorsBindAsDocumented) {
  expect_constant("1 + 2 * 3 - 4 / 2 % 3", Int32, 5);
  expect_constant("10 - 3 - 2", Int32, 5);
  expect_constant("1 < 2 == 1", Bool, 1);
  expect_constant("1 > 2 && 1 > 2 || !(3 <= 2)", Bool, 1);
  expect_constant("1 > 2 ? 1 : 2 > 3 ? 2 : 3", Int32, 3);
  expect_constant("- -2 * -3", Int32, -6);
}

TEST(Language, IntegerDivisionRoundsDownAndSurvivesZero) {
  const std::vector inputs{of(Int32, {7, -7, 7, -7, 5, INT32_MIN}),
                           of(Int32, {2, 2, -2, -2, 0, -1})};
  expect_result("def f(int(N) A, int(N) B) -> (O) { O(i) = A(i) / B(i) }", inputs, Int32,
                {3, -4, -4, 3, 0, INT32_MIN});
  expect_result("def f(int(N) A, int(N) B) -> (O) { O(i) = A(i) % B(i) }", inputs, Int32,
                {1, 1, -1, -1, 0, 0});
}

TEST(Language, TypesPromoteAsDocumented) {
  expect_constant("uint8(200) + uint16(100)", UInt16, 300);
  expect_constant("uint8(200) + int8(1)", Int8, -55);
  expect_constant("uint32(1) + int64(1)", Int64, 2);
  expect_constant("bool(1) + uint8(1)", UInt8, 2);
  expect_constant("bool(1) + bool(1)", Int32, 2);
  expect_constant("int64(3) * half(0.5)", Float16, 1.5);
  expect_constant("half(1) + bfloat16(1)", Float32, 2);
  expect_constant("min(int8(3), int8(2))", Int8, 2);
  expect_constant("sqrt(16)", Float32, 4);
  expect_constant("3000000000", Int64, 3e9);
}

TEST(Language, IntegersCompareByValue) {
  const std::vector inputs{of(Int64, {-1, 5, 7}), of(UInt64, {1.8e19, 5, 6})};
  expect_result("def f(int64(N) A, uint64(N) B) -> (O) { O(i) = A(i) < B(i) }", inputs, Bool,
                {1, 0, 0});
  expect_result("def f(int64(N) A, uint64(N) B) -> (O) { O(i) = A(i) >= B(i) }", inputs, Bool,
                {0, 1, 1});
  expect_constant("min(uint32(-1), 7)", Int32, 7);
  expect_constant("min(uint64(-1), 7)", Int64, 7);
  expect_constant("uint32(-1) == -1", Bool, 0);
  expect_constant("uint64(-1) != int8(-1)", Bool, 1);
}

TEST(Language, LiteralsKeepTheirDigitsBesideAFloat64) {
  expect_result("def f(double(N) A) -> (O) { O(i) = A(i) * -0.1 }", {of(Float64, {1})}, Float64,
                {-0.1});
  expect_result("def f(float(N) A) -> (O) { O(i) = A(i) * 0.1f }", {floats({1})}, Float32, {0.1F});
}

TEST(Language, SixteenBitFloatsComputeInFloat32AndRoundWhenStored) {
  const Tensor big = of(Float16, {2048});
  expect_result("def f(half(N) A) -> (O) { O(i) = A(i) + 1 + 1 }", {big}, Float16, {2050});
  expect_result("def f(half(N) A) -> (O) { T(i) = A(i) + 1  O(i) = T(i) + 1 }", {big}, Float16,
                {2048});
  expect_result("def f(half(N) A) -> (O) { O +=! A(i) }", {of(Float16, Numbers(3000, 1))}, Float16,
                {3000});
  expect_constant("bfloat16(257.0)", BFloat16, 256);
  expect_constant("half(65520.0)", Float16, INFINITY);
  expect_constant("half(6e-8)", Float16, 0x1p-24);
}

TEST(Language, ADeclaredTypeWidensTheAccumulator) {
  const Tensor bytes = of(Int8, {100, 100, 100});
  expect_result("def f(int8(N) A) -> (int32 O) { O +=! A(i) }", {bytes}, Int32, {300});
  expect_result("def f(int8(N) A) -> (O) { O +=! A(i) }", {bytes}, Int8, {44});
  expect_result("def f(int8(N) A) -> (O) { O +=! A(i) > 0 }", {bytes}, Int32, {3});
}

TEST(Language, TheRightSideSeesTensorsAsTheyWere) {
  expect_result("def f(float(N) A) -> (O) { O(i) = A(i)  O(i) = O(N-1-i) }", {floats({1, 2, 3})},
                Float32, {3, 2, 1});
  expect_result("def f(float(N) A) -> (O) { O(i) = A(i)  O(i) += O(i-1) }", {floats({1, 2, 3})},
                Float32, {1, 3, 5});
  expect_result("def f(float(N) A) -> (O) { O(i) = A(i)  O(i) +=! O(j) }", {floats({1, 2, 3})},
                Float32, {6, 6, 6});
}

TEST(Language, AnOuterSumWithAnOffsetHasTheInferredShape) {
  expect_result("def f(float(N) B) -> (A) { A(i,j) = B(i) + B(j+3) }", {floats({1, 2, 3, 4, 5})},
                Float32, {5, 6, 6, 7, 7, 8, 8, 9, 9, 10});
}

TEST(Language, AFirstReductionWithoutABangStartsFromItsIdentity) {
  expect_result("def f(float(N) I) -> (O) { O(h) += I(2*h+k) where k in 0:2 }",
                {floats({1, 2, 3, 4})}, Float32, {3, 7});
}

TEST(Language, ASecondBangResetsATemporary) {
  expect_result("def f(float(N) I) -> (O) { T max=! I(i)  M = T  T +=! I(i)  O = 10 * M + T }",
                {floats({1, 4, 2})}, Float32, {47});
}

TEST(Language, IdentitiesSuitTheirTypes) {
  expect_result("def f(float(N) I) -> (O) { O max=! I(i) }", {floats({-3, -2, -5})}, Float32, {-2});
  expect_result("def f(int64(N) I) -> (O) { O max=! I(i) }", {of(Int64, {-5e12, -4e12})}, Int64,
                {-4e12});
  expect_result("def f(uint8(N) I) -> (O) { O min=! I(i) }", {of(UInt8, {255, 254})}, UInt8, {254});
  expect_result("def f(int(N) I) -> (O) { O *=! I(i) }", {of(Int32, {2, 3, -4})}, Int32, {-24});
}

TEST(Language, MinAndMaxPassANaNOnButFmaxDoesNot) {
  Numbers values(40, 1);
  values[21] = NAN;
  expect_result("def f(float(N) I) -> (O) { O max=! I(i) }", {floats(values)}, Float32, {NAN});
  expect_result("def f(float(N) I) -> (O) { O min=! I(i) }", {floats(values)}, Float32, {NAN});
  expect_result("def f(float(N) I) -> (O) { O +=! fmax(I(i), 0) }", {floats(values)}, Float32,
                {39});
}

TEST(Language, PaddingNeverMultipliesWhatItSkips) {
  expect_result(
      "def f(float(N) X, float(2) W) -> (O) { O(i) +=! i+k >= 1 ? X(i+k-1) * W(k) : 0.0 where i in "
      "0:N, k in 0:2 }",
      {floats({2, 3}), floats({INFINITY, 1})}, Float32, {2, INFINITY});
}

TEST(Language, AGuardedReadNeverHappens) {
  const std::vector inputs{floats({10, 20}), of(Int32, {1, 2, 0, 2, 2})};
  expect_result(
      "def f(float(N) Table, int(M) Ids) -> (O) { O(i) = Ids(i) == N ? 0.0 : Table(Ids(i)) }",
      inputs, Float32, {20, 0, 10, 0, 0});
  expect_result(
      "def f(float(N) Table, int(M) Ids) -> (O) { O(i) = Ids(i) < N && Table(Ids(i)) > 15 }",
      inputs, Bool, {1, 0, 0, 0, 0});
  expect_result(
      "def f(float(N) Table, int(M) Ids) -> (O) { O(i) = Ids(i) >= N || Table(Ids(i)) > 15 }",
      inputs, Bool, {1, 1, 0, 1, 1});
}

TEST(Language, SubscriptsMayClampAndGatherWithAnOffset) {
  expect_result("def f(float(N) A) -> (O) { O(i) = A(min(i+1, N-1)) where i in 0:max(N, 4) }",
                {floats({1, 2, 3})}, Float32, {2, 3, 3, 3});
  expect_result(
      "def f(float(N) A, int(M) S) -> (O) { O(i) +=! 2 * (k == 0 ? A(S(i)+k) : -A(S(i)+k)) * 3 "
      "where k in 0:2 }",
      {floats({1, 2, 4}), of(Int32, {1, 0})}, Float32, {-12, -6});
}

TEST(Language, AReadOutsideATensorFailsWithItsName) {
  for (const double id : {-1.0, 2.0, 4e9}) {
    const std::vector inputs{floats({10, 20}), of(Int64, {0, id})};
    const Kernel kernel =
        kernel_for("def f(float(N) Table, int64(M) Ids) -> (O) { O(i) = Table(Ids(i)) }", inputs);
    EXPECT_THAT(refusal([&] { Interpreter(kernel, inputs).outputs(); }),
                HasSubstr("outside 'Table'"));
    EXPECT_THAT(refusal([&] { compile_default(kernel)->run(inputs); }),
                HasSubstr("outside 'Table'"));
  }
}

TEST(Language, AGuardThatOverflowsProvesNothing) {
  const std::vector inputs{floats({1, 2})};
  const Kernel kernel = kernel_for(
      "def f(float(N) A) -> (O) { O(i) = i * 1073741824 < 1073741825 ? A(i) : 0 where i in 0:4 }",
      inputs);
  EXPECT_THAT(refusal([&] { compile_default(kernel)->run(inputs); }), HasSubstr("outside 'A'"));
}

TEST(Language, ElementsBelowALowerEndAreZero) {
  expect_result("def f(float(N) I) -> (O) { O(i) = I(i-1) }", {floats({5, 6})}, Float32, {0, 5, 6});
  expect_result("def f(float(N) I) -> (O) { O(i) max=! -I(i-2+k) where k in 0:2 }",
                {floats({5, 6, 7})}, Float32, {0, 0, -5, -6});
}

TEST(Language, ScalarsAreValuesOrSpecialiseTheKernel) {
  const std::vector inputs{floats({1, 2, 3, 4, 5}), tensor(Int32, {}, {2}),
                           tensor(Float32, {}, {0.5}), tensor(Int32, {}, {10})};
  const std::string source =
      "def f(float(N) I, int s, float a, int b) -> (O) { O(i) = a() * I(s*i) + b }";
  expect_result(source, inputs, Float32, {10.5, 11.5, 12.5}, {{"s", "2"}});
  const Kernel kernel = kernel_for(source, inputs, {{"s", "2"}, {"b", "10"}});
  EXPECT_EQ(kernel.tensors[1].fixed_value, 2);
  EXPECT_EQ(kernel.tensors[3].fixed_value, std::nullopt);
}

TEST(Language, WhereNamesExpressionsAndAddsReadsToInference) {
  expect_result("def f(float(N) I) -> (O) { O(i) = y * x where x = I(i) + 1, y = x + i }",
                {floats({1, 2})}, Float32, {4, 12});
  expect_result("def f(float(N) I) -> (O) { O(i) = 7 <=> CallMe(I, N) where exists I(i+1) }",
                {floats({1, 2, 3})}, Int32, {7, 7});
  expect_result("def f(float(N) I) -> (O) { O +=! 2 where k in -1:N }", {floats({1, 2, 3})}, Int32,
                {8});
}

TEST(Language, NamesHideSizesAndFunctions) {
  expect_result("def f(float(N) exp) -> (O) { O(N) = exp(N) + N }", {floats({5, 6})}, Float32,
                {5, 7});
  expect_result("def f(float(N) in) -> (max) { max max=! in(exists) * min where min=2 }",
                {floats({5, 6})}, Float32, {12});
}

TEST(Language, UsersNamesNeverCollideInGeneratedCode) {
  expect_result(
      "def main(float(while) int_, float(while) threadIdx) -> (for) { r1(b0) = int_(b0)  for(task) "
      "= r1(task) + threadIdx(task) }",
      {floats({1, 2}), floats({10, 20})}, Float32, {11, 22});
}

TEST(Language, FunctionsBeyondTheCLibraryHaveTheirPublishedValues) {
  const std::map<std::string, double> known{{"erfinv(0.5)", 0.4769362762044699},
                                            {"erfcinv(1e-10)", 4.572824967389486},
                                            {"erfcx(30.0)", 0.018795888861416751},
                                            {"normcdf(-1.0)", 0.15865525393145707},
                                            {"normcdfinv(0.975)", 1.959963984540054},
                                            {"cyl_bessel_i0(2.0)", 2.2795853023360673},
                                            {"cyl_bessel_i1(-2.0)", -1.590636854637329},
                                            {"sinpi(2.25)", 0.7071067811865476},
                                            {"cospi(3.0)", -1},
                                            {"rcbrt(-8.0)", -0.5},
                                            {"rnorm4d(1.0, 1, 1, 1)", 0.5},
                                            {"norm3d(1.0, 2, 2)", 3}};
  for (const auto& [call, value] : known) {
    const size_t open = call.find('(') + 1;
    const Kernel kernel = kernel_for(
        "def f() -> (O) { O = " + call.substr(0, open) + "double(0) + " + call.substr(open) + " }",
        {});
    EXPECT_NEAR(values_of(Interpreter(kernel, {}).outputs()[0])[0], value, 1e-14 * std::fabs(value))
        << call;
  }
}

TEST(Language, AVeryLongChainOfStatementsIsInterpreted) {
  std::string body = "O(i) = A(i)\n";
  std::string sum = "O(i)";
  for (int i = 0; i < 400; ++i) sum += " + 1";
  for (int i = 0; i < 400; ++i) body += "O(i) = " + sum + "\n";
  const std::vector inputs{floats({1, 2})};
  const Kernel kernel = kernel_for("def f(float(N) A) -> (O) {" + body + "}", inputs);
  EXPECT_EQ(values_of(Interpreter(kernel, inputs).outputs()[0]), Numbers({160001, 160002}));
}

}  // namespace
}  // namespace tuneyard::test
