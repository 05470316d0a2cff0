#include <gmock/gmock.h>

#include "executor/kernel_executor.h"
#include "tests/helpers/gpus.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"
#include "tools/conformance/kernel_checker.h"

namespace tuneyard::test {
namespace {

using testing::HasSubstr;

class GpuExecutor : public OnEmulators {};

TEST_F(GpuExecutor, RefusesASubscriptOutOfRangeAndGoesOn) {
  const Kernel kernel = analyse(workload("def f(float(N) Table, int32(L) Ids) -> (O) { O(i) = "
                                         "Ids(i) == N ? 0.0 : Table(Ids(i)) }",
                                         {{"N", 3}, {"L", 2}}))
                            .kernel;
  const Tensor table = tensor(ScalarType::Float32, {3}, {5, 6, 7});
  const auto ids = [](const Numbers& values) { return tensor(ScalarType::Int32, {2}, values); };
  for (const LocalDevice& gpu : devices()) {
    const auto executor = tuneyard::compile_default(kernel, gpu, program());
    EXPECT_THAT(refusal([&] { executor->run({table, ids({0, -1})}); }), HasSubstr("Table"));
    EXPECT_EQ(values_of(executor->run({table, ids({3, 1})})[0]), Numbers({0, 6}));
  }
}

TEST_F(GpuExecutor, UserNamesNeverReachTheSource) {
  const Workload kernel = workload(
      "def main(float(shared) threadIdx) -> (b0) { b0(blockIdx) = threadIdx(blockIdx) + shared }",
      {{"shared", 5}});
  EXPECT_EQ(conformance::KernelChecker(device("a100"), program()).check(kernel, 1, 1),
            std::nullopt);
}

TEST_F(GpuExecutor, IsRightWithSixtyFourBitAddresses) {
  // The subscript's terms are huge and cancel, so the tensors can stay small.
  const Workload kernel = workload(
      "def f(float(N,N) A, float(N,N) B) -> (C) { C(i,j) +=! (k == 0 ? A(i + 1000000000 * k, j) : "
      "1.0) * B(k,j) "
      "where i in 0:N, k in 0:2 }",
      {{"N", 37}});
  const LocalDevice gpu = device("mi250x");
  const auto mapper = make_mapper(analyse(kernel).kernel, gpu.hardware);
  EXPECT_THAT(mapper->generate(mapper->space().naive), HasSubstr("const i64 r0 = threadIdx.x"));
  EXPECT_EQ(conformance::KernelChecker(gpu, program()).check(kernel, 6, 1), std::nullopt);
}

TEST_F(GpuExecutor, SaysSoWhenTheDeviceIsFull) {
  control("memory_bytes", "1000");
  const Kernel kernel = analyse(workload(kMatmul, {{"M", 20}, {"K", 20}, {"N", 20}})).kernel;
  const Tensor square = tensor(ScalarType::Float32, {20, 20}, Numbers(400, 1));
  const auto executor = tuneyard::compile_default(kernel, device("a100"), program());
  EXPECT_THAT(([&] { executor->run({square, square}); }),
              testing::ThrowsMessage<Error>(HasSubstr("too little free memory")));
}

}  // namespace
}  // namespace tuneyard::test
