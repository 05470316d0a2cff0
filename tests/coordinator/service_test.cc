// The coordinator with its threads, sockets and RocksDB, and workers that only sleep.
#include <gmock/gmock.h>
#include <httplib.h>
#include <zmq.hpp>

#include "runtime/client/jobs.h"
#include "runtime/sweep/sweep.h"
#include "tests/helpers/project.h"
#include "tests/helpers/served.h"
#include "tests/helpers/world.h"
#include "tools/bench/support/fake_worker.h"
#include "tools/bench/support/redis_server.h"

namespace tuneyard::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Service : public testing::Test {
 protected:
  Service() {
    for (const char* isa : {"avx2", "avx2", "neon"}) {
      workers.emplace_back(bench::FakeWorker::Settings{
          client.coordinator, {}, std::vector<Device>(2, {cpu_class(isa), "gcc 12"}), 0.005});
    }
  }

  int64_t acknowledged() const {
    int64_t count = 0;
    for (const bench::FakeWorker& worker : workers) count += worker.acknowledged();
    return count;
  }

  std::string get(const char* path) const {
    const httplib::Result result = httplib::Client(served->addresses().metrics).Get(path);
    return result && result->status == 200 ? result->body : "";
  }

  TemporaryFolder folder;
  bench::RedisServer redis;
  CoordinatorSettings settings{
      .cache = CacheFolder(folder.path()), .redis = redis.address(), .metrics = "127.0.0.1:*"};
  std::optional<Served> served{std::in_place, settings};
  ClientSettings client{CacheFolder(folder.path() / "client"), served->addresses().peers};
  std::list<bench::FakeWorker> workers;
};

TEST_F(Service, ASweepCarriesOnThroughARestartAndShowsInTheMetrics) {
  std::vector<SweepCase> cases;
  for (const int64_t rows : {8, 16, 32}) {
    cases.push_back({.name = std::to_string(rows),
                     .workload = request_for({}, {}, rows).workload,
                     .stages = {{{20}}, {{60}}}});
  }
  auto rows = std::async(std::launch::async, [&] { return run_sweep(client, cases, {}); });
  ASSERT_TRUE(comes_true([&] { return acknowledged() > 30; }));
  served.reset();
  served.emplace(settings);
  const std::vector<SweepRow> done = rows.get();
  ASSERT_THAT(done, testing::SizeIs(6));
  for (const SweepRow& row : done) {
    EXPECT_EQ(row.status, SweepRow::Status::New) << row.detail;
    EXPECT_EQ(row.answer.trials, 60);
  }
  EXPECT_EQ(get("/healthz"), "ok\n");
  EXPECT_TRUE(comes_true([&] {
    return testing::Value(
        get("/metrics"),
        AllOf(HasSubstr("state=\"idle\"} 4\n"), HasSubstr("\ntuneyard_redis_up 1\n"),
              HasSubstr("\ntuneyard_jobs{state=\"running\"} 0\n")));
  })) << get("/metrics");
}

TEST_F(Service, AMalformedOrHugeMessageHarmsOnlyItsSender) {
  const uint64_t job = detach_job(client, request_for({40}));
  zmq::context_t context;
  zmq::socket_t socket(context, ZMQ_DEALER);
  socket.set(zmq::sockopt::linger, 0);
  socket.set(zmq::sockopt::rcvtimeo, 60'000);
  socket.connect(client.coordinator);
  const std::string submit = encode(message::Submit{"token", request_for({5})});
  for (const std::string& bytes :
       {std::string(), std::string("GET / HTTP/1.1"), submit.substr(0, 64)}) {
    socket.send(zmq::buffer(bytes));
    zmq::message_t reply;
    do {
      ASSERT_TRUE(socket.recv(reply));
    } while (std::holds_alternative<message::Rejoin>(decode(reply.to_string_view())));
    EXPECT_THAT(std::get<message::Refusal>(decode(reply.to_string_view())).reason,
                HasSubstr("cannot read a message"));
  }
  socket.send(zmq::buffer(std::string(kMaxMessageBytes + 1, 'x')));
  for (const Answer& answer : answers_of(wait_for_job(client, job, {}).outcome))
    EXPECT_TRUE(answer.winner.confirmed && answer.trials == 40);
  EXPECT_THAT(list_devices(client), testing::SizeIs(6));
}

}  // namespace
}  // namespace tuneyard::test
