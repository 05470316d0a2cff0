// What every part of the API has in common.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#define TUNEYARD_API __attribute__((visibility("default")))

namespace tuneyard::tc {

/// What is empty is taken from the variable that is named, as on the command line.
struct Settings {
  std::string cache;            ///< TUNEYARD_CACHE
  std::string coordinator;      ///< TUNEYARD_COORDINATOR, else the local one.
  std::string key;              ///< TUNEYARD_KEY
  std::string coordinator_key;  ///< TUNEYARD_COORDINATOR_KEY
  bool insecure = false;        ///< Allows TCP without keys; so does TUNEYARD_INSECURE=1.
  std::string redis;            ///< TUNEYARD_REDIS
  double lookup_seconds = 2;    ///< How long a lookup waits for Redis and the coordinator.
  /// "default", "tune", "background", "nearest" or "error": TUNEYARD_ON_CACHE_MISS, else "default".
  std::string on_cache_miss;
  int level = 3;  ///< The budget of a search that has no other, from 0 to 5.
};

/// Both are called on the thread that waits for a search.
struct Watcher {
  /// `is_news` is false while there is nothing yet that is worth a line in a log.
  std::function<void(const std::string& line, bool is_news)> on_progress;
  /// Asked several times a second. True ends the search with Interrupted.
  std::function<bool()> should_stop;
};

/// There is no winner, and `on_cache_miss` is "error".
class TUNEYARD_API CacheMiss : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// A Watcher has ended a search. Its best so far has been stored, as unconfirmed.
class TUNEYARD_API Interrupted : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

TUNEYARD_API std::string version();

/// Hides what the library would log to stderr below "debug", "info", "warning" or "error".
TUNEYARD_API void set_log_level(const std::string& level);

}  // namespace tuneyard::tc
