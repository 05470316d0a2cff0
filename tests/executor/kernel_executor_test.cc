#include <gmock/gmock.h>

#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

using testing::HasSubstr;

class Executor : public testing::Test {
 protected:
  static Tensor matrix(const Numbers& values) {
    return tensor(ScalarType::Float32, {2, 2}, values);
  }
  Numbers times_identity(const Tensor& a) { return values_of(executor->run({a, identity})[0]); }
  std::string refusal_of(const std::vector<Tensor>& inputs,
                         const std::vector<Tensor>& outputs = {}) {
    return refusal([&] { executor->run(inputs, outputs); });
  }

  std::unique_ptr<KernelExecutor> executor =
      compile_default(analyse(workload(kMatmul, {{"M", 2}, {"K", 2}, {"N", 2}})).kernel);
  Tensor identity = matrix({1, 0, 0, 1});
  Tensor row = tensor(ScalarType::Float32, {8}, {1, 2, 3, 4, 5, 6, 7, 8});
};

TEST_F(Executor, ReadsTransposedSlicedExpandedAndReversedInputs) {
  EXPECT_EQ(times_identity({row.type, {2, 2}, {1, 2}, row.data}), Numbers({1, 3, 2, 4}));
  EXPECT_EQ(times_identity({row.type, {2, 2}, {4, 2}, row.address({1})}), Numbers({2, 4, 6, 8}));
  EXPECT_EQ(times_identity({row.type, {2, 2}, {0, 1}, row.data}), Numbers({1, 2, 1, 2}));
  EXPECT_EQ(times_identity({row.type, {2, 2}, {-2, -1}, row.address({3})}), Numbers({4, 3, 2, 1}));
}

TEST_F(Executor, ReadsAnUnalignedInput) {
  const Tensor odd{row.type, {2, 2}, {2, 1}, row.data + 1};
  copy_elements(matrix({9, 8, 7, 6}), odd);
  EXPECT_EQ(times_identity(odd), Numbers({9, 8, 7, 6}));
}

TEST_F(Executor, WritesAStridedOutputAndNothingBetween) {
  executor->run({matrix({-1, -2, -3, -4}), identity}, {{row.type, {2, 2}, {2, 4}, row.data}});
  EXPECT_EQ(values_of(row), Numbers({-1, 2, -3, 4, -2, 6, -4, 8}));
}

TEST_F(Executor, RefusesWrongTensorsByName) {
  const Tensor a = matrix({1, 2, 3, 4});
  EXPECT_THAT(refusal_of({a}), HasSubstr("takes 2 inputs"));
  EXPECT_THAT(refusal_of({a, tensor(ScalarType::Float64, {2, 2}, {1, 0, 0, 1})}),
              HasSubstr("'B' must be float32(2,2), but is float64(2,2)"));
  EXPECT_THAT(refusal_of({a, identity}, {row}),
              HasSubstr("'C' must be float32(2,2), but is float32(8)"));
  EXPECT_THAT(refusal_of({a, identity}, {a}), HasSubstr("the output 'C' overlaps 'A'"));
  EXPECT_THAT(refusal_of({a, identity}, {{row.type, {2, 2}, {0, 1}, row.data}}),
              HasSubstr("several of its elements in one place"));
  EXPECT_EQ(values_of(a), Numbers({1, 2, 3, 4}));
}

TEST_F(Executor, GivesEachCallItsOwnResult) {
  const Tensor first = executor->run({matrix({1, 2, 3, 4}), identity})[0];
  const Tensor second = executor->run({matrix({5, 6, 7, 8}), identity})[0];
  EXPECT_EQ(values_of(first), Numbers({1, 2, 3, 4}));
  EXPECT_EQ(values_of(second), Numbers({5, 6, 7, 8}));
}

TEST(SpecialisedExecutor, RefusesAnotherValueOfItsScalar) {
  Workload strided = workload("def f(float(4) A, int s) -> (O) { O(i) = A(s*i) }");
  strided.scalars = {{"s", "2"}};
  const std::vector inputs{tensor(ScalarType::Float32, {4}, {1, 2, 3, 4}),
                           tensor(ScalarType::Int32, {}, {3})};
  EXPECT_THAT(refusal([&] { compile_default(analyse(strided).kernel)->run(inputs); }),
              HasSubstr("made for s = 2, not 3"));
}

}  // namespace
}  // namespace tuneyard::test
