#include "protocol/messages.h"

#include <gmock/gmock.h>

#include "protocol/sockets.h"
#include "support/files.h"
#include "support/text.h"
#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

const Options kOptions{{"flag", true}, {"number", -3}, {"word", "a1"s}, {"empty", ""s}};
const Workload kWorkload{{"naïve.tc", "def\0\xFF"s},
                         "f",
                         {{"N", 3}},
                         {{"s", "2"}},
                         {{"Ids", "0:9"}},
                         {{"A", {1, 3}}},
                         "t1",
                         {{"a.h", {"\0\xFF"s}}, {"b.npy", {"", "/data/b.npy", "digest"}}}};

template <typename Kind>
Kind round_trip(const Kind& message) {
  return std::get<Kind>(decode(encode(message)));
}

std::vector<Message> one_of_each() {
  const Winner winner{kOptions, 1, true, 2, 3, true, 0.5};
  const Device device{cpu_class(), "gcc 12", {"rack"}, {"kernel"}};
  const JobRequest request{
      kWorkload, "cpu", Timing::Cold, JobRequest::Mode::Retune, {5, 6},  "random", 7,
      8,         9,     true,         Audit{0.1, true, 2},      kOptions};
  const Answer answer{cpu_class(),
                      winner,
                      true,
                      true,
                      9,
                      {{Failure::TooSlow, 2}},
                      {{kOptions, Failure::WrongResult, "detail"}},
                      "miss",
                      winner,
                      "error",
                      {kOptions, "a plan"},
                      true,
                      4,
                      {Comparison::Verdict::Regressed, 5, 6}};
  const Entry entry{RecordType::Trials, "key", "\0value"s};
  return {message::Refusal{"no", true},
          message::Hello{"box", {device}, 4, "owner", "1.2", true, true},
          message::Welcome{},
          message::Heartbeat{},
          message::Rejoin{},
          message::Goodbye{},
          message::Farewell{true},
          message::Pull{{1, 2}, {3}, {4}},
          message::Lease{7,
                         1,
                         {kWorkload,
                          Timing::Cold,
                          5,
                          {{kOptions}, {.plan = "a plan"}},
                          1,
                          2,
                          3,
                          4,
                          true,
                          true,
                          5}},
          message::Withdraw{7},
          message::Report{7, {{Failure::Crash, "signal", {1, 2}}}},
          message::Acknowledge{{7, 8}},
          message::Submit{"token", request},
          message::Cancel{"token"},
          message::Progress{"token", 3, {{cpu_class(), 1, 2, 3, 4, true}}, "note"},
          message::Finished{"token", 3, {{answer}, "error", true}},
          message::ListJobs{},
          message::JobList{{{1, JobState::Failed, "title", "owner", "cpu", 2, 3, 4, "note"}}},
          message::ListWorkers{{{.selector = "h100", .jobs = 3}}},
          message::WorkerList{{{"box", "1.2", 1, device, DeviceStatus::State::Busy, 2, 3, "note"}},
                              true,
                              {{"cuda", {{"cuda"}}, cpu_class(), 2}}},
          message::Scan{RecordType::Jobs, "prefix", "from", true},
          message::Page{{entry}, "next"},
          message::Amend{{entry}, {entry, entry}, {"pinned"}, {"unpinned"}},
          message::Amended{3},
          message::Fetch{5, "digest"},
          message::Fetched{"digest", kWorkload},
          message::Propose{1,
                           0,
                           {{{{1, 2}, 0.5}, {{2, 2}, {}}}, {{0, 1}}},
                           {3, 4, true, {{{1, 2}}}, 0.5},
                           5,
                           "digest",
                           cpu_class(),
                           "space",
                           {"random", 6, {{{{1, 1}, 2}}}, {{{"kind", {2, 1}}}}}},
          message::Proposed{1, 2, {{{1, 2}}, true}, "refusal"},
          message::Follow{"member", "pair", "lineage", {1, 2}, {"reign", 3}},
          message::Log{"lineage", {"reign", 3}, {{1, 2, {"\0batch"s}}}, true},
          message::Copy{"member", 1, 2},
          message::Chunk{1, 2, 3, "trials/CURRENT", "\0"s, "pair", "lineage"},
          message::Unknown{}};
}

TEST(Messages, OfEveryKindComeBackAsTheyWent) {
  const std::vector<Message> all = one_of_each();
  ASSERT_EQ(all.size(), std::variant_size_v<Message>);
  for (const Message& message : all) {
    const Message back = decode(encode(message));
    EXPECT_EQ(back.index(), message.index());
    EXPECT_EQ(encode(back), encode(message));
    // The fuzzer starts from these.
    if (const auto corpus = environment("TUNEYARD_TEST_CORPUS"))
      replace_file(Path(*corpus) / fmt::format("seed-{}", message.index()), {encode(message)});
  }
  const Trial trial = round_trip(std::get<message::Lease>(all[8])).trial;
  EXPECT_EQ(trial.workload, kWorkload);
  EXPECT_THAT(trial.candidates,
              testing::ElementsAre(Candidate{kOptions}, Candidate{.plan = "a plan"}));
  EXPECT_EQ(trial.yardstick_seconds, 4);
}

TEST(Messages, CarryTheQuestionOfTheRooflineAndItsAnswer) {
  EXPECT_TRUE(round_trip(message::Lease{.trial = {.probes_roofline = true}}).trial.probes_roofline);
  EXPECT_EQ(
      round_trip(message::Report{7, {{.roofline_share = 0.5}}}).measurements.at(0).roofline_share,
      0.5);
}

