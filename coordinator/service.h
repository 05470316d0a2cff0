// Runs a coordinator in the real world: sockets, clock and RocksDB.
#pragma once

#include <functional>
#include <string>

#include "cache/folder.h"
#include "protocol/access.h"
#include "protocol/keys.h"

namespace tuneyard {

struct CoordinatorSettings {
  CacheFolder cache;
  /// Besides the cache folder's own socket, on which it always listens.
  std::string listen;
  /// If set, this is a coordinator that a client started: it runs this program as its worker, and
  /// ends when its last client has gone.
  std::string worker_program;
  /// With both, peers at `listen` need a key.
  std::optional<KeyPair> key;
  std::optional<AccessList> allowed;
};

/// Serves until `interrupt` is readable. `on_ready` gets the address once it listens. Throws Error,
/// also if the cache folder already has a coordinator.
void run_coordinator(const CoordinatorSettings& settings, int interrupt,
                     const std::function<void(const std::string& address)>& on_ready);

}  // namespace tuneyard
