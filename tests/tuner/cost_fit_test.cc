#include "tools/bench/support/cost_fit.h"

#include <gmock/gmock.h>

#include <set>

#include "kernels/gpu/option_space.h"
#include "tests/helpers/kernels.h"
#include "tests/helpers/project.h"
#include "tools/conformance/record.h"

namespace tuneyard::test {
namespace {

/// Its times are what the model predicts with other weights.
std::string made_up_table(const Workload& given, const gpu::Target& target, size_t count) {
  constexpr gpu::CostWeights kTruth{.memory_latency = 4000, .transaction = 0.1, .cache_byte = 0.5};
  const Kernel kernel = analyse(given).kernel;
  const gpu::Lowered lowered(kernel, target);
  const auto options = gpu::option_space(lowered);
  const Space& space = options.space();
  std::set<Point> points;
  for (Random random(1); points.size() < count;) points.insert(space.sample(random));
  std::string text;
  for (const Parameter& parameter : space.parameters) text += parameter.name + ",";
  text += "time_ms,status\n";
  for (const Point& point : points) {
    for (size_t i = 0; i < point.size(); ++i)
      text += to_string(space.parameters[i].values[point[i]]) + ",";
    const double cycles =
        total_cycles(launches_of(lowered, options.schedule_at(point)), target, kTruth);
    text += point == *points.begin() ? ",spills\n" : fmt::format("{},ok\n", cycles / 1e6);
  }
  return text;
}

TEST(CostFit, LearnsFromOneWorkloadToRankThoseOfAnother) {
  const gpu::Target target = gpu::Target::typical("sm_90").value_or(gpu::Target{});
  const TemporaryFolder folder;
  conformance::Record record{target.hardware()};
  const auto add = [&](const std::string& name, const Workload& given, size_t count) {
    record.workloads[name] = given;
    replace_file(folder.path() / (name + ".csv"), {made_up_table(given, target, count)});
  };
  add("a", workload(kMatmul, {{"M", 512}, {"K", 512}, {"N", 512}}), 100);
  add("b",
      workload("def g(float(M,K) A, float(N,K) B) -> (C) { C(m,n) +=! A(m,k) * B(n,k) }",
               {{"M", 300}, {"K", 1000}, {"N", 200}}),
      100);
  add("too few", workload(kMatmul, {{"M", 64}, {"K", 64}, {"N", 64}}), 5);
  record.write(folder.path());

  const std::vector<bench::MeasuredWorkload> measured =
      bench::read_measured_workloads(folder.path());
  ASSERT_EQ(measured.size(), 2);
  EXPECT_EQ(measured[1].seconds.size(), 99);
  const std::array seen{measured.data()};
  const double before = bench::score(measured[1], {}).rank_correlation;
  const double after = bench::score(measured[1], bench::fit_weights(seen)).rank_correlation;
  // The weights are held near their round figures, so the fit is never exact.
  EXPECT_LT(1 - after, (1 - before) / 3);
}

TEST(CostFit, ScoresAReversedOrderAndItsFirstChoice) {
  bench::MeasuredWorkload measured{.target = gpu::Target::typical("sm_90").value_or(gpu::Target{}),
                                   .seconds = {8, 4, 2}};
  for (const double instructions : {1e3, 2e3, 3e3})
    measured.launches.push_back({{{{.registers = 32, .instructions = instructions}}}});
  const bench::FitScore found = bench::score(measured, {});
  EXPECT_DOUBLE_EQ(found.rank_correlation, -1);
  EXPECT_DOUBLE_EQ(found.first_choice, 0.25);
}

TEST(CostFit, RefusesAFolderThatHasNoRecord) {
  const TemporaryFolder folder;
  EXPECT_THROW(bench::read_measured_workloads(folder.path()), InputError);
  replace_file(folder.path() / "record.json", {"{}"});
  EXPECT_THAT([&] { bench::read_measured_workloads(folder.path()); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("is not a record")));
}

TEST(CostFit, TheWeightsInUseRankWhatAnH100Measured) {
  const auto all = bench::read_measured_workloads(project_folder() / "tests/records/h100");
  ASSERT_EQ(all.size(), 30);
  double sum = 0;
  for (const bench::MeasuredWorkload& each : all) sum += score(each, {}).rank_correlation;
  EXPECT_GT(sum / 30, 0.88);
}

TEST(CostFit, TheDefaultTakesASweepWhereAnH100RanItFaster) {
  const auto record = conformance::Record::read(project_folder() / "tests/records/h100");
  for (const auto& [name, is_faster] : {std::pair("attention_f16", true),
                                        {"attention_float16", false},
                                        {"cross_entropy_f16", true},
                                        {"softmax_f16", true},
                                        {"group_norm", false}}) {
    const Kernel kernel = analyse(record.workloads.at(name)).kernel;
    const gpu::Lowered lowered(kernel, gpu::Target::of(record.hardware));
    EXPECT_EQ(gpu::suggest_schedules(lowered)[0].sweeps[0].is_used, is_faster) << name;
  }
}

}  // namespace
}  // namespace tuneyard::test
