// How long a compile call takes to find a winner or to explain a miss, and how much memory the
// cache commands take, as the store grows. docs/performance.md has the method.
#include <hiredis/hiredis.h>

#include <cmath>
#include <cstdio>

#include "cache/export_file.h"
#include "cache/index.h"
#include "cache/redis_copy.h"
#include "kernels/gpu/target.h"
#include "kernels/mapper.h"
#include "runtime/client/winner_finder.h"
#include "runtime/sweep/manifest.h"
#include "support/numbers.h"
#include "support/statistics.h"
#include "support/text.h"
#include "tools/bench/support/redis_server.h"

namespace tuneyard {
namespace {

constexpr int kTrialsPerWinner = 250;
constexpr int kLookups = 20'000;
constexpr double kSlowestLocal = 30e-6;
constexpr double kMostOverBareGet = 1.5;
constexpr double kSlowestMiss = 10e-3;
constexpr double kMostCommandMegabytes = 150;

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
  const CacheFolder elsewhere(folder.path() / "elsewhere");
  WinnerFinder remote({.cache = elsewhere, .redis = address}, 0);
  const std::unique_ptr<redisContext, void (*)(redisContext*)> bare(
      redisConnect(address.host.c_str(), address.port), redisFree);
  Random random(2);
  const auto any = [&]() -> const Subject& { return subjects[random.below(subjects.size())]; };
  std::vector<double> first_fetches;
  first_fetches.reserve(subjects.size());
  std::filesystem::remove_all(elsewhere.fetched());
  for (const Subject& each : subjects)
    first_fetches.push_back(seconds_to_find(remote, each, Tier::Redis));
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
  fmt::print(
      "| {} | {} | {:.1f} | {:.1f} | {:.1f} | {:.1f} | {:.2f} | {:.1f} | {:.0f} | {:.0f} |\n",
      subjects.size() * kTrialsPerWinner, subjects.size(), 1e6 * median(in_memory),
      1e6 * median(in_store), 1e6 * median(in_redis), 1e6 * median(gets), ratio,
      1e6 * median(validations), 1e6 * median(first), 1e6 * median(first_fetches));
  std::fflush(stdout);
  return median(in_store) < kSlowestLocal && ratio < kMostOverBareGet;
}

bool measure_lookups(const Path& manifest) {
  const TemporaryFolder temporary;
  const CacheFolder folder(temporary.path());
  const bench::RedisServer redis;
  Store store = Store::open(folder);
  Filler filler(manifest);
  fmt::print(
      "| Trials | Winners | Memory µs | Local store µs | Redis µs | Bare GET µs | Redis ÷ GET | "
      "Validation µs | A process's first µs | A machine's first fetch µs |\n"
      "|---|---|---|---|---|---|---|---|---|---|\n");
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

/// Matrix products whose sizes are spread evenly over their logarithms, from 16 to 16,384.
class Products {
 public:
  Workload draw() {
    Workload workload{{"matmul.tc", kSource}};
    for (const char* size : {"M", "K", "N"})
      workload.sizes[size] = std::llround(std::exp2(4 + 10 * random_.unit()));
    return workload;
  }

  Key key_of(const Workload& workload) const {
    return Key::of(analyse(workload), device_, Timing::Warm);
  }
  const Space& space() const { return mapper_->space(); }

  /// Returns their `log_sizes`.
  std::vector<std::vector<double>> write_export(const Path& file, size_t count) {
    const Options options = space().options_at(space().default_point());
    std::map<std::string, WinnerRecord> winners;
    Export contents;
    std::vector<std::vector<double>> sizes;
    while (winners.size() < count) {
      const Workload workload = draw();
      const Key key = key_of(workload);
      if (winners.contains(key.id())) continue;
      winners[key.id()] = {
          .key = key, .winner = {options, 1e-3, true}, .title = "matmul " + key.signature.shapes};
      contents.workloads[key.workload_id()] = {workload};
      sizes.push_back(log_sizes(key));
    }
    for (auto& [id, record] : winners) contents.winners.push_back(std::move(record));
    replace_file(file, {to_text(contents)});
    return sizes;
  }

 private:
  static constexpr const char* kSource =
      "def matmul(float(M,K) A, float(K,N) B) -> (C) { C(m,n) +=! A(m,k) * B(k,n) }";

  Random random_{3};
  Device device_{gpu::Target::typical("sm_90")->hardware(), "nvrtc 13.0"};
  std::unique_ptr<Mapper> mapper_ = make_mapper(
      analyse({{"matmul.tc", kSource}, "", {{"M", 1024}, {"K", 1024}, {"N", 1024}}}).kernel,
      device_.hardware);
};

/// 0 once it has ended.
double peak_megabytes(const Process& process) {
  const std::string status = read_value(fmt::format("/proc/{}/status", process.id()));
  const size_t place = status.find("VmHWM:");
  return place == std::string::npos ? 0 : std::stod(status.substr(place + 6)) / 1024;
}

Command tuneyard_command(std::vector<std::string> words) {
  words.insert(words.begin(), Path(own_executable()).replace_filename("tuneyard"));
  return {std::move(words), {"TUNEYARD_COORDINATOR=", "TUNEYARD_REDIS="}};
}

/// Prints a row for a cache command, and returns whether its memory is within the target.
bool measure_command(size_t winners, std::string_view name, std::vector<std::string> words) {
  words.insert(words.begin(), "cache");
  const double start = monotonic_seconds();
  Process process(tuneyard_command(words));
  // The peak in `rusage` would include this process's own, from before the `exec`.
  double megabytes = 0;
  std::optional<ExitStatus> status;
  while (!(status = process.wait(0.005))) megabytes = std::max(megabytes, peak_megabytes(process));
  if (!status->ok()) throw Error("tuneyard {} failed: {}", join(words, " "), status->describe());
  fmt::print("| {} | {} | {:.1f} s | {:.0f} MB |\n", winners, name, monotonic_seconds() - start,
             megabytes);
  std::fflush(stdout);
  return megabytes < kMostCommandMegabytes;
}

/// The row also says how often the entry that a miss offers is the nearest of `stored`.
bool measure_misses(std::string_view name, const ClientSettings& settings, Products& products,
                    const std::vector<std::vector<double>>& stored) {
  constexpr int kMisses = 500;
  WinnerFinder finder(settings);
  std::vector<double> times;
  int nearest = 0;
  while (count_of(times) < kMisses) {
    const Key key = products.key_of(products.draw());
    const double start = monotonic_seconds();
    const TieredLookup found = finder.find(key, products.space());
    if (!found.answer.miss.starts_with("the nearest entry has shapes")) {
      if (std::ranges::count(stored, log_sizes(key)) > 0) continue;
      throw Error("a miss was explained so: {}", found.answer.miss);
    }
    times.push_back(monotonic_seconds() - start);
    const auto distance = [wanted = log_sizes(key)](const std::vector<double>& sizes) {
      double apart = 0;
      for (size_t i = 0; i < sizes.size(); ++i) apart += std::fabs(sizes[i] - wanted[i]);
      return apart;
    };
    const double least = distance(*std::ranges::min_element(stored, {}, distance));
    nearest += found.neighbour && distance(log_sizes(found.neighbour->key)) <= least ? 1 : 0;
  }
  fmt::print("| {} | {}, {}% with the very nearest | {:.1f} ms | |\n", stored.size(), name,
             100 * nearest / kMisses, 1e3 * median(times));
  return median(times) < kSlowestMiss;
}

bool measure_one_def(size_t count) {
  const TemporaryFolder temporary;
  const Path original = temporary.path() / "original.json";
  const Path again = temporary.path() / "again.json";
  const CacheFolder served(temporary.path() / "served");
  const CacheFolder other(temporary.path() / "other");
  const std::string address = "ipc://" + (temporary.path() / "socket").string();
  const std::string locally = "--cache=" + served.path().string();
  const std::string remotely = "--coordinator=" + address;
  Products products;
  const std::vector<std::vector<double>> sizes = products.write_export(original, count);
  const Process coordinator(tuneyard_command({"coordinator", "--listen=" + address, locally}));
  bool passes = true;
  const auto command = [&](std::string_view name, const std::vector<std::string>& words) {
    passes = measure_command(count, name, words) && passes;
  };
  command("import a file, through a coordinator", {"import", original, remotely});
  for (const std::string& place : {locally, remotely}) {
    command(place == locally ? "export" : "export, through a coordinator",
            {"export", again, place});
    if (read_file(again, kLongestExport) != read_file(original, kLongestExport))
      throw Error("the export differs from what was imported");
  }
  command("list", {"list", locally});
  passes = measure_misses("a miss", {served}, products, sizes) && passes;
  passes =
      measure_misses("a miss through a coordinator", {other, address}, products, sizes) && passes;
  command("import a cache folder", {"import", served.path(), "--cache", other.path()});
  command("prune all, as a dry run", {"prune", "matmul", "--dry-run", locally});
  command("prune all, through a coordinator", {"prune", "matmul", remotely});
  fmt::print("| {} | the coordinator, through all that | | {:.0f} MB |\n", count,
             peak_megabytes(coordinator));
  return passes;
}

bool measure_many_winners() {
  fmt::print("\n| Winners of one def | Task | Time | Peak memory |\n|---|---|---|---|\n");
  const bool passes = measure_one_def(25'000);
  return measure_one_def(100'000) && passes;
}

}  // namespace
}  // namespace tuneyard

int main(int count, char** words) {
  try {
    const std::string_view only = count == 3 ? words[2] : "";
    if (count != 2 && only != "lookups" && only != "winners")
      throw tuneyard::Error("usage: bench-cache MANIFEST [lookups|winners]");
    const bool is_quick = only == "winners" || tuneyard::measure_lookups(words[1]);
    const bool scales = only == "lookups" || tuneyard::measure_many_winners();
    return is_quick && scales ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  }
}
