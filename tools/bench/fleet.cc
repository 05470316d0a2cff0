// How busy one coordinator keeps a fleet, how many results it stores, and in how much memory.
// docs/performance.md has the method.
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <future>
#include <list>

#include "kernels/gpu/target.h"
#include "protocol/sockets.h"
#include "runtime/client/cache_access.h"
#include "runtime/client/jobs.h"
#include "runtime/sweep/sweep.h"
#include "support/clock.h"
#include "support/log.h"
#include "support/numbers.h"
#include "tools/bench/support/coordinator_process.h"
#include "tools/bench/support/fake_worker.h"
#include "tools/bench/support/fleet_simulation.h"
#include "tools/bench/support/redis_server.h"

namespace tuneyard {
namespace {

constexpr int kDevicesEach = 8;
constexpr double kTrialSeconds = 0.1;
constexpr int64_t kTrials = 512;
constexpr double kLeastBusy = 0.95;
constexpr double kMostProcessorSeconds = 200e-6;

struct Figures {
  double seconds = 0;
  int64_t results = 0;
  double hurried_share = 0;
  // The coordinator's.
  double processor_seconds = 0;
  double io_seconds = 0;
  std::vector<double> megabytes;  ///< After each sweep.
};

std::vector<Device> devices_of_worker() {
  return std::vector(kDevicesEach, Device{gpu::Target::typical("sm_90")->hardware(), "fake"});
}

std::list<bench::FakeWorker> gather(const bench::CoordinatorProcess& server, int worker_count) {
  std::list<bench::FakeWorker> workers;
  for (int i = 0; i < worker_count; ++i) {
    workers.emplace_back(bench::FakeWorker::Settings{server.client().coordinator,
                                                     server.client().credentials,
                                                     devices_of_worker(), kTrialSeconds});
  }
  // A coordinator gives its fleet a few seconds to gather.
  sleep_seconds(3);
  while (count_of(list_devices(server.client())) < worker_count * kDevicesEach) sleep_seconds(0.1);
  return workers;
}

void sweep_anew(const bench::CoordinatorProcess& server, const std::vector<SweepCase>& cases) {
  for (const SweepRow& row : run_sweep(server.client(), cases, {})) {
    if (row.status != SweepRow::Status::New) throw Error("{} failed: {}", row.name, row.detail);
  }
}

Figures run(const std::string& program, int worker_count,
            const std::vector<std::vector<SweepCase>>& sweeps) {
  const bench::CoordinatorProcess server(program);
  std::list<bench::FakeWorker> workers = gather(server, worker_count);
  Figures figures{.seconds = -monotonic_seconds(),
                  .processor_seconds = -server.processor_seconds(),
                  .io_seconds = -server.io_seconds()};
  for (const std::vector<SweepCase>& cases : sweeps) {
    sweep_anew(server, cases);
    figures.megabytes.push_back(server.megabytes());
  }
  figures.seconds += monotonic_seconds();
  figures.processor_seconds += server.processor_seconds();
  figures.io_seconds += server.io_seconds();
  int64_t hurried = 0;
  int64_t ordered = 0;
  for (bench::FakeWorker& worker : workers) {
    figures.results += worker.acknowledged();
    hurried += worker.hurried();
    ordered += worker.hurried() + worker.unhurried();
    worker.request_stop();
  }
  figures.hurried_share = real(hurried) / real(ordered);
  return figures;
}

/// What receiving or sending a message costs the thread that asks for it.
double socket_seconds() {
  constexpr int kRounds = 200;
  constexpr int kBurst = 100;
  Listener listener;
  Connection peer(listener.bind("tcp://127.0.0.1:*"), std::nullopt);
  while (!peer.send(message::Hello{})) sleep_seconds(0.01);
  double seconds = 0;
  int count = 0;
  for (int round = 0; round < kRounds; ++round) {
    for (int i = 0; i < kBurst; ++i) peer.send(message::Heartbeat{});
    sleep_seconds(0.002);
    seconds -= monotonic_seconds();
    listener.receive(0, {},
                     [&](const PeerId& from, const Message& message, const auto& /*sender*/) {
                       count += listener.send(from, message) ? 2 : 1;
                     });
    seconds += monotonic_seconds();
    while (peer.receive(0, {})) {
    }
  }
  return seconds / count;
}

/// Each case in `count` shapes, from shape number `first` on. Its largest size grows with that.
std::vector<SweepCase> in_shapes(const std::vector<SweepCase>& cases, int count, int first = 0) {
  constexpr int64_t kStep = 16;
  std::vector<SweepCase> all;
  for (int shape = first; shape < first + count; ++shape) {
    for (SweepCase each : cases) {
      auto& sizes = each.workload.sizes;
      if (sizes.empty()) throw Error("{} has no size to vary", each.name);
      std::ranges::max_element(sizes, {}, [](const auto& size) { return size.second; })->second +=
          kStep * shape;
      each.stages = {{{kTrials}}};
      all.push_back(std::move(each));
    }
  }
  return all;
}

double busy_share(int64_t results, double seconds, int workers) {
  return real(results) * kTrialSeconds / (seconds * workers * kDevicesEach);
}

void print_row(const std::string& name, int workers, const Figures& figures) {
  fmt::print("| {} | {} | {} | {:.1f} | {:.1f}% | {:.0f}% | {:.0f} |\n", name,
             workers * kDevicesEach, figures.results, figures.seconds,
             100 * busy_share(figures.results, figures.seconds, workers),
             100 * figures.hurried_share, 1e6 * figures.processor_seconds / real(figures.results));
  std::fflush(stdout);
}

std::vector<JobRequest> requests_for(const std::vector<SweepCase>& cases) {
  std::vector<JobRequest> requests;
  requests.reserve(cases.size());
  for (const SweepCase& each : cases)
    requests.push_back({.workload = each.workload, .budget = {kTrials}});
  return requests;
}

/// A thousand devices' proposers would share this processor's cache with the coordinator, as they
/// never do in a fleet. So random searches stand in, with the costs and lengths of a smaller run's.
void use_stand_ins(const std::vector<SweepCase>& suite, bench::SimulatedFleet& fleet,
                   std::vector<JobRequest>& requests) {
  constexpr int kShapes = 4;
  bench::SimulatedFleet small = fleet;
  small.jobs_at_a_time = count_of(suite);
  small.workers = fleet.workers * small.jobs_at_a_time / fleet.jobs_at_a_time;
  const bench::SimulatedSweep sample = simulate(small, requests_for(in_shapes(suite, kShapes)));
  fleet.stand_in = sample.proposer_costs;
  Random random(1);
  for (JobRequest& request : requests) {
    request.strategy = "random";
    request.budget = {random.pick(sample.trials)};
  }
}

/// Returns how busy the devices are.
double simulate_large_fleet(const std::vector<SweepCase>& suite, double io_seconds_per_result,
                            bool has_real_proposers) {
  constexpr int kWorkers = 125;
  constexpr int kShapes = 64;
  // A lease and a report, and a share of the rest.
  constexpr double kLeastMessagesPerResult = 2;
  std::vector<JobRequest> requests = requests_for(in_shapes(suite, kShapes));
  bench::SimulatedFleet fleet{.workers = kWorkers,
                              .devices = devices_of_worker(),
                              .trial_seconds = kTrialSeconds,
                              .background_cores = 6,
                              .socket_seconds = socket_seconds(),
                              .io_seconds = io_seconds_per_result / kLeastMessagesPerResult,
                              .latency_seconds = 250e-6,
                              .jobs_at_a_time = most_jobs_for(kWorkers * kDevicesEach)};
  if (!has_real_proposers) use_stand_ins(suite, fleet, requests);
  const bench::SimulatedSweep sweep = simulate(fleet, requests);
  print_row(fmt::format("{} shapes, simulated", kShapes), kWorkers,
            {sweep.seconds, sweep.results, sweep.hurried_share,
             sweep.main_seconds + sweep.other_seconds});
  const double busy = busy_share(sweep.middle_results, sweep.middle_seconds, kWorkers);
  fmt::print(
      "\nFrom the first job's end to the last one's start, {:.1f} s, the simulated devices are "
      "{:.1f}% "
      "busy. The main thread takes {:.0f} µs a result. A message costs it {:.1f} µs, and ZeroMQ's "
      "thread {:.1f}. A proposer takes {:.0f} ms to start, and {:.1f} ms a proposal.\n",
      sweep.middle_seconds, 100 * busy, 1e6 * sweep.main_seconds / real(sweep.results),
      1e6 * fleet.socket_seconds, 1e6 * fleet.io_seconds,
      1e3 * sweep.proposer_costs.first_round_seconds, 1e3 * sweep.proposer_costs.proposal_seconds);
  return busy;
}

/// Kills the leader of a pair in the middle of a sweep.
bool fail_over(const std::string& program, int worker_count, const std::vector<SweepCase>& cases) {
  constexpr double kSecondsBeforeKill = 8;
  constexpr double kLongestPause = 15;
  const bench::RedisServer redis;
  bench::CoordinatorProcess server(program,
                                   "redis://127.0.0.1:" + std::to_string(redis.address().port));
  std::list<bench::FakeWorker> workers = gather(server, worker_count);
  const auto acknowledged = [&] {
    int64_t count = 0;
    for (const bench::FakeWorker& worker : workers) count += worker.acknowledged();
    return count;
  };
  std::future<void> sweep = std::async(std::launch::async, [&] { sweep_anew(server, cases); });
  sleep_seconds(kSecondsBeforeKill);
  server.kill_leader();
  const double killed_at = monotonic_seconds();
  sleep_seconds(kHeartbeatSeconds);
  const int64_t before = acknowledged();
  while (acknowledged() == before &&
         sweep.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
  }
  const double pause = monotonic_seconds() - killed_at;
  sweep.get();
  // A fake worker's results have their lease for their detail.
  std::set<uint64_t> missing;
  for (bench::FakeWorker& worker : workers) missing.merge(worker.stop());
  const size_t all = missing.size();
  CacheAccess(server.client(), true)
      .reader()
      .scan({RecordType::Trials}, [&](std::string_view /*key*/, std::string_view bytes) {
        missing.erase(std::strtoull(decode_trial(bytes).measurement.detail.c_str(), nullptr, 10));
        return true;
      });
  fmt::print(
      "The leader was killed after {} results, and the next was acknowledged {:.1f} s later. Of "
      "all {}, the new leader lacks {}.\n",
      before, pause, all, missing.size());
  return pause < kLongestPause && missing.empty();
}

bool compare(const std::string& program, const Path& manifest, const std::string& part) {
  constexpr int kWorkers = 8;
  constexpr int kShapes = 4;
  constexpr int kSweeps = 6;
  configure_logging(LogLevel::Warning, false);
  const std::vector<SweepCase> suite = read_manifest(manifest);
  if (part == "failover") return fail_over(program, kWorkers, in_shapes(suite, 2));
  if (part == "memory") {
    std::vector<std::vector<SweepCase>> sweeps(kSweeps);
    for (int i = 0; i < kSweeps; ++i) sweeps[i] = in_shapes(suite, kShapes, i * kShapes);
    const Figures figures = run(program, 4 * kWorkers, sweeps);
    fmt::print("{} results. The coordinator's MB after each sweep: {:.0f}\n", figures.results,
               fmt::join(figures.megabytes, ", "));
    return true;
  }
  fmt::print(
      "| Sweep | Devices | Results | Seconds | Busy | In a hurry | Processor µs a result |\n"
      "|---|---|---|---|---|---|---|\n");
  const Figures once = run(program, kWorkers, {in_shapes(suite, 1)});
  print_row("1 shape", kWorkers, once);
  const auto simulation_passes = [&] {
    return simulate_large_fleet(suite, once.io_seconds / real(once.results), part == "proposers") >=
           kLeastBusy;
  };
  if (part == "proposers") return simulation_passes();
  const Figures figures = run(program, kWorkers, {in_shapes(suite, kShapes)});
  print_row(fmt::format("{} shapes", kShapes), kWorkers, figures);
  const bool passes = busy_share(figures.results, figures.seconds, kWorkers) >= kLeastBusy &&
                      figures.processor_seconds < kMostProcessorSeconds * real(figures.results);
  return (part == "real" || simulation_passes()) && passes;
}

}  // namespace
}  // namespace tuneyard

int main(int count, char** words) {
  try {
    const std::string part = count == 4 ? words[3] : "";
    if (count != 3 && part != "real" && part != "proposers" && part != "memory" &&
        part != "failover")
      throw tuneyard::Error("usage: bench-fleet PROGRAM MANIFEST [real|proposers|memory|failover]");
    return tuneyard::compare(words[1], words[2], part) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  }
}
