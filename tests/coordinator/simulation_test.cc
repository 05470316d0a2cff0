// Random jobs, while messages are lost, doubled and late, the network is partitioned, peers die,
// and a coordinator loses its process, its power and its disk. In two runs of three it has
// standbys, and the lock's service forgets what it held. The world itself fails if two lead at
// once. TUNEYARD_TEST_SEED and TUNEYARD_TEST_SEEDS choose other runs.
#include <gmock/gmock.h>

#include "support/hash.h"
#include "tests/helpers/project.h"
#include "tests/helpers/world.h"
#include "tools/bench/support/fake_worker.h"
#include "tuner/ranking.h"

namespace tuneyard::test {
namespace {

using Mode = JobRequest::Mode;
using Job = FakeClient::Job;

constexpr double kStormSeconds = 30;
constexpr int kShards = 10;

/// Fast, so that they would win if their results were overlooked.
bool is_wrong(const Options& options) { return bench::made_up_seconds(options) < 1.05e-3; }

/// A kind with no code to generate, so that the time goes into the fleet.
class Tiling final : public Tunable {
 public:
  using Tunable::Tunable;

  const Summary& summary() const override { return summary_; }
  std::shared_ptr<const Space> space(const HardwareClass& /*hardware*/) const override {
    const std::vector<OptionValue> sizes{1, 2, 4, 8, 16, 32, 64, 128};
    return std::make_shared<Space>(Space{
        .parameters = {{"rows", sizes}, {"columns", sizes}, {"unroll", {1, 2, 3, 4}}},
        .naive = {0, 0, 0},
        .suggestions = {{3, 3, 1}, {2, 4, 0}},
        .constraints =
            [](const Point& point) {
              return point[0] + point[1] > 11 ? std::optional(Violation{"it is too large", {0, 1}})
                                              : std::nullopt;
            },
        .identity =
            [](const Point& point) {
              return fmt::format("{} {} {}", point[0], point[1], std::min(point[2], point[0]));
            }});
  }

 private:
  Summary summary_{
      "tiling", digest("tiling"), {.shapes = std::to_string(workload().sizes.at("N"))}};
};

class Storm {
 public:
  explicit Storm(uint64_t seed)
      : world_(seed, std::array{0, 0, 1, 1, 1, 2}.at(seed / kShards % 6)) {
    world_.faults = {0.2 * random_.unit(), 0.2 * random_.unit(), 0.3 * random_.unit(),
                     random_.pick<double>({0.2, 2, 20}), 0.8 * random_.unit()};
    world_.on_sent = [this](const Message& message) { overhear(message); };
    world_.on_leading = [this](Host& host) { check_store_of(host); };
    leader_ = world_.leader();
    for (size_t i = 2 + random_.below(3); i > 0; --i) add_worker(random_.pick(kinds_));
    for (size_t i = 1 + random_.below(3); i > 0; --i) submit();
  }

  void run() {
    for (const double end = world_.now() + kStormSeconds; world_.now() < end;) {
      world_.pass(random_.unit());
      strike();
    }
    // The network stays as bad, but nothing else breaks from here on.
    for (const Device& kind : kinds_) add_worker(kind);
    world_.network.mend();
    ASSERT_TRUE(run_until_leader([&](Host& leader) {
      return !leader.coordinator()->has_jobs() && std::ranges::all_of(world_.clients, is_served) &&
             (world_.hosts.size() == 1 || (leader.has_standby() && world_.lock.starts_with("led")));
    })) << "a job has not ended, or no standby has caught up";
    Host& last = *world_.leader();
    last.stop(true);
    if (world_.hosts.size() == 1) last.start();
    ASSERT_TRUE(world_.run_until([&] {
      start_all_but(&last);
      return world_.leader() != nullptr && !world_.leader()->coordinator()->has_jobs();
    })) << "no standby has taken over, and ended what it found open";
    for (const Host& host : world_.hosts) EXPECT_EQ(host.refusal, "");
    for (const FakeWorker& worker : world_.workers) EXPECT_EQ(worker.refusal, "");
    for (const FakeClient& client : world_.clients) {
      EXPECT_EQ(client.refusal, "");
      for (const auto& [token, job] : client.jobs) check(job);
    }
    check_counts();
  }

