// Compiled kernels on local disk, named by what they were made from.
#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "kernels/toolchain.h"
#include "support/files.h"

namespace tuneyard {

/// On success, `bytes` is the path of the file.
struct CachedBinary : Compiled {
  std::string fingerprint;  ///< See `fingerprint_of`.
  std::string digest;       ///< Of every byte.

  /// Throws Error with the compiler's words unless it succeeded.
  Path path() const;
  /// What the compiler made, from that file. Throws Error.
  std::string product() const;
};

/// Safe from several threads and processes.
class BinaryCache {
 public:
  /// If `folder` cannot be written, what is not in it yet goes to a temporary one, which all such
  /// caches share for as long as any of them lives.
  explicit BinaryCache(const Path& folder);

  /// Compiles `source` unless a sound binary is there.
  CachedBinary get(const Toolchain& toolchain, const std::string& source,
                   double seconds = kCompileSeconds, const std::stop_token& stop = {}) const;
  /// That binary, without compiling.
  std::optional<CachedBinary> find(const Toolchain& toolchain, const std::string& source) const;
  /// Makes `compiled`, which may come from another machine, the binary for `source`.
  CachedBinary put(const Toolchain& toolchain, const std::string& source, Compiled compiled) const;

 private:
  Path folder_;
  std::shared_ptr<const TemporaryFolder> spare_;
};

}  // namespace tuneyard
