// The real coordinator and store, with the network, the clock and the workers stood in for.
#include "coordinator/coordinator.h"

#include <gmock/gmock.h>

#include "support/hash.h"
#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

using Mode = JobRequest::Mode;
using testing::HasSubstr;

class World : public testing::Test, Clock, Transport, Background {
 protected:
  World() { restart(); }

  void restart() {
    coordinator_.reset();
    inboxes_.clear();
    coordinator_.emplace(Services{*this, store, *this}, static_cast<Transport&>(*this),
                         Coordinator::Kind::Standing);
    seconds += 10;
  }

  void tell(const PeerId& peer, const Message& message) {
    coordinator_->receive(peer, decode(encode(message)));
  }

  void join(const PeerId& worker, const HardwareClass& hardware = cpu_class()) {
    inboxes_[worker];
    tell(worker, message::Hello{worker, {{hardware, "gcc 12"}}, kGeneratorVersion});
    tell(worker, message::Pull{0, 3});
  }

  void submit(const PeerId& client, Budget budget, Mode mode = Mode::Resume,
              const std::string& device = "all") {
    inboxes_[client];
    outcomes.erase(client);
    tell(client, message::Hello{client});
    tell(client, message::Submit{{workload(kMatmul, {{"M", 40}, {"K", 50}, {"N", 60}}), device,
                                  Timing::Warm, mode, budget}});
  }

  void vanish(const PeerId& peer) { inboxes_.erase(peer); }

  /// Each peer reads one message, and a worker reports on a lease twice.
  void step() {
    seconds += 0.05;
    for (const auto& finish : std::exchange(finishing_, {})) finish();
    coordinator_->advance();
    for (auto& [peer, inbox] : inboxes_) {
      if (inbox.empty()) continue;
      const Message received = inbox.front();
      inbox.pop_front();
      if (const auto* lease = std::get_if<message::Lease>(&received)) {
        message::Report report{lease->id};
        for (const Options& options : lease->trial.candidates)
          report.measurements.push_back(measure(lease->trial, options));
        leases[peer].push_back(lease->trial);
        tell(peer, report);
        tell(peer, report);
      } else {
        outcomes.emplace(peer, received);
      }
    }
  }

  template <typename Kind = message::Finished>
  Kind await(const PeerId& client) {
    for (int i = 0; i < 5000 && !outcomes.contains(client); ++i) step();
    return std::get<Kind>(outcomes.at(client));
  }

  Answer tune(Budget budget, Mode mode = Mode::Resume) {
    submit("client", budget, mode);
    return await("client").answers.at(0);
  }

  static double true_seconds(const Options& options) {
    return 1e-3 * (1 + std::stoi(digest(to_string(options)).substr(0, 3), nullptr, 16) / 4096.0);
  }

  /// Of all that were screened.
  double fastest_true_seconds() const {
    double fastest = 1;
    for (const auto& [worker, trials] : leases) {
      for (const Trial& trial : trials)
        fastest = std::min(fastest, true_seconds(trial.candidates[0]));
    }
    return fastest;
  }

  TemporaryFolder folder;
  Store store = Store::open(CacheFolder(folder.path()));
  double seconds = 0;
  std::function<Measurement(const Trial&, const Options&)> measure = [](const Trial&,
                                                                        const Options& options) {
    return Measurement{.samples = {true_seconds(options)}};
  };
  std::map<PeerId, std::vector<Trial>> leases;
  std::map<PeerId, Message> outcomes;

 private:
  double now() const override { return seconds; }

  bool send(const PeerId& peer, const Message& message) override {
    const bool matters = std::holds_alternative<message::Lease>(message) ||
                         std::holds_alternative<message::Finished>(message) ||
                         std::holds_alternative<message::Refusal>(message) ||
                         std::holds_alternative<message::Rejoin>(message);
    if (inboxes_.contains(peer) && matters) inboxes_[peer].push_back(message);
    return inboxes_.contains(peer);
  }