  int restarts() const { return restarts_; }
  int takeovers() const { return takeovers_; }
  int64_t acknowledged() const { return std::ssize(acknowledged_); }

 private:
  static bool is_served(const FakeClient& client) {
    return !client.is_alive() || std::ranges::all_of(client.jobs, [](const auto& each) {
      return each.second.outcome.has_value();
    });
  }

  template <typename Item>
  Item& any_of(std::list<Item>& items) {
    return *std::next(items.begin(), static_cast<int>(random_.below(items.size())));
  }

  void start_all_but(const Host* spared) {
    for (Host& host : world_.hosts) {
      if (&host != spared && !host.is_running()) host.start();
    }
  }

  bool run_until_leader(const std::function<bool(Host&)>& condition) {
    return world_.run_until([&] {
      start_all_but(nullptr);
      return world_.leader() != nullptr && condition(*world_.leader());
    });
  }

  void add_worker(const Device& kind) {
    FakeWorker& worker =
        world_.add_worker(std::vector(random_.pick<size_t>({1, 1, 2, 4, 16}), kind));
    worker.trial_seconds = random_.pick<double>({0.05, 0.3, 1});
    worker.measure = [](const Trial& trial, const Options& options) {
      return is_wrong(options) ? Measurement{Failure::WrongResult} : timing_with(1)(trial, options);
    };
  }

  void submit() {
    JobRequest request{
        .workload = {.sizes = {{"N", random_.pick<int64_t>({48, 64, 96})}}, .kind = "tiling"},
        .mode =
            random_.pick<Mode>({Mode::Resume, Mode::Resume, Mode::Tune, Mode::Retune, Mode::Query}),
        .budget = random_.pick<Budget>({{4}, {12}, {12}, {25}, {40, 4}}),
        .priority = static_cast<int32_t>(random_.below(2)),
        .patience = kLongPatienceSeconds,
        .detached = random_.chance(0.2)};
    if (random_.chance(0.2)) request.audit.emplace();
    world_.add_client(random_.pick<std::string>({"one", "another"})).submit(request);
  }

  void strike() {
    for (Host& each : world_.hosts) {
      if (!each.is_running() && random_.chance(world_.hosts.size() == 1 ? 0.5 : 0.15)) each.start();
    }
    Host& host = random_.chance(0.5) ? *leader_ : any_of(world_.hosts);
    FakeWorker& worker = any_of(world_.workers);
    FakeClient& client = any_of(world_.clients);
    const std::vector<std::function<void()>> events{
        [&] { submit(); },
        [&] { submit(); },
        [&] { add_worker(random_.pick(kinds_)); },
        [&] { add_worker(random_.pick(kinds_)); },
        [&] { worker.kill(random_.chance(0.5)); },
        [&] { worker.freeze(20 * random_.unit()); },
        [&] { worker.drain(); },
        [&] { client.kill(random_.chance(0.5)); },
        [&] { client.freeze(20 * random_.unit()); },
        [&] { cancel(client); },
        [&] { host.stop(random_.chance(0.5), random_.chance(0.3)); },
        [&] {
          (random_.chance(0.7) ? host.trials_disk : host.winners_disk).fail_after(random_.below(6));
        },
        [&] { host.freeze(12 * random_.unit()); },
        [&] { world_.network.cut(&host, static_cast<Peer*>(&worker), 20 * random_.unit()); }};
    if (random_.chance(0.4)) random_.pick(events)();
    if (world_.hosts.size() > 1 && random_.chance(0.2)) strike_pair(host);
  }

