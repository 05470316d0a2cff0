#include "cache/redis_copy.h"

#include <cmath>

#include "cache/store.h"
#include "protocol/job_book.h"
#include "support/log.h"
#include "support/text.h"

namespace tuneyard {
namespace {

constexpr double kPublisherTimeout = 2;
constexpr size_t kCommandsAtOnce = 256;

/// A value is its records, each after its length and a colon.
std::vector<WinnerRecord> unpack(std::string_view value, const Key& key) {
  std::vector<WinnerRecord> records;
  while (!value.empty()) {
    const size_t colon = value.find(':');
    const auto length = parse_integer(value.substr(0, colon));
    if (colon == std::string::npos || length < 0) throw Error("it is not a list of records");
    const std::string_view bytes = value.substr(colon + 1, *length);
    records.push_back(decode_version(bytes, key));
    value.remove_prefix(colon + 1 + bytes.size());
  }
  return records;
}

}  // namespace

std::string redis_key(const std::string& prefix) {
  return fmt::format("tuneyard:{}:{}", kStoreFormat, prefix);
}

std::vector<WinnerRecord> fetch_winners(Redis& redis, const Key& key, const std::string& prefix) {
  const std::string name = redis_key(prefix);
  const std::optional<std::string> value = redis.run({{"GET", name}});
  try {
    return unpack(value ? std::string_view(*value) : "", key);
  } catch (const Error& error) {
    log(LogLevel::Warning, "ignoring Redis's value {}: {}", name, error.what());
    return {};
  }
}

RedisPublisher::RedisPublisher(const Shelves& store, const RedisAddress& address,
                               double expiry_seconds)
    : store_(store),
      redis_(address, kPublisherTimeout),
      expiry_milliseconds_(std::max<int64_t>(std::llround(expiry_seconds * 1e3), 2)),
      marker_(redis_key("filled:" + make_token())),
      thread_([this](const std::stop_token& stop) { serve(stop); }) {}

void RedisPublisher::publish(const std::string& prefix) {
  const std::lock_guard lock(mutex_);
  waiting_.insert(prefix);
  arrived_.notify_one();
}

void RedisPublisher::update(const std::set<std::string>& prefixes) {
  std::vector<Redis::Words> commands;
  for (const std::string& prefix : prefixes) {
    std::string value;
    for (const WinnerRecord& record : store_.winners(prefix)) {
      const std::string bytes = encode(record);
      value += fmt::format("{}:{}", bytes.size(), bytes);
    }
    const std::string name = redis_key(prefix);
    commands.push_back(value.empty() ? Redis::Words{"DEL", name}
                                     : Redis::Words{"SET", name, value, "PX",
                                                    std::to_string(expiry_milliseconds_)});
    if (commands.size() == kCommandsAtOnce) redis_.run(std::exchange(commands, {}));
  }
  if (!commands.empty()) redis_.run(commands);
}

void RedisPublisher::refill(const std::stop_token& stop) {
  // The marker comes first, so that an emptying on the way removes it too.
  redis_.run({{"SET", marker_, "1", "PX", std::to_string(expiry_milliseconds_ / 2)}});
  std::set<std::string> prefixes;
  int64_t count = 0;
  store_.scan({.keys_only = true}, [&](std::string_view id, std::string_view /*value*/) {
    ++count;
    prefixes.emplace(id.substr(0, kKeyPrefixLength));
    if (prefixes.size() == kCommandsAtOnce) update(std::exchange(prefixes, {}));
    return !stop.stop_requested();
  });
  update(prefixes);
  log(LogLevel::Info, "filled Redis with {}", counted(count, "winner"));
}

void RedisPublisher::serve(const std::stop_token& stop) {
  const std::chrono::milliseconds pause(std::min<int64_t>(1000, expiry_milliseconds_ / 4 + 1));
  std::set<std::string> changed;
  std::string complaint;
  while (true) {
    try {
      update(changed);
      changed.clear();
      if (stop.stop_requested()) return;
      if (!is_up_ || !redis_.run({{"GET", marker_}})) refill(stop);
      is_up_ = true;
      complaint.clear();
    } catch (const Error& error) {
      is_up_ = false;
      if (std::exchange(complaint, error.what()) != error.what())
        log(LogLevel::Warning, "{}; it will be filled when it is back", complaint);
      if (stop.stop_requested()) return;
    }
    std::unique_lock lock(mutex_);
    arrived_.wait_for(lock, stop, pause, [&] { return is_up_ && !waiting_.empty(); });
    changed.merge(std::exchange(waiting_, {}));
  }
}

}  // namespace tuneyard
