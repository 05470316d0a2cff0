// On a GPU too, and from both printers, one compiled kernel serves all sizes within its bounds.
#include <gmock/gmock.h>

#include <numeric>

#include "kernels/toolchain.h"
#include "tests/helpers/gpus.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"
#include "tools/conformance/kernel_checker.h"
#include "tools/conformance/workloads.h"

namespace tuneyard::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

constexpr const char* kBoundedProduct =
    "def f(half(M,K) A, half(K,24) B) -> (C) where M in 1:51, K in 1:54 "
    "{ C(m,n) +=! float(A(m,k)) * B(k,n) }";

/// A sweep over fewer than 64 keys cannot be split.
std::string bounded_attention(int64_t most_keys) {
  return fmt::format(R"(
def f(half(2,T,16) Q, half(2,S,16) K, half(2,S,16) V) -> (Y) where T in 1:19, S in 1:{} {{
  Score(h,t,s) +=! float(Q(h,t,d)) * K(h,s,d)
  Top(h,t) max=! s <= t + 10 ? Score(h,t,s) : -1e30
  Weight(h,t,s) = half(s <= t + 10 ? exp((Score(h,t,s) - Top(h,t)) * 0.25) : 0.0)
  Total(h,t) +=! float(Weight(h,t,s))
  Mixed(h,t,d) +=! float(Weight(h,t,s)) * V(h,s,d)
  Y(h,t,d) = half(Mixed(h,t,d) / Total(h,t))
}})",
                     most_keys + 1);
}

/// The default options, but for `options`.
std::string bounded_source(const Workload& kernel, const HardwareClass& hardware,
                           const Options& options = {}) {
  const auto mapper = make_mapper(analyse(kernel).kernel, hardware);
  return mapper->generate(mapper->space().point_of(options));
}

class GpuBounds : public OnEmulators {
 protected:
  /// Checks one source with the second of `names` at each of `sizes`, while the first jumps
  /// through its own.
  static void expect_served(const std::string& model, const std::string& def,
                            const std::array<std::string, 2>& names, const Shape& widest,
                            const Shape& sizes, const Options& options, const std::string& mark) {
    const auto at = [&](int64_t size) {
      return workload(def, {{names[0], size * 7 % widest[0] + 1}, {names[1], size}});
    };
    const std::string source = bounded_source(at(widest[1]), device(model).hardware, options);
    EXPECT_THAT(source, HasSubstr(mark));
    conformance::KernelChecker checker(device(model), program());
    for (const int64_t size : sizes) {
      const Measurement result = checker.check_source(at(size), source);
      ASSERT_EQ(result.failure, Failure::None) << model << " at " << size << ": " << result.detail;
    }
  }

  static Shape every_size(int64_t most) {
    Shape sizes(most);
    std::iota(sizes.begin(), sizes.end(), 1);
    return sizes;
  }

  static void check_random(const std::string& model, const std::string& printer, int64_t offset,
                           int64_t usual_count) {
    constexpr std::array kMakers{conformance::random_program, conformance::random_contraction,
                                 conformance::random_sweep};
    conformance::KernelChecker checker(device(model), program());
    const int64_t count = setting("TUNEYARD_TEST_PROGRAMS", usual_count);
    const int64_t first = setting("TUNEYARD_TEST_SEED", 0) + offset * count;
    const auto points = static_cast<int>(setting("TUNEYARD_TEST_POINTS", 1));
    int bounded = 0;
    for (int64_t seed = first; seed < first + count; ++seed) {
      const auto made = conformance::with_random_bounds(kMakers.at(seed % 3)(seed), seed);
      if (!made) continue;
      ++bounded;
      const auto failure = checker.check(*made, points, seed, printer);
      EXPECT_FALSE(failure) << failure.value_or("");
    }
    EXPECT_GE(2 * bounded, count);
  }

  /// With rows that lie `stride` elements apart on the device, and NaNs between them.
  static Numbers row_sums_in_place(KernelExecutor& executor, const LocalDevice& gpu, int64_t length,
                                   int64_t stride) {
    const std::unique_ptr<gpu::Context> context = gpu.gpu->attach();
    context->activate();
    std::vector<float> values(stride + length, NAN);
    std::fill_n(values.begin(), length, 1);
    std::fill_n(values.begin() + stride, length, 2);
    const gpu::Handle memory = context->allocate(4 * std::ssize(values));
    context->upload(memory.get(), values.data(), 4 * std::ssize(values));
    const Shape shape{2, length};
    const Shape strides{stride, 1};
    const Tensor sums = Tensor::allocate(ScalarType::Float32, {2});
    const std::array arguments{Argument{ScalarType::Float32, shape, strides.data(),
                                        static_cast<std::byte*>(memory.get()), true},
                               Argument::of(sums)};
    executor.call(arguments, {});
    return values_of(sums);
  }

