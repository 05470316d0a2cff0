// The C++ API on emulated GPUs, as a program with devices, streams and memory of its own uses it.
#include <gmock/gmock.h>

#include <numeric>

#include "tests/api/gpu_caller.h"
#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

constexpr const char* kSource = R"(
def twice(float(M,N) A) -> (B) { B(m,n) = 2 * A(m,n) }
def centre(double s, float(M,N) A) -> (B) { T(n) +=! A(m,n)  B(m,n) = float(s) * A(m,n) - T(n) }
def gather(float(N) Table, float(L) Ids) -> (O) { O(i) = Table(int32(Ids(i))) }
)";

class HandOff : public GpuCaller {
 protected:
  double two = 2;
  DLTensor scalar{&two, {kDLCPU, 0}, 0, {kDLFloat, 64, 1}};
};

INSTANTIATE_TEST_SUITE_P(Both, HandOff, testing::Values("cuda", "hip"));

TEST_P(HandOff, IsOneLaunchOnTheCallersStreamAndLeavesItsCurrentDevice) {
  const DLTensor a = on_gpu({1, 2, 3, 4, 5, 6}, {2, 3});
  const DLTensor b = on_gpu(Floats(6), {2, 3});
  const void* before = current_device();
  {
    const tc::Executor twice = tc::compile(kSource, "twice", {a}, "best");
    EXPECT_EQ(current_device(), before);
    EXPECT_THAT(twice.provenance().hardware, HasSubstr(is_cuda() ? "T4" : "6800"));
    EXPECT_THAT(queued_by([&] { twice.run({a}, {b}, stream); }),
                ElementsAre(StartsWith(on_stream("tuneyard_kernel"))));
    EXPECT_THROW(twice.run({a}, {b}, {make_stream()}), std::runtime_error);
  }
  EXPECT_EQ(current_device(), before);
  EXPECT_EQ(read(b.data, 6), Floats({2, 4, 6, 8, 10, 12}));
}

TEST_P(HandOff, CopiesStridedAndUnalignedTensorsOnThatStream) {
  const tc::Executor twice = tc::compile(kSource, "twice", {on_gpu(Floats(4), {2, 2})}, "default");
  const DLTensor out = on_gpu(Floats(8), {2, 2}, {2, 4});
  DLTensor shifted = on_gpu({9, 1, 2, 3, 4}, {2, 2});
  shifted.byte_offset = 4;
  EXPECT_THAT(queued_by([&] { twice.run({shifted}, {out}, stream); }),
              Each(StartsWith(on_stream())));
  EXPECT_EQ(read(out.data, 8), Floats({2, 0, 6, 0, 4, 0, 8, 0}));

  DLTensor backwards = on_gpu({1, 2, 3}, {2, 2}, {0, -2});
  backwards.byte_offset = 8;
  twice.run({backwards}, {out}, stream);
  EXPECT_EQ(read(out.data, 8), Floats({6, 0, 6, 0, 2, 0, 2, 0}));
}

