#pragma once

#include <optional>
#include <string>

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
};

}  // namespace tuneyard
