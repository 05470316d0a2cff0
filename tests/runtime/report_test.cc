#include "runtime/report/report.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace tuneyard::report {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Json example() {
  return Json::parse(R"({
    "name": "Net", "origin": "tuned", "trials": 7, "runs": 0, "is_local": true,
    "objective": "latency", "policy": "tuned", "plan": "split", "seconds": 0.004,
    "source": "measured", "simulated_seconds": 0.0035, "interval_seconds": 0.002,
    "operators": 3, "lowered": 2, "folded": 1,
    "devices": [
      {"name": "cpu", "hardware": "A CPU", "used": true, "excluded": "", "peak_bytes": 4096,
       "weight_bytes": 1024, "budget_bytes": 0},
      {"name": "hip:0", "hardware": "A GPU", "used": false, "excluded": "another vendor's"}],
    "steps": [
      {"kind": "generated", "device": "cpu", "queue": "cpu", "seconds": 0.002, "source": "cached",
       "start": 0, "end": 0.002, "region": 0, "operators": ["fc/linear", "act/relu"],
       "ops": ["aten::linear", "aten::relu"], "options": {"threads": 2}},
      {"kind": "transfer", "device": "cuda:0", "queue": "cuda:0 copies", "seconds": 0.0005,
       "source": "predicted", "start": 0.002, "end": 0.0025, "value": "relu", "from": "cpu",
       "to": "cuda:0", "bytes": 2048},
      {"kind": "torch", "device": "cuda:0", "queue": "cuda:0", "seconds": 0.001,
       "source": "measured", "start": 0.0025, "end": 0.0035, "region": 1, "operators": ["sort"],
       "ops": ["aten::sort.stable"]}],
    "runners_up": [{"plan": "library", "seconds": 0.008, "source": "measured", "peak_bytes": 8192,
                    "reason": "twice as slow"}]})");
}

TEST(Report, ExplainsAPlanAndSaysWhereEachTimeIsFrom) {
  const std::string text = explain(example());
  for (const char* part :
       {"Net: split", "4.00 ms (measured)", "A CPU; used", "excluded: another vendor's",
        "region 0: generated on cpu, 2.00 ms (cached): linear, relu", "fc/linear act/relu",
        "threads=2", "relu, 2.00 KiB, cpu to cuda:0: 500 us (predicted)", "peak 4.00 KiB",
        "library: 8.00 ms (measured)", "twice as slow"})
    EXPECT_THAT(text, HasSubstr(part));
}

TEST(Report, ShowsTheObservedRunOnlyIfThereIsOneAndItIsAskedFor) {
  Json report = example();
  const auto expect = [&](bool measured, const char* word, const char* other, double start_us) {
    const Json traced = Json::parse(trace(report, measured));
    EXPECT_EQ(traced["otherData"]["times"], word);
    EXPECT_EQ(traced["traceEvents"].back()["tid"], 2);
    EXPECT_NEAR(traced["traceEvents"].back()["ts"].get<double>(), start_us, 1e-6);
    EXPECT_THAT(timeline(report, measured), AllOf(HasSubstr(word), Not(HasSubstr(other))));
  };
  expect(true, "simulated", "observed", 2500);
  for (Json& step : report["steps"]) {
    step["observed_start"] = 2 * step["start"].get<double>();
    step["observed_end"] = 2 * step["end"].get<double>();
  }
  expect(true, "observed", "simulated", 5000);
  expect(false, "simulated", "observed", 2500);
}

TEST(Report, KeepsNamesAsText) {
  const std::string name = "\"><script>\x1b";
  Json report = example();
  report["name"] = report["steps"][0]["operators"][0] = report["steps"][1]["value"] = name;
  EXPECT_THAT(timeline(report, false),
              AllOf(HasSubstr("&quot;&gt;&lt;script&gt;"), Not(HasSubstr("<script"))));
  EXPECT_THAT(explain(report), Not(HasSubstr("\x1b")));
}

TEST(Report, OfAPlanWithNoStepsIsWellFormed) {
  Json report = example();
  report["steps"] = Json::array();
  EXPECT_THAT(explain(report), HasSubstr("Regions\n  none"));
  EXPECT_THAT(timeline(report, true), HasSubstr("</html>"));
  EXPECT_TRUE(Json::accept(trace(report, true)));
}

}  // namespace
}  // namespace tuneyard::report
