// Compiled kernels on local disk, named by what they were made from.
#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "kernels/cpu/compiler.h"
#include "support/files.h"

namespace tuneyard {

/// Safe from several threads and processes.
class BinaryCache {
 public:
  /// If `folder` cannot be written, what is not in it yet goes to a temporary one.
  BinaryCache(const Path& folder, cpu::Compiler compiler);

  const cpu::Compiler& compiler() const { return compiler_; }

  /// The library for `source`, compiled unless a sound one is there. On success, `bytes` is its
  /// path.
  cpu::Compiled get(const std::string& source, const cpu::Isa& isa,
                    double seconds = cpu::kCompileSeconds, const std::stop_token& stop = {}) const;

  /// Removes the least recently used libraries beyond `bytes`.
  void trim(int64_t bytes) const;

 private:
  Path folder_;
  cpu::Compiler compiler_;
  std::optional<TemporaryFolder> spare_;
};

}  // namespace tuneyard
