// A sweep gives what the stages give one after another, on the values that made-up inputs lack.
#include <gmock/gmock.h>

#include <cmath>

#include "ir/analysis.h"
#include "ir/interpreter.h"
#include "tests/helpers/gpus.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"

namespace tuneyard::test {
namespace {

using namespace std::string_literals;

constexpr int kKeys = 48;

/// Scores by row. Each has its own way to upset a running maximum.
Numbers awkward_scores() {
  const std::vector<std::function<double(int)>> rows{
      [](int) { return -HUGE_VAL; },
      [](int s) { return s < 40 ? -HUGE_VAL : s - 45; },
      [](int s) { return 100.0 * s; },
      [](int s) { return -100.0 * s; },
      [](int s) { return s == 20 ? NAN : 1.0; },
      [](int s) { return s == 2 ? HUGE_VAL : 1.0; },
      [](int) { return -2e30; },
      [](int) { return -1e30; },
      [](int s) { return s % 2 == 0 ? -0x1.fffffep127 : -HUGE_VAL; },
      [](int s) { return s == 47 ? 3e38 : -3e38; },
      [](int s) { return 1e4 + s % 3; },
      [](int s) { return s % 7; }};
  Numbers all;
  for (const auto& row : rows) {
    for (int s = 0; s < kKeys; ++s) all.push_back(row(s));
  }
  return all;
}

void expect_sweeps_to_agree(const LocalDevice& device, const std::vector<Options>& choices) {
  const Numbers scores = awkward_scores();
  const int64_t rows = std::ssize(scores) / kKeys;
  Numbers values(kKeys * 2);
  for (size_t i = 0; i < values.size(); ++i) values[i] = 1 + real(static_cast<int64_t>(i)) / 4;
  const std::vector<Tensor> inputs{tensor(ScalarType::Float32, {rows, kKeys}, scores),
                                   tensor(ScalarType::Float32, {kKeys, 2}, values)};
  const TemporaryFolder binaries;
  for (const auto& [score, weight] : std::vector<std::pair<std::string, std::string>>{
           {"X(t,s)", "exp(Z(t,s) - Top(t))"},
           {"s <= t + 20 ? X(t,s) : -1e30", "exp(Z(t,s) - Top(t))"},
           {"s <= t + 20 ? X(t,s) : -1e30", "s <= t + 20 ? exp(X(t,s) - Top(t)) : 0.0"},
           // In some rows the masked terms are the greatest, over several blocks.
           {"s <= t ? X(t,s) : 9.0", "exp(Z(t,s) - Top(t))"},
           {"s > 3 * t + 15 ? X(t,s) : log(0.0)", "exp(Z(t,s) - max(Top(t), -1e35))"}}) {
    const std::string source = fmt::format(
        R"(def f(float(T,S) X, float(S,2) V) -> (Top, Total, Y) {{ Z(t,s) = {} Top(t) max=! Z(t,s)
        W(t,s) = {} Total(t) +=! W(t,s) Y(t,e) +=! W(t,s) * V(s,e) }})",
        score, weight);
    const Kernel kernel = analyse(workload(source, {{"T", rows}, {"S", kKeys}})).kernel;
    const auto mapper = make_mapper(kernel, device.hardware);
    Interpreter interpreter(kernel, inputs);
    for (const Options& options : choices) {
      const Point point = mapper->space().adapt(options);
      ASSERT_THAT(mapper->tile_program(point), testing::HasSubstr("before[")) << source;
      const std::vector<Tensor> results =
          compile(kernel, mapper->generate(point), device, binaries.path(), program())->run(inputs);
      for (int output = 0; output < 3; ++output) {
        const Numbers found = values_of(results[output]);
        for (int i = 0; i < count_of(found); ++i) {
          const Estimate expected = interpreter.element(2 + output, i);
          EXPECT_TRUE(expected.admits({.real = found[i]}, ScalarType::Float32))
              << source << "\noutput " << output << ", element " << i << " is " << found[i]
              << ", not " << expected.value.real << ", with " << to_string(options);
        }
      }
    }
  }
}

const Options kWhole{{"w0.online", true}, {"w0.d0.block", 4}, {"w0.d1.block", 16}};

TEST(Sweeps, KeepInfinitiesNansAndEmptyRowsOnACpu) {
  Options by_rows = kWhole;
  by_rows["w0.d0.block"] = 8;
  by_rows["w0.rows_innermost"] = true;
  Options one_row = kWhole;
  one_row["w0.d0.block"] = 1;
  expect_sweeps_to_agree({{runnable_classes().front()}}, {kWhole, by_rows, one_row});
}

class GpuSweeps : public OnEmulators {};

TEST_F(GpuSweeps, KeepInfinitiesNansAndEmptyRowsWithBothPrinters) {
  if (!use_triton(Triton::Quick)) return;
  expect_sweeps_to_agree(device("h100"), {kWhole, {{"printer", "triton"s}, {"t0.d1.block", 16}}});
}

TEST(Sweeps, LoseNoDigitsOfAVarianceToALargeMean) {
  const Kernel kernel = analyse(workload(R"(def f(float(D) X) -> (V) {
      M +=! X(d)  M = M / D  V +=! (X(d) - M) * (X(d) - M) })",
                                         {{"D", 1000}}))
                            .kernel;
  Numbers numbers(1000);
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = 4096 + (i % 2 == 0 ? 1 : -1);
  const auto mapper = make_mapper(kernel, runnable_classes().front());
  const Point point =
      mapper->space().adapt({{"w0.online", true}, {"w0.d0.block", 96}, {"w0.split", 4}});
  const TemporaryFolder binaries;
  const auto executor =
      compile(kernel, mapper->generate(point), {{runnable_classes().front()}}, binaries.path());
  EXPECT_THAT(values_of(executor->run({tensor(ScalarType::Float32, {1000}, numbers)})[0]),
              testing::ElementsAre(1000));
}

}  // namespace
}  // namespace tuneyard::test
