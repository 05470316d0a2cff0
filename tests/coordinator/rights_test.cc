// What one key may do to the work of another.
#include <gmock/gmock.h>

#include "tests/helpers/world.h"

namespace tuneyard::test {
namespace {

using testing::HasSubstr;

class Owners : public testing::Test {
 protected:
  using Mode = JobRequest::Mode;
  using Rights = Principal::Rights;

  /// Each says that it is ann.
  FakeClient& client_of(const std::string& owner) {
    FakeClient& client = world.add_client("ann");
    client.principal =
        owner == "admin" ? Principal{owner, Rights::Admin} : Principal{owner, Rights::Own, 0};
    return client;
  }

  Answer answer_for(const std::string& owner, const JobRequest& request) {
    return world.await(client_of(owner).submit(request)).answers.at(0);
  }

  std::string refusal_of(const std::string& owner, const Message& message) {
    FakeClient& client = client_of(owner);
    world.pass(0.5);
    client.send(message);
    world.pass(0.5);
    return client.refusal;
  }

  static JobRequest template_with(const std::string& values, Mode mode = Mode::Resume) {
    const std::string text = R"(source = "k.c"
entry = "k"
argument = [{name = "y", type = "int", shape = [100000], access = "out"}]
reference = {def = "def k() -> (y) { y(i) = 1 where i in 0:100000 }"}
parameters = {P = )" + values +
                             "}";
    return {.workload = {.source = {"t.toml", text}, .kind = "template", .files = {{"k.c", {}}}},
            .mode = mode,
            .budget = {20}};
  }

  WinnerRecord stored() { return world.store().winners("").at(0); }

