// What is where in a cache folder.
#pragma once

#include <string>

#include "support/files.h"

namespace tuneyard {

class CacheFolder {
 public:
  /// `path`, else TUNEYARD_CACHE, else `tuneyard` in the XDG cache folder. Makes nothing. Throws
  /// InputError if that is a file.
  explicit CacheFolder(const std::string& path = "");

  const Path& path() const { return path_; }
  Path winners() const { return path_ / "winners"; }
  Path trials() const { return path_ / "trials"; }
  Path fetched() const { return path_ / "fetched"; }
  Path binaries() const { return path_ / "binaries"; }

 private:
  Path path_;
};

/// The part of a cache folder through which its coordinator is elected and reached. Only its owner
/// can open it: boxes are shared, and loopback would be open to everyone on them.
class RunFolder {
 public:
  /// Makes it if need be. Throws Error.
  explicit RunFolder(const CacheFolder& cache);

  /// Valid in this process, for as long as this object lives.
  std::string address() const;
  /// Held by the coordinator, the stores' only writer.
  FileLock owner_lock() const { return FileLock(path_ / "owner.lock"); }
  /// Held by a client while it finds out whether to start a coordinator, and does.
  FileLock start_lock() const { return FileLock(path_ / "start.lock"); }
  /// Shared by the clients that have not got through yet, so that the coordinator waits for them.
  FileLock arrival_lock() const { return FileLock(path_ / "arrival.lock"); }
  /// Held by a coordinator that listens elsewhere too, so that its jobs may be others'.
  FileLock fleet_lock() const { return FileLock(path_ / "fleet.lock"); }
  Path log() const { return path_ / "coordinator.log"; }

 private:
  Path path_;
  Descriptor folder_;
};

}  // namespace tuneyard