TEST(Messages, CarryAFinalistsTimeWithOutputsInRotation) {
  EXPECT_TRUE(round_trip(message::Lease{.trial = {.rotates_outputs = true}}).trial.rotates_outputs);
  const message::Report report{7, {{.rotating_seconds = 0.25}}};
  EXPECT_EQ(round_trip(report).measurements.at(0).rotating_seconds, 0.25);
}

TEST(Messages, CarryWhatOneWorkerCompilesForAnotherAndAUsersFaults) {
  const std::vector<std::string> binaries{"", "\0\xFF"s};
  const Trial trial =
      round_trip(message::Lease{.trial = {.target = cpu_class(), .binaries = binaries}}).trial;
  EXPECT_EQ(trial.target, cpu_class());
  EXPECT_EQ(trial.binaries, binaries);
  EXPECT_EQ(round_trip(message::Lease{}).trial.target, std::nullopt);
  EXPECT_EQ(round_trip(message::Report{7, {{.binary = binaries[1]}}}).measurements.at(0).binary,
            binaries[1]);

  const Answer answer{.faults = {{kOptions, Failure::Timeout, "detail"}}};
  const Fault fault =
      round_trip(message::Finished{"token", 3, {{answer}}}).outcome.answers.at(0).faults.at(0);
  EXPECT_EQ(std::tie(fault.options, fault.failure, fault.detail),
            std::tuple(kOptions, Failure::Timeout, "detail"));
}

TEST(Messages, CarryAKindOfWorkloadByItsNameAndAFirstReleasesPlanAsAPlan) {
  const std::string plan = R"({"machine":[],"regions":[]})";
  const Options own{{"plan", "of a template"s}};
  const Trial trial =
      round_trip(message::Lease{.trial = {.workload = {.kind = "a later one"},
                                          .candidates = {{{{"plan", plan}}}, {own}}}})
          .trial;
  EXPECT_EQ(trial.workload.kind, "a later one");
  EXPECT_THAT(trial.candidates, testing::ElementsAre(Candidate{.plan = plan}, Candidate{own}));
}

TEST(Messages, OfAReleaseThatStillServesThisOneAreRead) {
  EXPECT_EQ(std::get<message::Hello>(decode(encode(message::Hello{"box"}, {2, 1}))).name, "box");
  const auto later = static_cast<Failure>(200);
  EXPECT_EQ(round_trip(message::Report{1, {{later}}}).measurements[0].failure, Failure::Other);
}

TEST(Messages, OfAnyOtherReleaseAreExplainedButARefusalIsAlwaysRead) {
  EXPECT_THAT(
      [] { decode(encode(message::Hello{}, {10, 9})); },
      ThrowsMessage<Error>(HasSubstr(
          "9 to 10 of the protocol, and its receiver 1 to 8; upgrade Tuneyard on the receiver")));
  EXPECT_THAT([] { decode(encode(message::Hello{}, {0, 0})); },
              ThrowsMessage<Error>(HasSubstr("upgrade Tuneyard on the sender")));
  EXPECT_EQ(std::get<message::Refusal>(decode(encode(message::Refusal{"too old"}, {10, 9}))).reason,
            "too old");
}

TEST(Messages, WithAZeroByteInATextAreRefused) {
  std::string bytes = encode(message::Cancel{"to?ken"});
  bytes[bytes.find("to?ken") + 2] = '\0';
  EXPECT_THAT([&] { decode(bytes); }, ThrowsMessage<Error>(HasSubstr("zero byte")));
}

TEST(Messages, ThatAreDamagedAreRefusedOrReadButNeverCrash) {
  Random random(1);
  int refused = 0;
  for (const Message& message : one_of_each()) {
    for (int attempt = 0; attempt < 300; ++attempt) {
      std::string bytes = encode(message);
      bytes[random.below(bytes.size())] = static_cast<char>(random.next());
      if (random.chance(0.2)) bytes.resize(random.below(bytes.size()));
      try {
        decode(bytes);
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 500);
}

TEST(Addresses, ThatOthersCanReachNeedConsent) {
  for (const char* open : {"tcp://127.0.0.1:5555", "ipc://@abstract"}) {
    EXPECT_THAT(refusal([&] { check_address(open, false); }), HasSubstr("--insecure"));
    EXPECT_NO_THROW(check_address(open, true));
  }
  EXPECT_NO_THROW(check_address("ipc:///run/tuneyard", false));
  EXPECT_THAT(refusal([] { check_address("localhost:5555", true); }),
              HasSubstr("is not an address"));
}

TEST(Listener, NeverTakesAnothersSocket) {
  const TemporaryFolder folder;
  Listener first;
  const std::string address = first.bind("ipc://" + (folder.path() / "socket").string());
  EXPECT_THAT([&] { Listener().bind(address); },
              ThrowsMessage<Error>(HasSubstr("another program")));
}

TEST(Listener, NeverReplacesAFile) {
  const TemporaryFolder folder;
  const Path file = folder.path() / "notes";
  replace_file(file, {"precious"});
  EXPECT_THAT(refusal([&] { Listener().bind("ipc://" + file.string()); }),
              HasSubstr("there is a file of that name"));
  EXPECT_EQ(try_read_file(file), "precious");
}

}  // namespace
}  // namespace tuneyard::test