  static void expect_subscripts_checked(const LocalDevice& gpu, const Options& options) {
    const Workload lookup = workload(
        "def f(float(N) Table, int32(1) Ids) -> (O) where N in 1:100 { O(i) = Table(Ids(i)) * N }",
        {{"N", 50}});
    const TemporaryFolder folder;
    const auto executor =
        compile(analyse(lookup).kernel, bounded_source(lookup, gpu.hardware, options), gpu,
                folder.path(), program());
    const auto at = [&](int64_t size, double id) {
      return executor->run({tensor(ScalarType::Float32, {size}, Numbers(size, 5)),
                            tensor(ScalarType::Int32, {1}, {id})});
    };
    EXPECT_THAT(refusal([&] { at(3, 3); }), HasSubstr("outside 'Table', which is float32(3)"));
    EXPECT_EQ(values_of(at(4, 3)[0]), Numbers{20});
    EXPECT_THAT(refusal([&] { at(100, 3); }), HasSubstr("must be from 1 to 99"));
  }
};

TEST_F(GpuBounds, HoldForEverySizeOfAProductOnMatrixUnits) {
  const Options tiles{{"s0.matrix", true},    {"s0.a0.warps", 1}, {"s0.a0.fragments", 1},
                      {"s0.a2.fragments", 1}, {"s0.async", true}, {"s0.stages", 4}};
  Options split = tiles;
  split["s0.split"] = 2;
  expect_served("a100", kBoundedProduct, {"M", "K"}, {50, 53}, every_size(53), tiles, "copy_async");
  expect_served("mi250x", kBoundedProduct, {"M", "K"}, {50, 53}, every_size(53), split, "mfma");
}

TEST_F(GpuBounds, HoldForEverySizeOfAttentionInOneSweep) {
  const Options blocks{{"w0.online", true}, {"w0.d1.block", 16}, {"w0.d2.block", 16}};
  Options split = blocks;
  split["w0.split"] = 2;
  for (const char* model : {"a100", "mi250x"})
    expect_served(model, bounded_attention(18), {"T", "S"}, {18, 18}, every_size(18), blocks,
                  "exp2f");
  expect_served("a100", bounded_attention(64), {"T", "S"}, {18, 64}, {1, 32, 33, 64}, split,
                "kernel1");
}

TEST_F(GpuBounds, LeaveOutTheTasksOfALastGroupThatAreBeyondTheEnd) {
  // Only a large operand has groups.
  const std::string def =
      "def f(float(M,K) A, float(K,24) B) -> (C) where M in 1:262145, K in 1:41 "
      "{ C(m,n) +=! A(m,k) * B(k,n) }";
  const auto mapper =
      make_mapper(analyse(workload(def, {{"M", 9}, {"K", 9}})).kernel, device("a100").hardware);
  const std::string source = generate_over_naive(
      *mapper, {{"s0.group", 4}, {"s0.windows", 2}, {"s0.a0.threads", 4}, {"s0.a1.threads", 8}});
  conformance::KernelChecker checker(device("a100"), program());
  for (const int64_t rows : {1, 16, 21})
    EXPECT_EQ(checker.check_source(workload(def, {{"M", rows}, {"K", 7}}), source).detail, "")
        << rows;
}

TEST_F(GpuBounds, HoldInTritonToo) {
  if (!use_triton(Triton::Quick)) return;
  const Options product{{"printer", "triton"}, {"t0.d0.block", 16}, {"t0.d1.block", 16},
                        {"t0.d2.block", 16},   {"t0.split", 2},     {"t0.group", 2}};
  expect_served("h100", kBoundedProduct, {"M", "K"}, {50, 53}, {1, 16, 49}, product, "\n    if ");
  const Options sweep{
      {"printer", "triton"}, {"t0.d1.block", 16}, {"t0.d2.block", 16}, {"t0.split", 2}};
  expect_served("mi300x", bounded_attention(64), {"T", "S"}, {18, 64}, {1, 32, 35}, sweep,
                "tl.dot");
  expect_subscripts_checked(device("h100"), {{"printer", "triton"}});
}

TEST_F(GpuBounds, LeaveRandomKernelsRightUnderRandomOptions) {
  check_random("a100", "native", 0, 3);
  check_random("mi250x", "native", 1, 3);
}

TEST_F(GpuBounds, LeaveRandomKernelsRightInTriton) {
  if (use_triton(setting("TUNEYARD_TEST_COMPILES", 0) != 0 ? Triton::Compiled : Triton::Quick))
    check_random("h100", "triton", 2, 3);
}

TEST_F(GpuBounds, CheckASubscriptAgainstTheSizeOfTheCallAndRefuseOtherSizes) {
  expect_subscripts_checked(device("a100"), {});
}

