// Random jobs, while messages are lost, doubled and late, peers die, and the coordinator loses its
// process, its power and its disk. TUNEYARD_TEST_SEED and TUNEYARD_TEST_SEEDS choose other runs.
#include <gmock/gmock.h>

#include "tests/helpers/project.h"
#include "tests/helpers/world.h"
#include "tools/bench/support/fake_worker.h"
#include "tuner/ranking.h"

namespace tuneyard::test {
namespace {

using Mode = JobRequest::Mode;
using Job = FakeClient::Job;

constexpr double kStormSeconds = 30;

/// Fast, so that they would win if their results were overlooked.
bool is_wrong(const Options& options) { return bench::made_up_seconds(options) < 1.05e-3; }

class Storm {
 public:
  explicit Storm(uint64_t seed) : world_(seed) {
    world_.faults = {0.2 * random_.unit(), 0.2 * random_.unit(), 0.3 * random_.unit(),
                     random_.pick<double>({0.2, 2, 20}), 0.8 * random_.unit()};
    world_.on_sent = [this](const Message& message) { overhear(message); };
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
    const bool has_ended = world_.run_until([&] {
      if (world_.coordinator() == nullptr) restart();
      return !world_.coordinator()->has_jobs() && std::ranges::all_of(world_.clients, is_served);
    });
    ASSERT_TRUE(has_ended) << "a job has not ended";
    world_.stop_coordinator(true);
    restart();
    for (const FakeWorker& worker : world_.workers) EXPECT_EQ(worker.refusal, "");
    for (const FakeClient& client : world_.clients) {
      EXPECT_EQ(client.refusal, "");
      for (const auto& [token, job] : client.jobs) check(job);
    }
    check_counts();
  }

  int restarts() const { return restarts_; }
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

  void add_worker(const Device& kind) {
    FakeWorker& worker = world_.add_worker(std::vector(1 + random_.below(2), kind));
    worker.trial_seconds = random_.pick<double>({0.05, 0.3, 1});
    worker.measure = [](const Trial& trial, const Options& options) {
      return is_wrong(options) ? Measurement{Failure::WrongResult} : timing_with(1)(trial, options);
    };
  }

  void submit() {
    JobRequest request{
        .workload = workload("def f(float(M,N) A) -> (O) { O(m,n) = 2 * A(m,n) }",
                             {{"M", random_.pick<int64_t>({48, 64, 96})}, {"N", 512}}),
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
    if (world_.coordinator() == nullptr && random_.chance(0.5)) restart();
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
        [&] { world_.stop_coordinator(random_.chance(0.5)); },
        [&] {
          (random_.chance(0.7) ? world_.trials_disk : world_.winners_disk)
              .fail_after(random_.below(6));
        }};
    if (random_.chance(0.4)) random_.pick(events)();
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
    world_.store().scan({RecordType::Trials},
                        [&](std::string_view /*key*/, std::string_view bytes) {
                          visit(decode_trial(bytes));
                          return true;
                        });
  }

  /// Each coordinator must find all that earlier ones have acknowledged.
  void restart() {
    ++restarts_;
    world_.start_coordinator();
    std::set<std::string> missing = acknowledged_;
    visit_trials([&](const TrialRecord& trial) { missing.erase(trial.measurement.detail); });
    EXPECT_THAT(missing, testing::IsEmpty()) << "the results of these leases are lost";
    for (const auto& [number, token] : accepted_) {
      const JobRecord job = world_.store().job(number).value_or(JobRecord{});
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
        EXPECT_THAT(answer.error, testing::HasSubstr("could not be timed"));
        continue;
      }
      EXPECT_TRUE(answer.winner.confirmed);
      EXPECT_FALSE(is_wrong(answer.winner.options));
      EXPECT_EQ(answer.winner.seconds, bench::made_up_seconds(answer.winner.options));
      const Key key = Key::of(analyse(job.request.workload), {answer.hardware, "gcc 12"}, {});
      const std::vector<WinnerRecord> stored = world_.store().winners(key.id());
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
    world_.store().visit_jobs([&](const JobRecord& job) {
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
  int restarts_ = 0;
};

constexpr int kShards = 10;

class Simulation : public testing::TestWithParam<int> {};

TEST_P(Simulation, EveryJobEndsNothingAcknowledgedIsLostAndNothingCountsTwice) {
  const int64_t first = setting("TUNEYARD_TEST_SEED", 0);
  int64_t runs = 0;
  int64_t restarts = 0;
  int64_t results = 0;
  for (int64_t i = GetParam(); i < setting("TUNEYARD_TEST_SEEDS", 1000) && !HasFailure();
       i += kShards) {
    SCOPED_TRACE(fmt::format("TUNEYARD_TEST_SEED={} TUNEYARD_TEST_SEEDS=1", first + i));
    Storm storm(first + i);
    storm.run();
    ++runs;
    restarts += storm.restarts();
    results += storm.acknowledged();
  }
  if (runs < 10) return;
  EXPECT_GT(restarts, 2 * runs) << "the storms were too mild to show anything";
  EXPECT_GT(results, 20 * runs);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Simulation, testing::Range(0, kShards));

}  // namespace
}  // namespace tuneyard::test