  void strike_pair(Host& host) {
    const double seconds = 15 * random_.unit();
    const auto cut_from_lock = [&] { world_.network.cut(&host, &world_.lock, seconds); };
    const auto cut_from_hosts = [&] {
      for (const Host& other : world_.hosts) world_.network.cut(&host, &other, seconds);
    };
    const std::vector<std::function<void()>> events{cut_from_lock, cut_from_hosts,
                                                    [&] {
                                                      cut_from_lock();
                                                      cut_from_hosts();
                                                    },
                                                    [&] { world_.lock.clear(); },
                                                    [&] {
                                                      host.trials_disk.forget_log();
                                                      host.winners_disk.forget_log();
                                                    }};
    random_.pick(events)();
  }

  void cancel(FakeClient& client) {
    const Job& job = client.jobs.begin()->second;
    if (job.outcome) return;
    cancelled_.insert(job.token);
    client.cancel(job);
  }

  void accept(const std::string& token, uint64_t number) {
    if (number == 0) return;
    EXPECT_EQ(accepted_.try_emplace(number, token).first->second, token) << "two have one number";
  }

  void overhear(const Message& message) {
    if (const auto* stored = std::get_if<message::Acknowledge>(&message)) {
      for (const uint64_t lease : stored->leases) acknowledged_.insert(std::to_string(lease));
    } else if (const auto* progress = std::get_if<message::Progress>(&message)) {
      accept(progress->token, progress->number);
    } else if (const auto* finished = std::get_if<message::Finished>(&message)) {
      accept(finished->token, finished->number);
      if (finished->number == 0) return;
      const std::string told = encode(message);
      EXPECT_EQ(finished_.try_emplace(finished->number, told).first->second, told)
          << "it ended twice";
    }
  }

  void visit_trials(const std::function<void(const TrialRecord&)>& visit) {
    leader_->store().scan({RecordType::Trials},
                          [&](std::string_view /*key*/, std::string_view bytes) {
                            visit(decode_trial(bytes));
                            return true;
                          });
  }

  std::vector<WinnerRecord> stored_for(const JobRequest& request, const Answer& answer) {
    const Key key = make_tunable(request.workload)->key({answer.hardware, "gcc 12"}, {});
    return leader_->store().winners(key.id());
  }

  /// Each coordinator must find all that earlier ones have acknowledged.
  void check_store_of(Host& host) {
    ++restarts_;
    takeovers_ += std::exchange(leader_, &host) != &host ? 1 : 0;
    std::set<std::string> missing = acknowledged_;
    visit_trials([&](const TrialRecord& trial) { missing.erase(trial.measurement.detail); });
    EXPECT_THAT(missing, testing::IsEmpty()) << "the results of these leases are lost";
    leader_->store().visit_jobs([&](const JobRecord& job) {
      for (const Answer& answer : job.outcome.answers) {
        EXPECT_TRUE(!answer.winner.confirmed || !stored_for(job.request, answer).empty())
            << "a job has got ahead of its winner";
      }
    });
    for (const auto& [number, token] : accepted_) {
      const JobRecord job = leader_->store().job(number).value_or(JobRecord{});
      EXPECT_EQ(job.token, token) << "an accepted job is lost";
      if (!finished_.contains(number)) continue;
      EXPECT_EQ(encode(message::Finished{token, number, job.outcome}), finished_[number]);
    }
  }

  void check(const Job& job) {
    EXPECT_LE(job.numbers.size(), 1) << "it was accepted twice";
    if (!job.outcome || cancelled_.contains(job.token)) return;
    // The coordinator gives up a job whose client falls silent before it is accepted.
    if (job.numbers.empty() && job.outcome->answers.empty()) return;
    EXPECT_EQ(job.outcome->error, "");
    for (const Answer& answer : job.outcome->answers) {
      if (job.request.mode == Mode::Query) continue;
      if (!answer.error.empty()) {
        // Six leases in a row were lost, of a confirmation or of a retiming.
        EXPECT_THAT(answer.error,
                    testing::ContainsRegex("could not be timed|failed with worker_lost"));
        EXPECT_TRUE(answer.culprit.empty());
        continue;
      }
      EXPECT_TRUE(answer.winner.confirmed);
      EXPECT_FALSE(is_wrong(answer.winner.options));
      EXPECT_EQ(answer.winner.seconds, bench::made_up_seconds(answer.winner.options));
      const std::vector<WinnerRecord> stored = stored_for(job.request, answer);
      ASSERT_THAT(stored, testing::SizeIs(1));
      EXPECT_TRUE(stored[0].winner.confirmed);
      EXPECT_LE(stored[0].winner.seconds, answer.winner.seconds * (1 + kTie) * (1 + kTie));
    }
  }