TEST_F(GpuBounds, KeepAStagedReadThatIsGuardedWithinTheTensorOfTheCall) {
  const std::string def =
      "def f(float(N) A, float(8,8) B) -> (C) where N in 1:30 "
      "{ C(i,j) +=! (i < N ? A(i) : 1.0) * B(k,j) where i in 0:16 }";
  const Workload kernel = workload(def, {{"N", 5}});
  const auto mapper = make_mapper(analyse(kernel).kernel, device("a100").hardware);
  const std::string source = generate_over_naive(*mapper, {{"s0.stage0", "direct"}});
  EXPECT_THAT(source, HasSubstr("__shared__"));
  EXPECT_EQ(
      conformance::KernelChecker(device("a100"), program()).check_source(kernel, source).detail,
      "");
}

TEST_F(GpuBounds, TakeASliceOfALargerTensorWhateverItsStride) {
  const LocalDevice gpu = device("a100");
  const Workload sums =
      workload("def f(float(2,N) A) -> (O) where N in 1:20 { O(i) +=! A(i,j) }", {{"N", 8}});
  const auto executor = tuneyard::compile_default(analyse(sums).kernel, gpu, program());
  for (const int64_t stride : {5, 7, 100, 5000})
    EXPECT_EQ(row_sums_in_place(*executor, gpu, 5, stride), Numbers({5, 10})) << stride;
}

TEST_F(GpuBounds, LeaveAGraphWithTheSizesThatItWasCapturedAt) {
  const LocalDevice gpu = device("a100");
  const Workload count =
      workload("def f(int32(N) A) -> (O) where N in 1:20 { O +=! A(i) + 1 }", {{"N", 8}});
  const auto executor = tuneyard::compile_default(analyse(count).kernel, gpu, program());
  const std::unique_ptr<gpu::Context> context = gpu.gpu->attach();
  context->activate();
  const gpu::Handle stream = context->make_stream();
  const gpu::ContextScope scope(*context, stream.get());
  const gpu::Handle zeros = context->allocate(80);
  const gpu::Handle sum = context->allocate(4);
  context->fill(zeros.get(), 0, 80);
  const auto call = [&](int64_t size) {
    const auto on_gpu = [](const gpu::Handle& memory, std::span<const int64_t> shape) {
      return Argument{ScalarType::Int32, shape, nullptr, static_cast<std::byte*>(memory.get()),
                      true};
    };
    executor->call(std::array{on_gpu(zeros, {&size, 1}), on_gpu(sum, {})},
                   {.stream = stream.get()});
  };
  const auto result = [&] {
    int32_t value = 0;
    context->download(&value, sum.get(), sizeof value);
    return value;
  };
  call(3);
  const gpu::Handle graph = context->capture([&] { call(7); });
  call(19);
  EXPECT_EQ(result(), 19);
  context->replay(graph);
  EXPECT_EQ(result(), 7);
}

TEST(GpuBoundsInSource, HaveTheDefaultOptionsOfTheTypicalSizes) {
  const auto defaults = [](const std::string& bounds, int64_t rows) {
    const std::string def = "def f(half(M,1024) A, half(1024,1024) B) -> (C) " + bounds +
                            " { C(m,n) +=! float(A(m,k)) * B(k,n) }";
    const auto mapper =
        make_mapper(analyse(workload(def, {{"M", rows}})).kernel, gpu_class("sm_80"));
    const Options all = mapper->space().options_at(mapper->space().default_point());
    return std::tuple(all.at("s0.matrix"), all.at("s0.a2.fragments"), all.at("s0.a1.warps"),
                      all.at("s0.a1.fragments"));
  };
  EXPECT_EQ(defaults("where M in 1:8001", 32), defaults("", 32));
  EXPECT_NE(defaults("where M in 1:8001", 32), defaults("", 8000));
}

TEST(GpuBoundsInSource, AreTakenByTheRealCompilers) {
  for (const char* architecture : {"sm_90", "gfx90a"}) {
    const HardwareClass hardware = gpu_class(architecture);
    std::unique_ptr<Toolchain> toolchain;
    try {
      toolchain = find_toolchain(hardware, program());
    } catch (const Error& error) {
      return skip_for_lack_of_toolkit(error.what());
    }
    const std::string source =
        bounded_source(workload(bounded_attention(64), {{"T", 16}, {"S", 32}}), hardware,
                       {{"w0.d2.block", 16}, {"w0.split", 2}});
    EXPECT_THAT(source, ContainsRegex("i64 n[0-9]"));
    const Compiled compiled = toolchain->compile(source, Toolchain::Output::Binary);
    EXPECT_EQ(compiled.outcome, Compiled::Outcome::Done) << compiled.bytes;
  }
}

}  // namespace
}  // namespace tuneyard::test