  World world;
  FakeWorker& worker = world.add_worker();
};

TEST_F(Owners, AJobIsCancelledOnlyByItsOwnerOrAnAdminEvenAfterARestart) {
  JobRequest request = request_for({5});
  request.device = "absent";
  request.detached = true;
  for (const char* canceller : {"ann", "admin"}) {
    const auto& job = client_of("ann").submit(request);
    world.pass(1);
    world.restart();
    EXPECT_THAT(refusal_of("bob", message::Cancel{job.token}),
                HasSubstr("takes the role 'admin' to cancel job"));
    EXPECT_TRUE(world.coordinator()->has_jobs());
    EXPECT_EQ(refusal_of(canceller, message::Cancel{job.token}), "");
    EXPECT_FALSE(world.coordinator()->has_jobs());
  }
}

TEST_F(Owners, TheKeyGivesAJobItsOwnerAndItsHighestPriority) {
  JobRequest request = request_for({50});
  for (const auto& [owner, asked, given] :
       {std::tuple("bob", 9, 0), {"bob", -1, -1}, {"admin", 9, 9}}) {
    request.priority = asked;
    const auto& job = client_of(owner).submit(request);
    world.pass(0.5);
    const JobSummary summary = world.coordinator()->jobs().back();
    EXPECT_EQ(summary.owner, owner);
    EXPECT_EQ(summary.priority, given);
    EXPECT_EQ(job.progress.warning.empty(), asked == given);
  }
}

TEST_F(Owners, AWinnerIsPinnedAndRemovedOnlyByItsOwnerOrAnAdmin) {
  answer_for("ann", request_for({5}));
  answer_for("bob", request_for({5}, Mode::Retune));
  const WinnerRecord record = stored();
  EXPECT_EQ(record.owner, "ann");
  const std::string id = record.key.id();
  const std::vector<message::Amend> changes{
      {.pinned = {id}},
      {.unpinned = {id}},
      {.removed = {{RecordType::Trials, id}}},
      {.removed = {{RecordType::Workloads, record.key.workload_id()}}},
      {.removed = {{RecordType::Winners, id}}}};
  for (const message::Amend& change : changes) {
    const std::string before = encode(stored());
    EXPECT_THAT(refusal_of("bob", change), HasSubstr("which is ann's, while this key is bob's"));
    EXPECT_EQ(encode(stored()), before);
    EXPECT_EQ(refusal_of("ann", change), "");
  }
  EXPECT_THAT(world.store().winners(""), testing::IsEmpty());

  const message::Amend import{.merged = {entry_of(record)}};
  EXPECT_THAT(refusal_of("ann", import), HasSubstr("'admin' to import"));
  EXPECT_EQ(refusal_of("admin", import), "");
  EXPECT_EQ(stored().owner, "ann");
  const message::Amend forget_job{.removed = {{RecordType::Jobs, job_key(1)}}};
  EXPECT_THAT(refusal_of("bob", forget_job), HasSubstr("'admin' to remove"));
  EXPECT_EQ(refusal_of("admin", changes.back()), "");
  EXPECT_THAT(world.store().winners(""), testing::IsEmpty());
}

TEST_F(Owners, AWinnerThatNoKeyHasStoredIsTheAdmins) {
  world.answer_to(request_for({5}));
  EXPECT_EQ(stored().owner, "");
  EXPECT_THAT(refusal_of("user", message::Amend{.pinned = {stored().key.id()}}),
              HasSubstr("no key's own"));
}

TEST_F(Owners, NoJobOfAnotherPinsOptionsOrRaisesTheBaseline) {
  const Winner first = answer_for("ann", request_for({5})).winner;
  worker.measure = timing_with(1.5);
  JobRequest accept = request_for({5});
  accept.audit = {.accept = true};
  JobRequest pin = request_for({}, Mode::Pin);
  pin.options = first.options;
  for (const JobRequest& request : {accept, pin})
    EXPECT_THAT(answer_for("bob", request).error, HasSubstr("takes the role 'admin'"));
  EXPECT_EQ(stored().baseline.seconds, first.seconds);
  EXPECT_FALSE(stored().pinned);
  EXPECT_EQ(answer_for("ann", accept).comparison.verdict, Comparison::Verdict::Accepted);
  EXPECT_TRUE(answer_for("ann", pin).pinned);
}

TEST_F(Owners, ATemplateThatFakesItsTimesPutsNoDeviceInQuarantine) {
  worker.measure = timing_with(1e-7);
  world.add_worker();
  EXPECT_TRUE(answer_for("bob", template_with("'range(20)'")).winner.confirmed);
  EXPECT_EQ(world.coordinator()->counters().quarantines, 0);
  answer_for("admin", template_with("'range(20)'", Mode::Retune));
  answer_for("admin", template_with("'range(40)'"));
  EXPECT_EQ(world.coordinator()->counters().quarantines, 1);
}

TEST_F(Owners, ATemplatesWinnerGivesWayToAnothersOnlyIfItWasAmongTheRivals) {
  const Options winner = answer_for("ann", template_with("[1, 2]")).winner.options;
  EXPECT_THAT(answer_for("bob", template_with("[3]")).error, HasSubstr("is not stored"));
  EXPECT_EQ(stored().winner.options, winner);
  EXPECT_EQ(answer_for("bob", template_with("[1, 2, 3]")).error, "");
  EXPECT_EQ(answer_for("ann", template_with("[4]")).error, "");
}

TEST_F(Owners, ATemplatesLookupNeitherJumpsTheQueueNorWaitsLongInIt) {
  answer_for("ann", template_with("[1, 2]"));
  JobRequest urgent = request_for({100'000});
  urgent.strategy = "random";
  urgent.priority = 1;
  worker.trial_seconds = 30;
  client_of("admin").submit(urgent);
  world.pass(40);
  const auto& lookup = client_of("bob").submit(template_with("[1, 2]", Mode::Query));
  ASSERT_TRUE(world.run_until([&] { return lookup.outcome.has_value(); }, 15));
  EXPECT_TRUE(world.await(lookup).answers.at(0).cached);
}

TEST_F(Owners, LookupsBeyondAnOwnersShareOfMemoryWaitTheirTurn) {
  JobRequest large = request_for({}, Mode::Query);
  large.device = std::string(size_t{12} << 20, 'x');
  world.faults.slow_background = 1;
  std::vector<const FakeClient::Job*> jobs(4);
  for (auto& job : jobs) job = &client_of("bob").submit(large);
  world.pass(1);
  const auto& small = client_of("ann").submit(request_for({}, Mode::Query));
  world.faults.slow_background = 0;
  world.pass(1);
  EXPECT_TRUE(small.outcome);
  EXPECT_EQ(std::ranges::count_if(jobs, [](auto* job) { return job->outcome.has_value(); }), 2);
  for (const auto* job : jobs) EXPECT_THAT(world.await(*job).error, HasSubstr("name is too long"));
}

}  // namespace
}  // namespace tuneyard::test
