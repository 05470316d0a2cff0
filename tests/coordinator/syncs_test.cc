// What shares a sync in a large fleet, and the order in which it reaches the disks.
#include <gmock/gmock.h>

#include "tests/helpers/winners.h"
#include "tests/helpers/world.h"

namespace tuneyard::test {
namespace {

const Device kDevice{cpu_class(), "gcc 12"};

/// Short jobs, which end while a long one keeps all the devices busy.
class Rush {
 public:
  static constexpr int kJobs = 24;

  explicit Rush(uint64_t seed) : world(seed), client_(world.add_client()) {
    world.add_worker(std::vector(32, kDevice)).trial_seconds = World::kStepSeconds;
    submit(world.add_client("another"), 4096, 100'000);
    for (int i = 0; i < kJobs; ++i) submit(client_, 64 + i, 2 + i);
  }

  int64_t ended() const {
    return std::ranges::count_if(client_.jobs,
                                 [](const auto& each) { return each.second.outcome.has_value(); });
  }

  void expect_each_record_to_rest_on_its_sources() {
    const Store& store = world.store();
    store.visit_jobs([&](const JobRecord& job) {
      if (job.state != JobState::Done) return;
      const Key key = Key::of(analyse(job.request.workload), kDevice, Timing::Warm);
      EXPECT_THAT(store.winners(key.id()), testing::SizeIs(1));
    });
    for (const WinnerRecord& winner : store.winners("")) {
      bool is_confirmed = false;
      store.visit_trials(winner.key, [&](const TrialRecord& trial) {
        is_confirmed = is_confirmed || (trial.confirmation && trial.counted);
      });
      EXPECT_TRUE(is_confirmed);
    }
  }

  World world;

 private:
  static void submit(FakeClient& client, int64_t rows, int64_t trials) {
    JobRequest request = request_for({trials}, JobRequest::Mode::Resume, rows);
    request.strategy = "random";
    client.submit(request);
  }

  FakeClient& client_;
};

TEST(Syncs, AreSharedByTheWinnersOfALargeFleet) {
  Rush rush(1);
  int last_count = rush.world.winners_disk.syncs();
  double last_at = 0;
  ASSERT_TRUE(rush.world.run_until([&] {
    const int count = rush.world.winners_disk.syncs();
    EXPECT_LE(count, last_count + 1);
    if (std::exchange(last_count, count) != count) {
      EXPECT_GT(rush.world.now() - std::exchange(last_at, rush.world.now()), 0.099);
    }
    return rush.ended() == Rush::kJobs;
  }));
  EXPECT_LT(last_count, Rush::kJobs / 2);
}

TEST(Syncs, PutNoJobBeforeItsWinnerAndNoWinnerBeforeItsTrials) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Rush rush(seed);
    World& world = rush.world;
    ASSERT_TRUE(world.run_until([&] { return rush.ended() > 0; }));
    (seed % 3 == 0 ? world.trials_disk : world.winners_disk)
        .fail_after(seed * (seed % 3 == 0 ? 16 : 2));
    ASSERT_TRUE(world.run_until([&] { return world.coordinator() == nullptr; }, 10));
    world.restart();
    rush.expect_each_record_to_rest_on_its_sources();
    EXPECT_GE(std::ssize(world.store().winners("")), rush.ended());
  }
}

TEST(Removals, ThatComeInPartsCompactTheStoreOnceEvenIfTheLastFindsNothing) {
  World world;
  FakeClient& client = world.add_client();
  world.pass(0.5);
  for (int part = 0; part < 3; ++part) {
    const WinnerRecord record = winner_with(2, 1, {cpu_class(), fmt::format("gcc {}", part)});
    if (part < 2) world.store().put(record);
    client.send(message::Amend{.removed = {{RecordType::Winners, record.key.id()}},
                               .has_sequel = part < 2});
    world.pass(0.5);
    EXPECT_THAT(world.store().winners(""), testing::IsEmpty());
    EXPECT_EQ(world.trials_disk.compactions(), part < 2 ? 0 : 1);
  }
}

}  // namespace
}  // namespace tuneyard::test