  void check_counts() {
    std::set<std::pair<std::string, Options>> results;
    std::set<std::pair<uint64_t, Options>> counted;
    visit_trials([&](const TrialRecord& trial) {
      // What two workers' confirmations come to is stored too, and is of no one lease.
      const bool is_summary = trial.confirmation && trial.measurement.detail.empty();
      const bool is_reported = trial.measurement.failure != Failure::WorkerLost && !is_summary;
      EXPECT_TRUE(!is_reported ||
                  results.emplace(trial.measurement.detail, trial.candidate.options).second)
          << "a result is stored twice";
      EXPECT_TRUE(!trial.counted || trial.confirmation ||
                  counted.emplace(trial.task, trial.candidate.options).second)
          << "a search has counted a candidate twice";
    });
    int64_t claimed = 0;
    leader_->store().visit_jobs([&](const JobRecord& job) {
      EXPECT_TRUE(has_ended(job.state));
      for (const Answer& answer : job.outcome.answers) {
        EXPECT_LE(answer.trials, job.request.budget.trials);
        claimed += answer.trials;
      }
    });
    // A cancelled job may have begun a search that others, which claim nothing, then finished.
    EXPECT_LE(claimed, std::ssize(counted));
    if (cancelled_.empty()) {
      EXPECT_EQ(claimed, std::ssize(counted));
    }
  }

  World world_;
  Random& random_ = world_.random;
  std::vector<Device> kinds_{{cpu_class("avx2"), "gcc 12"}, {cpu_class("neon"), "gcc 12"}};
  std::set<std::string> acknowledged_;        // Leases.
  std::map<uint64_t, std::string> accepted_;  // Tokens, by number.
  std::map<uint64_t, std::string> finished_;  // What was first said, by number.
  std::set<std::string> cancelled_;
  Host* leader_ = nullptr;  // The last to have opened its store.
  int restarts_ = 0;
  int takeovers_ = 0;
};

class Simulation : public testing::TestWithParam<int> {};

TEST_P(Simulation, EveryJobEndsNothingAcknowledgedIsLostAndNothingCountsTwice) {
  if (std::ranges::count(registered_kinds(), "tiling", &Kind::name) == 0)
    register_kind({.name = "tiling", .make = make_as<Tiling>});
  const int64_t first = setting("TUNEYARD_TEST_SEED", 0);
  int64_t runs = 0;
  int64_t restarts = 0;
  int64_t takeovers = 0;
  int64_t results = 0;
  for (int64_t i = GetParam(); i < setting("TUNEYARD_TEST_SEEDS", 1000) && !HasFailure();
       i += kShards) {
    SCOPED_TRACE(fmt::format("TUNEYARD_TEST_SEED={} TUNEYARD_TEST_SEEDS=1", first + i));
    Storm storm(first + i);
    EXPECT_NO_THROW(storm.run());
    ++runs;
    restarts += storm.restarts();
    takeovers += storm.takeovers();
    results += storm.acknowledged();
  }
  if (runs < 30) return;
  EXPECT_GT(restarts, 2 * runs) << "the storms were too mild to show anything";
  EXPECT_GT(takeovers, runs / 2);
  RecordProperty("takeovers", std::to_string(takeovers));
  EXPECT_GT(results, 20 * runs);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Simulation, testing::Range(0, kShards));

}  // namespace
}  // namespace tuneyard::test
