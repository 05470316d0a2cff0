// This program links the service alone, with no compiler, and is its own worker's sandbox.
#include <gmock/gmock.h>

#include "cache/export_file.h"
#include "cache/store.h"
#include "protocol/job_tracker.h"
#include "tests/helpers/served.h"
#include "tests/toy/shell_sort.h"
#include "worker/worker.h"

namespace tuneyard::test {
namespace {

const Workload kSort{.sizes = {{"N", 1000}}, .kind = "shell sort"};

Outcome outcome_of(const Served& served, const JobRequest& request) {
  const Clock clock;
  Connection connection(served.addresses().peers, std::nullopt);
  Session session(connection, clock, own_hello());
  JobTracker jobs(session);
  jobs.add({make_token(), request});
  while (true) {
    const std::optional<Message> news = jobs.update(session.receive(0.05));
    if (const auto* finished = std::get_if<message::Finished>(news ? &*news : nullptr))
      return finished->outcome;
  }
}

Answer tune_with_worker(const CacheFolder& cache) {
  const Served served({.cache = cache});
  Notifier stop;
  const std::jthread worker([&] {
    run_worker({.coordinator = served.addresses().peers,
                .devices = {{{{"cpu", {}, {{"model", "any"}}}, "none"}}},
                .binaries = cache.binaries(),
                .program = own_executable()},
               stop.fd());
  });
  const Outcome outcome =
      outcome_of(served, {.workload = kSort, .budget = {.trials = 20}, .strategy = "exhaustive"});
  stop.notify();
  return outcome.answers.at(0);
}

TEST(Toy, IsTunedByARealCoordinatorAndWorkerAndThenComesFromTheCache) {
  const TemporaryFolder folder;
  const CacheFolder cache(folder.path());
  const Answer tuned = tune_with_worker(cache);
  ASSERT_EQ(tuned.error, "");
  EXPECT_EQ(tuned.winner.options, (Options{{"shrink", 3}, {"last_gap", 1}}));
  EXPECT_TRUE(tuned.winner.confirmed);
  EXPECT_LT(tuned.winner.seconds, tuned.winner.default_seconds);
  EXPECT_EQ(tuned.trials, 8);
  EXPECT_EQ(tuned.failures,
            (std::map<Failure, int64_t>{{Failure::Crash, 2}, {Failure::WrongResult, 3}}));

  const Served alone({.cache = cache});
  const Answer hit = outcome_of(alone, {.workload = kSort}).answers.at(0);
  EXPECT_TRUE(hit.cached && hit.trials == 0);
  EXPECT_EQ(hit.winner.options, tuned.winner.options);
  const Outcome unknown = outcome_of(alone, {.workload = {.kind = "bogosort"}});
  EXPECT_TRUE(unknown.bad_input);
  EXPECT_THAT(unknown.error, testing::HasSubstr("no kind of workload called 'bogosort'"));

  const WorkloadRecord stored = Store::open_to_read(cache).workloads("").at(0);
  const std::string exported = to_text(Export{.workloads = {{stored.id(), stored}}});
  EXPECT_EQ(parse_export(exported, "the export").workloads.at(stored.id()).workload, kSort);
}

}  // namespace
}  // namespace tuneyard::test

int main(int argc, char** argv) {
  tuneyard::register_kind(tuneyard::test::shell_sort_kind());
  if (argc == 2 && std::string_view(argv[1]) == "sandbox") return tuneyard::run_sandbox();
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
