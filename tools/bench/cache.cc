// How long a compile call takes to find a winner, as the store grows. docs/performance.md has the
// method.
#include <hiredis/hiredis.h>

#include <cstdio>

#include "cache/redis_copy.h"
#include "kernels/gpu/target.h"
#include "kernels/mapper.h"
#include "runtime/client/winner_finder.h"
#include "runtime/sweep/manifest.h"
#include "support/numbers.h"
#include "support/statistics.h"
#include "tools/bench/support/redis_server.h"

namespace tuneyard {
namespace {

constexpr int kTrialsPerWinner = 250;
constexpr int kLookups = 20'000;
constexpr double kSlowestLocal = 50e-6;
constexpr double kMostOverBareGet = 2;

struct Subject {
  Key key;
  std::shared_ptr<const Mapper> mapper;
  Options options;
};

/// The suite's workloads, on ever more hardware classes that differ in their power limit.
class Filler {
 public:
  explicit Filler(const Path& manifest) {
    const Device device{gpu::Target::typical("sm_90")->hardware(), "nvrtc 13.0"};
    for (const SweepCase& each : read_manifest(manifest)) {
      const Analysis analysis = analyse(each.workload);
      workloads_.push_back(
          {Key::of(analysis, device, Timing::Warm), make_mapper(analysis.kernel, device.hardware)});
    }
  }

  const std::vector<Subject>& subjects() const { return subjects_; }

  void fill(Store& store, int trials) {
    while (count_of(subjects_) * kTrialsPerWinner < trials) {
      Subject subject = workloads_[subjects_.size() % workloads_.size()];
      subject.key.hardware.speed["power_limit"] =
          fmt::format("{} W", subjects_.size() / workloads_.size());
      const Space& space = subject.mapper->space();
      const TrialRecord trial{{space.options_at(space.sample(random_))},
                              {.samples = std::vector(9, 1e-3)}};
      const std::string id = subject.key.id();
      for (int i = 0; i < kTrialsPerWinner; ++i) store.add(id, trial);
      store.put({.key = subject.key,
                 .winner = {trial.candidate.options, 1e-3, true},
                 .title = "a workload"});
      subject.options = trial.candidate.options;
      subjects_.push_back(std::move(subject));
    }
  }

 private:
  std::vector<Subject> workloads_;
  std::vector<Subject> subjects_;
  Random random_{1};
};

double seconds_to_find(WinnerFinder& finder, const Subject& subject, Tier expected) {
  const double start = monotonic_seconds();
  const Tier tier = finder.find(subject.key, subject.mapper->space()).tier;
  const double seconds = monotonic_seconds() - start;
  if (tier != expected)
    throw Error("a winner came from {}, not {}", name_of(tier), name_of(expected));
  return seconds;
}

/// The part of a lookup that makes sure that the winner's options are still legal.
double seconds_to_validate(const Subject& subject) {
  const double start = monotonic_seconds();
  if (!subject.mapper->space().allows(subject.options)) throw Error("a winner is illegal");
  return monotonic_seconds() - start;
}

double seconds_to_get(redisContext* context, const Subject& subject) {
  const std::string name = redis_key(subject.key.prefix());
  const double start = monotonic_seconds();
  auto* reply = static_cast<redisReply*>(redisCommand(context, "GET %s", name.c_str()));
  const bool is_there = reply != nullptr && reply->type == REDIS_REPLY_STRING;
  freeReplyObject(reply);
  if (!is_there) throw Error("Redis does not have {}", name);
  return monotonic_seconds() - start;
}

bool measure(const CacheFolder& folder, const RedisAddress& address,
             const std::vector<Subject>& subjects) {
  const ClientSettings here{folder};
  WinnerFinder local(here, 0);
  WinnerFinder remembering(here);
  WinnerFinder remote({.cache = CacheFolder(folder.path() / "absent"), .redis = address}, 0);
  const std::unique_ptr<redisContext, void (*)(redisContext*)> bare(
      redisConnect(address.host.c_str(), address.port), redisFree);
  Random random(2);
  const auto any = [&]() -> const Subject& { return subjects[random.below(subjects.size())]; };
  std::vector<double> first;
  std::vector<double> in_memory;
  std::vector<double> in_store;
  std::vector<double> in_redis;
  std::vector<double> gets;
  std::vector<double> validations;
  constexpr int kRounds = 20;
  for (int round = 0; round < kRounds; ++round) {
    WinnerFinder fresh(here);
    first.push_back(seconds_to_find(fresh, any(), Tier::Local));
    const Subject& favourite = any();
    remembering.find(favourite.key, favourite.mapper->space());
    const auto repeat = [](std::vector<double>& times, const std::function<double()>& time) {
      std::generate_n(std::back_inserter(times), kLookups / kRounds, time);
    };
    repeat(in_memory, [&] { return seconds_to_find(remembering, favourite, Tier::Memory); });
    repeat(in_store, [&] { return seconds_to_find(local, any(), Tier::Local); });
    repeat(in_redis, [&] { return seconds_to_find(remote, any(), Tier::Redis); });
    repeat(validations, [&] { return seconds_to_validate(any()); });
    repeat(gets, [&] { return seconds_to_get(bare.get(), any()); });
  }
  const double ratio = median(in_redis) / median(gets);
  fmt::print("| {} | {} | {:.1f} | {:.1f} | {:.1f} | {:.1f} | {:.2f} | {:.1f} | {:.0f} |\n",
             subjects.size() * kTrialsPerWinner, subjects.size(), 1e6 * median(in_memory),
             1e6 * median(in_store), 1e6 * median(in_redis), 1e6 * median(gets), ratio,
             1e6 * median(validations), 1e6 * median(first));
  std::fflush(stdout);
  return median(in_store) < kSlowestLocal && ratio <= kMostOverBareGet;
}

bool compare(const Path& manifest) {
  const TemporaryFolder temporary;
  const CacheFolder folder(temporary.path());
  const bench::RedisServer redis;
  Store store = Store::open(folder);
  Filler filler(manifest);
  fmt::print(
      "| Trials | Winners | Memory µs | Local store µs | Redis µs | Bare GET µs | Redis ÷ GET | "
      "Validation µs | A process's first µs |\n|---|---|---|---|---|---|---|---|---|\n");
  bool passes = true;
  for (const int trials : {100'000, 1'000'000}) {
    filler.fill(store, trials);
    for (const RedisPublisher publisher(store, redis.address(), kRedisExpirySeconds);
         !publisher.is_up();)
      sleep_seconds(0.1);
    // For RocksDB to finish compacting.
    sleep_seconds(5);
    passes = measure(folder, redis.address(), filler.subjects()) && passes;
  }
  return passes;
}

}  // namespace
}  // namespace tuneyard

int main(int count, char** words) {
  try {
    if (count != 2) throw tuneyard::Error("usage: bench-cache MANIFEST");
    return tuneyard::compare(words[1]) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  }
}