  void run(std::function<void()> work, Done done) override {
    std::exception_ptr error;
    try {
      work();
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    finishing_.emplace_back([done, error] { done(error); });
  }

  std::map<PeerId, std::deque<Message>> inboxes_;
  std::vector<std::function<void()>> finishing_;
  std::optional<Coordinator> coordinator_;
};

TEST_F(World, ASearchSpendsItsTrialsOnAllWorkersAndConfirmsTheFastest) {
  join("a");
  join("b");
  const Answer answer = tune({30});
  EXPECT_EQ(answer.trials, 30);
  EXPECT_TRUE(answer.winner.confirmed && !answer.cached);
  EXPECT_LE(answer.winner.seconds, fastest_true_seconds() * (1 + kTie));
  EXPECT_GT(answer.winner.naive_seconds, 0);
  EXPECT_EQ(leases["a"].size() + leases["b"].size(), 31);
  EXPECT_GT(std::min(leases["a"].size(), leases["b"].size()), 5);
}

TEST_F(World, ALargerBudgetResumesAndAnyOtherIsAHit) {
  join("a");
  const Answer first = tune({10});
  for (const Answer& again :
       {tune({10}), tune({5}), tune({500}, Mode::Tune), tune({}, Mode::Query)}) {
    EXPECT_TRUE(again.cached);
    EXPECT_EQ(again.trials, 0);
    EXPECT_EQ(again.winner.seconds, first.winner.seconds);
  }
  EXPECT_EQ(tune({25}).trials, 15);
  EXPECT_EQ(tune({4}, Mode::Retune).trials, 4);
  std::set<Options> screened;
  for (const Trial& trial : leases["a"])
    EXPECT_TRUE(trial.confirm_seconds > 0 || screened.insert(trial.candidates[0]).second);
}

TEST_F(World, ATimeBudgetIncludesTheConfirmation) {
  join("a");
  const double start = seconds;
  const Answer answer = tune({.seconds = 6});
  EXPECT_TRUE(answer.winner.confirmed);
  EXPECT_THAT(seconds - start, testing::AllOf(testing::Gt(3), testing::Le(6)));
  EXPECT_TRUE(tune({.seconds = 6}).cached);
}

TEST_F(World, ALuckySampleDoesNotWinTheConfirmation) {
  join("a");
  std::optional<Options> lucky;
  measure = [&](const Trial& trial, const Options& options) {
    if (!lucky && leases["a"].size() == 5) lucky = options;
    if (options != lucky) return Measurement{.samples = {true_seconds(options)}};
    return Measurement{.samples = {trial.confirm_seconds > 0 ? 5e-3 : 0.99e-3}};
  };
  const Answer answer = tune({20});
  EXPECT_NE(answer.winner.options, lucky);
  EXPECT_EQ(answer.winner.seconds, true_seconds(answer.winner.options));
}

TEST_F(World, AMachineThatDriftsDoesNotChooseTheWinner) {
  join("a");
  measure = [&](const Trial&, const Options& options) {
    return Measurement{.samples = {true_seconds(options) * (leases["a"].size() < 4 ? 1 : 3)}};
  };
  EXPECT_LE(true_seconds(tune({60}).winner.options), fastest_true_seconds() * (1 + kTie));
}

TEST_F(World, ZeroAndNegativeSamplesNeverWin) {
  join("a");
  measure = [&](const Trial& trial, const Options& options) {
    const bool is_broken = trial.confirm_seconds == 0 && leases["a"].size() % 7 == 3;
    return Measurement{.samples = {0, -1, is_broken ? 0 : true_seconds(options)}};
  };
  const Answer answer = tune({20});
  EXPECT_EQ(answer.winner.seconds, true_seconds(answer.winner.options));
}

TEST_F(World, NoWinnerIsStoredFromABusyDevice) {
  join("a");
  const auto quiet = measure;
  measure = [&](const Trial& trial, const Options& options) {
    return trial.confirm_seconds > 0 && options == trial.candidates[0]
               ? Measurement{Failure::Disturbed}
               : quiet(trial, options);
  };
  EXPECT_THAT(tune({10}).error, HasSubstr("another process was using the device"));
  EXPECT_FALSE(tune({}, Mode::Query).cached);
  measure = quiet;
  const Answer answer = tune({10});
  EXPECT_TRUE(answer.winner.confirmed);
  EXPECT_EQ(answer.trials, 0) << "the trials were kept";
}

TEST_F(World, WhenEveryCandidateFailsTheCommonestReasonIsGiven) {
  join("a");
  measure = [&](const Trial&, const Options&) {
    return leases["a"].size() % 3 == 0 ? Measurement{Failure::Crash, "signal 11"}
                                       : Measurement{Failure::CompileError, "no such builtin"};
  };
  const Answer answer = tune({1000});
  EXPECT_THAT(answer.error, testing::AllOf(HasSubstr("every candidate failed"),
                                           HasSubstr("compile_error: no such builtin")));
  EXPECT_FALSE(answer.culprit.empty());
  EXPECT_LT(answer.trials, 30);
  EXPECT_FALSE(tune({}, Mode::Query).cached);
}

TEST_F(World, ALostWorkersTrialsGoToAnother) {
  join("a");
  join("b");
  submit("client", {30});
  while (leases["a"].size() < 4) step();
  vanish("a");
  const Answer answer = await("client").answers.at(0);
  EXPECT_EQ(answer.trials, 30);
  EXPECT_TRUE(answer.winner.confirmed && answer.failures.empty());
}

TEST_F(World, CancellingKeepsTheBestSoFarForTheNextSearch) {
  join("a");
  submit("client", {100});
  while (leases["a"].size() < 8) step();
  tell("client", message::Cancel{});
  const Answer stopped = await("client").answers.at(0);
  EXPECT_EQ(stopped.error, "interrupted");
  EXPECT_FALSE(stopped.winner.confirmed);
  EXPECT_EQ(tune({}, Mode::Query).winner.options, stopped.winner.options);
  EXPECT_EQ(tune({20}, Mode::Tune).trials, 20 - stopped.trials);
}

TEST_F(World, IdenticalRequestsShareOneSearch) {
  join("a");
  submit("first", {12});
  submit("second", {12});
  const Answer first = await("first").answers.at(0);
  const Answer second = await("second").answers.at(0);
  EXPECT_EQ(first.trials + second.trials, 12);
  EXPECT_EQ(first.winner.options, second.winner.options);
}

TEST_F(World, EachHardwareClassGetsItsOwnWinner) {
  join("wide", cpu_class("avx512"));
  join("narrow", cpu_class("neon"));
  submit("client", {8});
  EXPECT_THAT(await("client").answers, testing::SizeIs(2));
  EXPECT_EQ(store.winners("").size(), 2);
  EXPECT_EQ(leases["wide"].size(), 9);
  EXPECT_EQ(leases["narrow"].size(), 9);
}

TEST_F(World, AJobThatNoWorkerCanServeNamesTheClassesOnOffer) {
  join("a");
  submit("client", {8}, Mode::Tune, "cuda");
  EXPECT_THAT(await<message::Refusal>("client").reason, HasSubstr("on offer are cpu: Test CPU"));
}

TEST_F(World, ARestartedCoordinatorServesItsStoreWithNoWorker) {
  join("a");
  const Answer first = tune({8});
  restart();
  const Answer again = tune({8});
  EXPECT_TRUE(again.cached);
  EXPECT_EQ(again.winner.options, first.winner.options);

  submit("client", {12});
  for (int i = 0; i < 20; ++i) step();
  join("b", cpu_class("neon"));
  EXPECT_EQ(await("client").answers.at(0).hardware, cpu_class("neon")) << "more takes a worker";
}

}  // namespace
}  // namespace tuneyard::test
