// How busy one coordinator keeps a fleet, how many results it stores, and in how much memory.
// docs/performance.md has the method.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <list>

#include "kernels/gpu/target.h"
#include "runtime/client/jobs.h"
#include "runtime/sweep/sweep.h"
#include "support/clock.h"
#include "support/numbers.h"
#include "support/process.h"
#include "support/text.h"
#include "tools/bench/support/fake_worker.h"
#include "tuner/strategy.h"

namespace tuneyard {
namespace {

constexpr int kDevicesEach = 8;
constexpr double kTrialSeconds = 0.1;
constexpr double kLeastBusy = 0.9;
constexpr double kLeastResultsPerSecond = 5000;
constexpr double kMostMegabytes = 500;

struct Scenario {
  std::string name;
  std::vector<SweepCase> cases;
  std::string strategy;
  int workers = 0;
  int64_t trials = 0;  ///< For each case.
};

struct Figures {
  double seconds = 0;
  int64_t results = 0;
  double megabytes = 0;
  double processor_seconds = 0;  ///< The coordinator's.
};

/// A coordinator in a process of its own, with keys, on a loopback port.
class Server {
 public:
  explicit Server(const std::string& program) {
    const Path& folder = folder_.path();
    const KeyPair own = KeyPair::generate();
    own.write(folder / "own.key", folder / "own.pub");
    client_.credentials = {KeyPair::generate(), own.public_key};
    replace_file(folder / "allowed",
                 {key_text(client_.credentials->own.public_key), " submit,worker"});
    const auto [ours, theirs] = make_socket_pair();
    process_.emplace(Command{
        .arguments = {program, "coordinator", "-q", "--listen=tcp://127.0.0.1:*", "--cache",
                      folder / "cache", "--key", folder / "own.key", "--allow", folder / "allowed"},
        .environment = {"TUNEYARD_REDIS="},
        .output = theirs.get()});
    std::array<char, 4096> said{};
    if (!wait_readable(ours.get(), monotonic_seconds() + 30) ||
        read(ours.get(), said.data(), said.size() - 1) <= 0 ||
        !std::string_view(said.data()).starts_with("tcp://"))
      throw Error("the coordinator did not start: {}", said.data());
    client_.coordinator = trim(said.data());
  }

  const ClientSettings& client() const { return client_; }

  double peak_megabytes() const {
    for (const std::string& line :
         split(read_value(fmt::format("/proc/{}/status", process_->id())), '\n')) {
      if (line.starts_with("VmHWM:")) return std::stod(line.substr(6)) * 1024 / 1e6;
    }
    throw Error("the coordinator has ended");
  }

  double processor_seconds() const {
    clockid_t clock{};
    timespec used{};
    if (clock_getcpuclockid(process_->id(), &clock) != 0 || clock_gettime(clock, &used) != 0)
      throw Error("the coordinator has ended");
    return real(used.tv_sec) + 1e-9 * real(used.tv_nsec);
  }

 private:
  TemporaryFolder folder_;
  ClientSettings client_{CacheFolder(folder_.path() / "client")};
  std::optional<Process> process_;
};

Figures run(const std::string& program, const Scenario& scenario) {
  const Server server(program);
  const Device device{gpu::Target::typical("sm_90")->hardware(), "fake"};
  std::list<bench::FakeWorker> workers;
  for (int i = 0; i < scenario.workers; ++i) {
    workers.emplace_back(
        bench::FakeWorker::Settings{server.client().coordinator, server.client().credentials,
                                    std::vector(kDevicesEach, device), kTrialSeconds});
  }
  // A coordinator gives its fleet a few seconds to gather.
  sleep_seconds(3);
  while (count_of(list_devices(server.client())) < scenario.workers * kDevicesEach)
    sleep_seconds(0.1);
  std::vector<SweepCase> cases = scenario.cases;
  for (SweepCase& each : cases) {
    each.stages = {{{scenario.trials}}};
    each.strategy = scenario.strategy;
  }

  const double start = monotonic_seconds();
  const std::vector<SweepRow> rows = run_sweep(server.client(), cases, {});
  Figures figures{monotonic_seconds() - start, 0, server.peak_megabytes(),
                  server.processor_seconds()};
  for (const SweepRow& row : rows) {
    if (row.status != SweepRow::Status::New) throw Error("{} failed: {}", row.name, row.detail);
  }
  for (bench::FakeWorker& worker : workers) {
    figures.results += worker.acknowledged();
    worker.request_stop();
  }
  return figures;
}

/// The first case, with its first size grown a step further for each.
std::vector<SweepCase> variations_of_first(const std::vector<SweepCase>& cases) {
  constexpr int64_t kStep = 16;
  std::vector<SweepCase> variations(cases.size(), cases[0]);
  for (int64_t steps = 0; SweepCase & each : variations) {
    if (each.workload.sizes.empty()) throw Error("{} has no size to vary", each.name);
    each.workload.sizes.begin()->second += kStep * steps++;
  }
  return variations;
}

bool compare(const std::string& program, const Path& manifest) {
  const std::vector<SweepCase> cases = read_manifest(manifest);
  const std::string usual = strategy_names()[0];
  fmt::print(
      "| Workloads | Strategy | Devices | Results | Seconds | Busy | Results/s | "
      "Processor µs a result | Peak MB |\n|---|---|---|---|---|---|---|---|---|\n");
  bool passes = true;
  for (const Scenario& scenario : std::vector<Scenario>{
           {"all", cases, "random", 8, 1024},
           {"all", cases, "random", 125, 4096},
           {"shapes of " + cases[0].name, variations_of_first(cases), "random", 125, 4096},
           {"all", cases, usual, 8, 512},
           {"all", cases, usual, 125, 512}}) {
    const Figures figures = run(program, scenario);
    const int devices = scenario.workers * kDevicesEach;
    const double rate = real(figures.results) / figures.seconds;
    const double busy = rate * kTrialSeconds / devices;
    fmt::print("| {} | {} | {} | {} | {:.1f} | {:.1f}% | {:.0f} | {:.0f} | {:.0f} |\n",
               scenario.name, scenario.strategy, devices, figures.results, figures.seconds,
               100 * busy, rate, 1e6 * figures.processor_seconds / real(figures.results),
               figures.megabytes);
    std::fflush(stdout);
    const bool is_large = devices / kTrialSeconds > kLeastResultsPerSecond;
    const bool meets = is_large
                           ? rate >= kLeastResultsPerSecond && figures.megabytes < kMostMegabytes
                           : busy >= kLeastBusy;
    passes = passes && (meets || scenario.strategy != "random");
  }
  return passes;
}

}  // namespace
}  // namespace tuneyard

int main(int count, char** words) {
  try {
    if (count != 3) throw tuneyard::Error("usage: bench-fleet PROGRAM MANIFEST");
    return tuneyard::compare(words[1], words[2]) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  }
}