TEST_P(HandOff, RefusesTensorsOfAnotherDevice) {
  const DLTensor a = on_gpu(Floats(4), {2, 2});
  const tc::Executor twice = tc::compile(kSource, "twice", {a}, "naive");
  for (const DLDevice device : {DLDevice{kDLCPU, 0}, DLDevice{a.device.device_type, 0}}) {
    DLTensor other = on_gpu(Floats(4), {2, 2});
    other.device = device;
    const auto is_refused = ThrowsMessage<std::invalid_argument>(HasSubstr(":1"));
    EXPECT_THAT([&] { twice.run({other}, {a}, stream); }, is_refused);
    EXPECT_THAT([&] { twice.unchecked_run({a}, {other}, stream); }, is_refused);
  }
  DLTensor absent = a;
  absent.device.device_id = 2;
  EXPECT_THAT([&] { tc::compile(kSource, "twice", {absent}, "naive"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("the driver has 2 GPUs")));
}

TEST_P(HandOff, CanBeCapturedWithTheCallersMemoryOrAfterOneCall) {
  const DLTensor a = on_gpu({1, 2, 3, 4}, {2, 2});
  const DLTensor b = on_gpu(Floats(4), {2, 2});
  const tc::Executor centre = tc::compile(kSource, "centre", {scalar, a}, "naive");
  void* spare = allocate(8192);
  const tc::Stream with_memory{stream.handle, [&](int64_t bytes) {
                                 EXPECT_LE(bytes, 8192);
                                 return spare;
                               }};
  const auto capture_on = [&](const tc::Stream& where) {
    return captured([&] { centre.run({scalar, a}, {b}, where); });
  };
  const auto replay = capture_on(with_memory);
  EXPECT_EQ(read(b.data, 4), Floats(4));
  replay();
  EXPECT_EQ(read(b.data, 4), Floats({-2, -2, 2, 2}));

  EXPECT_THAT([&] { capture_on(stream); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("once on the stream")));
  centre.run({scalar, a}, {b}, stream);
  two = 0.5;
  capture_on(stream)();
  EXPECT_EQ(read(b.data, 4), Floats({-3.5, -5, -2.5, -4}));
}

TEST_P(HandOff, WaitsOnlyToCheckASubscript) {
  const DLTensor table = on_gpu({5, 6, 7}, {3});
  const DLTensor right = on_gpu({2, 1}, {2});
  const DLTensor out = on_gpu(Floats(2), {2});
  const tc::Executor gather = tc::compile(kSource, "gather", {table, right}, "default");
  EXPECT_THAT([&] { gather.run({table, on_gpu({0, 3}, {2})}, {out}, stream); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("Table")));
  EXPECT_THAT(queued_by([&] { gather.unchecked_run({table, right}, {out}, stream); }),
              ElementsAre(StartsWith(on_stream())));
  EXPECT_EQ(read(out.data, 2), Floats({7, 6}));
}

TEST_P(HandOff, EndsInAnErrorOfTheDeviceForASubscriptThatItCannotWaitFor) {
  const auto attempt = [&](bool is_captured) {
    const DLTensor table = on_gpu({5, 6, 7}, {3});
    const DLTensor wrong = on_gpu({0, 3}, {2});
    const DLTensor out = on_gpu(Floats(2), {2});
    const tc::Executor gather = tc::compile(kSource, "gather", {table, wrong}, "default");
    stream.allocate = [spare = allocate(1024)](int64_t /*bytes*/) { return spare; };
    if (is_captured) captured([&] { gather.run({table, wrong}, {out}, stream); })();
    if (!is_captured) gather.unchecked_run({table, wrong}, {out}, stream);
    try {
      read(out.data, 2);
    } catch (const DriverError&) {
      std::_Exit(7);
    }
  };
  // The error lasts as long as its process.
  for (const bool is_captured : {false, true})
    EXPECT_EXIT(attempt(is_captured), testing::ExitedWithCode(7), "");
}

TEST_P(HandOff, TunesOnlyOnTheDevicesThatItIsGiven) {
  const DLTensor a = on_gpu(Floats(64), {8, 8});
  set(is_cuda() ? "TUNEYARD_EMULATED_CUDA" : "TUNEYARD_EMULATED_HIP",
      is_cuda() ? "t4,t4" : "rx6800,rx6800");
  control("launches");
  const tc::Result result = tc::tune(kSource, "twice", {a}, "naive", {.trials = 5, .devices = {1}});
  EXPECT_TRUE(result.confirmed);
  EXPECT_THAT(split(read_value(control_file("launches")), '\n'), Each(StartsWith("1 ")));
  const tc::Provenance best = tc::compile(kSource, "twice", {a}, "best").provenance();
  EXPECT_EQ(best.origin, "cached");
  EXPECT_EQ(best.options, result.options);
}

TEST_P(HandOff, IsRightWithEverySetter) {
  Floats values(24 * 24);
  std::iota(values.begin(), values.end(), 0);
  const DLTensor a = on_gpu(values, {24, 24});
  Floats expected(values.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    for (int k = 0; k < 24; ++k) expected[i] += values[i / 24 * 24 + k] * values[k * 24 + i % 24];
  }
  tc::MappingOptions all("mlp");
  all.tile({8, 16, 4}).mapToThreads({8, 4}).mapToBlocks({2}).unroll(2).useSharedMemory(true);
  all.unrollCopyShared(true).usePrivateMemory(true).useReadOnlyCache(true).maxSharedMemory(600);
  for (const tc::MappingOptions& options : {all, tc::MappingOptions("single_thread")}) {
    const DLTensor c = on_gpu(Floats(values.size()), {24, 24});
    tc::compile(kMatmul, "", {a, a}, options).run({a, a}, {c}, stream);
    EXPECT_EQ(read(c.data, 24 * 24), expected);
  }
}

}  // namespace
}  // namespace tuneyard::test
