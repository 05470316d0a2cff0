#include "kernels/cpu/least_work.h"

#include <gmock/gmock.h>

#include "support/text.h"
#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

using cpu::LeastWork;
using testing::ElementsAre;

LeastWork least_work_in(const std::string& source, const Sizes& sizes) {
  return cpu::least_work_of(analyse(workload(source, sizes)).kernel, cpu::isa_named("avx2"));
}

TEST(LeastWork, OfAProductIsItsTermsAndItsArguments) {
  const Sizes sizes{{"M", 3}, {"K", 5}, {"N", 7}};
  const LeastWork work = least_work_in(kMatmul, sizes);
  EXPECT_EQ(work.multiply_adds, 105);
  EXPECT_THAT(work.bytes, ElementsAre(60, 140, 84));
  EXPECT_EQ(least_work_in(replace_all(kMatmul, "float", "double"), sizes).multiply_adds, 210);
  EXPECT_EQ(least_work_in(replace_all(kMatmul, "float", "bfloat16"), sizes).multiply_adds, 52.5);
  EXPECT_EQ(least_work_in(replace_all(kMatmul, "float", "int32"), sizes).multiply_adds, 0);
}

TEST(LeastWork, LeavesOutWhatNoOutputNeedsAndWhatIsNotRead) {
  const LeastWork work = least_work_in(
      "def f(float(N,N) A, float(N,N) B) -> (O) {\n"
      "  Unused(i,j) +=! A(i,k) * B(k,j)\n"
      "  O(i,j) = A(0,j) where i in 0:2\n}",
      {{"N", 10}});
  EXPECT_EQ(work.multiply_adds, 0);
  EXPECT_THAT(work.bytes, ElementsAre(40, 0, 80));
}

TEST(LeastWork, CountsOnlyThePartOfATemporaryThatIsRead) {
  const LeastWork work = least_work_in(
      "def f(float(N,N) A, float(N,N) B) -> (O) {\n"
      "  T(i,j) +=! A(i,k) * B(k,j)\n"
      "  O(i,j) = T(2*i,j) where i in 0:5\n}",
      {{"N", 10}});
  EXPECT_EQ(work.multiply_adds, 500);
  EXPECT_THAT(work.bytes, ElementsAre(200, 200, 200));
}

TEST(LeastWork, LeavesOutATableAndAnOutputThatCouldBeStreamed) {
  const char* gather = "def f(float(N,4) Table, int32(N) Ids) -> (O) { O(i,j) = Table(Ids(i),j) }";
  EXPECT_THAT(least_work_in(gather, {{"N", 10}}).bytes, ElementsAre(0, 40, 160));
  EXPECT_THAT(least_work_in(gather, {{"N", 1 << 24}}).bytes, ElementsAre(0, 1 << 26, 0));
}

TEST(LeastWork, CountsOnlyTheTermsThatAGuardLetsThrough) {
  const auto guarded_by = [](const std::string& condition) {
    return least_work_in("def f(float(N,N) A, float(N) X) -> (O) { O(i) +=! " + condition +
                             " ? A(i,k) * X(k) : 0.0 }",
                         {{"N", 100}});
  };
  EXPECT_NEAR(guarded_by("k <= i").multiply_adds, 5050, 300);
  EXPECT_THAT(guarded_by("k <= i").bytes, ElementsAre(0, 0, 400));
  EXPECT_EQ(guarded_by("X(k) > 0.0").multiply_adds, 0);
}

TEST(LeastWork, OfMaskedAttentionIsOnlyItsOutput) {
  const LeastWork work = least_work_in(
      "def f(float(T,D) Q, float(T,D) K, float(T,D) V) -> (O) {\n"
      "  S(i,j) +=! Q(i,d) * K(j,d)\n"
      "  S(i,j) = j <= i ? S(i,j) : -1e30\n"
      "  M(i) max=! S(i,j)\n"
      "  O(i,d) +=! exp(S(i,j) - M(i)) * V(j,d)\n}",
      {{"T", 64}, {"D", 8}});
  EXPECT_EQ(work.multiply_adds, 0);
  EXPECT_THAT(work.bytes, ElementsAre(0, 0, 0, 2048));
}

}  // namespace
}  // namespace tuneyard::test
