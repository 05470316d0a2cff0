// The default strategy after 100 trials against the genetic one after 300, on this machine's CPU,
// and what it costs to propose a trial. docs/performance.md has the method.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <future>

#include "coordinator/proposer.h"
#include "kernels/local_device.h"
#include "runtime/client/jobs.h"
#include "runtime/sweep/manifest.h"
#include "support/clock.h"
#include "support/numbers.h"
#include "support/process.h"
#include "worker/device_queue.h"

namespace tuneyard {
namespace {

constexpr int64_t kFewTrials = 100;
constexpr int64_t kManyTrials = 300;
constexpr int kSeeds = 5;
constexpr double kRaceSeconds = 6;
constexpr double kLeastGain = 1 / 1.02;
constexpr double kSlowestProposal = 20e-3;

std::string program() { return Path(own_executable()).parent_path() / "tuneyard"; }

Options winner_of(const Workload& workload, const std::string& strategy, int64_t trials,
                  uint64_t seed) {
  const TemporaryFolder folder;
  const Answer answer =
      run_job({.cache = CacheFolder(folder.path()), .program = program()}, {.workload = workload,
                                                                            .device = "cpu",
                                                                            .budget = {trials},
                                                                            .strategy = strategy,
                                                                            .seed = seed})
          .front();
  if (!answer.error.empty()) throw Error("{}", answer.error);
  return answer.winner.options;
}

/// Their times, taken in turns.
std::vector<double> race(const LocalDevice& device, const Workload& workload,
                         const std::vector<Candidate>& rivals) {
  const TemporaryFolder folder;
  CompilePool compilers(folder.path(), 1);
  std::promise<message::Report> report;
  DeviceQueue runner(device.for_worker(), compilers, 1, program(), {},
                     [&](message::Report made) { report.set_value(std::move(made)); });
  runner.add({1, 0, {.workload = workload, .candidates = rivals, .confirm_seconds = kRaceSeconds}});
  const std::vector<Measurement> results = report.get_future().get().measurements;
  std::vector<double> times(results.size());
  for (size_t i = 0; i < times.size(); ++i) {
    const std::optional<double> seconds = results[i].seconds();
    if (!seconds) throw Error("a winner could not be timed: {}", results[i].detail);
    times[i] = *seconds;
  }
  return times;
}

/// With made-up results, and generating each candidate's code as a coordinator does.
double seconds_to_propose(const std::shared_ptr<const Space>& space) {
  Proposer proposer(space, "", 0);
  Random random(0);
  Feedback feedback;
  int64_t count = 0;
  const double start = monotonic_seconds();
  for (; count < kFewTrials; ++count) {
    const std::vector<Point> points = proposer.propose(feedback, {1, kFewTrials - count});
    if (points.empty()) break;
    feedback.results = {{points[0], 1 + random.unit()}};
  }
  return (monotonic_seconds() - start) / real(count);
}

std::vector<SweepCase> cases_of(const Path& folder, const std::vector<std::string>& names) {
  std::vector<SweepCase> cases = read_manifest(folder / "workloads.toml");
  std::ranges::move(read_manifest(folder / "layers.toml"), std::back_inserter(cases));
  std::erase_if(cases, [&](const SweepCase& each) {
    return each.gpu_only || (!names.empty() && std::ranges::count(names, each.name) == 0);
  });
  if (cases.empty()) throw Error("the suites have no such workload");
  return cases;
}

bool time_proposing(const std::vector<SweepCase>& cases) {
  const HardwareClass hardware = find_devices("cpu").front().hardware;
  fmt::print("| Workload | Proposing, ms a trial |\n|---|---|\n");
  double slowest = 0;
  for (const SweepCase& each : cases) {
    const double seconds = seconds_to_propose(make_tunable(each.workload)->space(hardware));
    fmt::print("| {} | {:.1f} |\n", each.name, 1e3 * seconds);
    slowest = std::max(slowest, seconds);
  }
  return slowest < kSlowestProposal;
}

bool compare(const std::vector<SweepCase>& cases) {
  const LocalDevice device = find_devices("cpu").front();
  fmt::print(
      "| Workload | Gain of {}, {} | Its least | Gain of genetic, {} | Ratio "
      "|\n|---|---|---|---|---|\n",
      strategy_names()[0], kFewTrials, kManyTrials);
  double logarithms = 0;
  double least_of_all = HUGE_VAL;
  for (const SweepCase& each : cases) {
    const auto space = make_tunable(each.workload)->space(device.hardware);
    std::vector<Candidate> rivals{{space->options_at(space->default_point())}};
    for (uint64_t seed = 0; seed < kSeeds; ++seed) {
      rivals.push_back({winner_of(each.workload, "", kFewTrials, seed)});
      rivals.push_back({winner_of(each.workload, "genetic", kManyTrials, seed)});
    }
    const std::vector<double> times = race(device, each.workload, rivals);
    std::array<double, 2> gains{1, 1};
    double least = HUGE_VAL;
    for (size_t i = 1; i < times.size(); ++i) {
      const double gain = rivals[i] == rivals[0] ? 1 : times[0] / times[i];
      gains[(i - 1) % 2] *= std::pow(gain, 1.0 / kSeeds);
      if (i % 2 == 1) least = std::min(least, gain);
    }
    fmt::print("| {} | {:.2f} | {:.2f} | {:.2f} | {:.2f} |\n", each.name, gains[0], least, gains[1],
               gains[0] / gains[1]);
    std::fflush(stdout);
    logarithms += std::log(gains[0] / gains[1]);
    least_of_all = std::min(least_of_all, least);
  }
  fmt::print("| Geometric mean | | | | {:.2f} |\n", std::exp(logarithms / count_of(cases)));
  return logarithms >= 0 && least_of_all >= kLeastGain;
}

}  // namespace
}  // namespace tuneyard

int main(int count, char** words) {
  try {
    if (count < 3)
      throw tuneyard::Error("usage: bench-strategies strategies|proposing FOLDER [WORKLOAD...]");
    const auto cases = tuneyard::cases_of(words[2], {words + 3, words + count});
    const bool is_proposing = std::string_view(words[1]) == "proposing";
    return (is_proposing ? tuneyard::time_proposing(cases) : tuneyard::compare(cases)) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  }
}
