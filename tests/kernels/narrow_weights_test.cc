// Products with weights of 16, 8 and 4 bits, written as graphs are lowered.
#include <gmock/gmock.h>

#include "kernels/mapper.h"
#include "tests/helpers/gpus.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"
#include "tools/conformance/kernel_checker.h"

namespace tuneyard::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::map<std::string, std::string> kProducts{
    {"float16", R"(def f(half(M,K) X, half(N,K) W) -> (Y) {
  T(m,n) +=! float(X(m,k)) * float(W(n,k))  Y(m,n) = half(T(m,n)) })"},
    {"bfloat16", R"(def f(bfloat16(M,K) X, bfloat16(N,K) W) -> (Y) {
  T(m,n) +=! float(X(m,k)) * float(W(n,k))  Y(m,n) = bfloat16(T(m,n)) })"},
    {"channels", R"(def f(bfloat16(M,K) X, int8(N,K) W, float(N) S) -> (Y) {
  T(m,n) +=! float(X(m,k)) * float(bfloat16(W(n,k)))  Y(m,n) = T(m,n) * S(n) })"},
    {"groups", R"(def f(float(M,K) X, int8(N,G,32) W, int8(N,G) Z, float(N,G) S) -> (Y) {
  Y(m,n) +=! X(m,32*g+r) * ((float(W(n,g,r)) - float(Z(n,g))) * S(n,g)) })"},
    {"nibbles", R"(def f(float(M,K) X, uint8(N,G,16) W, float(N,G) S) -> (Y) {
  Y(m,n) +=! X(m,32*g+2*r+h) * (float(int8(int8(h < 1 ? uint8(int32(W(n,g,r)) % 16)
      : uint8(int32(W(n,g,r)) / 16)) - int8(8))) * S(n,g)) where h in 0:2 })"},
};

Workload product_of(const std::string& name, int64_t rows, int64_t columns, int64_t groups) {
  const std::string& source = kProducts.at(name);
  Workload result = workload(source, {{"M", rows}, {"N", columns}, {"K", 32 * groups}});
  if (source.find(",G") != std::string::npos) result.sizes["G"] = groups;
  return result;
}

class NarrowWeights : public OnEmulators, public testing::WithParamInterface<std::string> {};
class NarrowWeightsOnCpus : public testing::TestWithParam<std::string> {};

TEST_P(NarrowWeightsOnCpus, MatchTheInterpreterWithOneRowAndWithMany) {
  uint64_t seed = setting("TUNEYARD_TEST_SEED", 0);
  const int points = static_cast<int>(setting("TUNEYARD_TEST_POINTS", 1));
  for (const HardwareClass& hardware : runnable_classes()) {
    // Enough bytes for rows that are read far apart, and a remainder.
    EXPECT_TRUE(matches_interpreter(product_of(GetParam(), 1, 523, 8), hardware, points, ++seed));
    EXPECT_TRUE(matches_interpreter(product_of(GetParam(), 37, 35, 3), hardware, points, ++seed));
  }
}

TEST_P(NarrowWeightsOnCpus, AreReadNontemporallyOnlyIfAsked) {
  const Workload kernel = product_of(GetParam(), 1, 523, 9);
  const HardwareClass hardware = runnable_classes().front();
  EXPECT_THAT(checked_source(kernel, hardware, {{"nontemporal", true}}), HasSubstr("prefetch"));
  const auto mapper = make_mapper(analyse(kernel).kernel, hardware);
  EXPECT_THAT(mapper->generate(mapper->space().default_point()), Not(HasSubstr("prefetch")));
}

TEST(Pairs, AreTakenForAProductOfBFloat16WhateverIsLeftOver) {
  const std::string product = "{ Y(n) +=! float(X(k)) * float(W(n,k)) }";
  const std::string head = "def f(bfloat16(K) X, bfloat16(N,K) W) -> (Y) ";
  for (const HardwareClass& hardware : runnable_classes()) {
    // Leftovers of one vector and a part, and of a part alone.
    for (const auto& [bounds, terms] :
         {std::pair("", 221), std::pair("", 195), std::pair("where K in 1:300 ", 200)}) {
      const Workload kernel = workload(head + bounds + product, {{"N", 19}, {"K", terms}});
      EXPECT_THAT(checked_source(kernel, hardware, {}), HasSubstr("dot_pairs"));
    }
  }
}

TEST_P(NarrowWeights, MatchTheInterpreterOnGpus) {
  uint64_t seed = setting("TUNEYARD_TEST_SEED", 0);
  for (const auto& [model, rows] : {std::pair("a100", 32), std::pair("mi250x", 1)}) {
    conformance::KernelChecker checker(device(model), program());
    const auto failure = checker.check(product_of(GetParam(), rows, 48, 2), 2, ++seed);
    EXPECT_FALSE(failure) << failure.value_or("");
  }
}

const auto kEach = testing::Values("float16", "bfloat16", "channels", "groups", "nibbles");
INSTANTIATE_TEST_SUITE_P(Each, NarrowWeights, kEach, [](const auto& test) { return test.param; });
INSTANTIATE_TEST_SUITE_P(Each, NarrowWeightsOnCpus, kEach,
                         [](const auto& test) { return test.param; });

TEST(NarrowIntegers, KeepEachConversionThatChangesAValue) {
  const Workload kernel = workload(R"(def f(int8(N) A, uint8(N) B) -> (P, Q, R, S, T, U) {
  P(i) = float(int8(int32(A(i)) - int32(B(i))))
  Q(i) = float(bfloat16(float(A(i)) - float(B(i))))
  R(i) = float(uint8(int32(A(i)) / 16)) + float(int8(int32(A(i)) % 16))
  S(i) = int32(A(i) - int8(100)) + int32(int8(B(i)))
  T(i) = A(i) / int8(4) + A(i) % int8(8)
  U(i) = float(A(i) < 0 ? uint8(A(i)) : B(i)) })",
                                   {{"N", 1003}});
  for (const HardwareClass& hardware : runnable_classes())
    EXPECT_TRUE(matches_interpreter(kernel, hardware, 1));
}

}  // namespace
}  // namespace tuneyard::test
