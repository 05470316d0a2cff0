#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cache/folder.h"
#include "cache/redis.h"
#include "protocol/keys.h"

namespace tuneyard {

/// Where a client finds winners, and has things measured.
struct ClientSettings {
  CacheFolder cache;
  std::string coordinator;  ///< Its address; empty for the local one.
  bool insecure = false;    ///< Allows an address that has no authentication.
  std::string program;      ///< The tuneyard executable, to start the local one with.
  std::optional<Credentials> credentials;  ///< For the one that is named.
  std::optional<RedisAddress> redis;
  double lookup_seconds = 2;  ///< How long a compile call waits for Redis and the coordinator.
  std::vector<std::string> worker_environment;  ///< NAME=VALUE, for a local worker that it starts.
};

/// What a user has said. What is empty is taken from the environment.
struct StatedSettings {
  std::string cache;
  std::string coordinator;
  bool insecure = false;
  std::string key;
  std::string coordinator_key;
  std::string redis;
};

/// `given`, unless it is empty.
std::string given_or_variable(const std::string& given, const char* variable);

/// Both throw InputError.
ClientSettings settings_from(const StatedSettings& stated, std::string program);
std::optional<RedisAddress> redis_from(const std::string& stated);

}  // namespace tuneyard
