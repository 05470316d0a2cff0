#pragma once

#include <string>
#include <vector>

#include "ir/canonical.h"
#include "kernels/hardware.h"
#include "protocol/trial.h"

namespace tuneyard {

/// All that a timing depends on. It holds no name of the user's, and nothing that tells identical
/// machines apart.
struct Key {
  std::string structure;
  Signature signature;
  HardwareClass hardware;
  Timing timing = Timing::Warm;
  // The versions. A winner that differs only in these is stale, but still served.
  std::string compiler;
  int generator = 0;

  static Key of(const Analysis& analysis, const Device& device, Timing timing);

  /// "STRUCTURE/CASE/", where CASE is a digest of all but the structure and the versions.
  std::string prefix() const;
  /// The prefix, then a digest of the versions.
  std::string id() const;

  bool operator==(const Key&) const = default;
};

/// The fields in which `stored` differs, each as in "shapes (3,4) instead of (3,5)".
std::vector<std::string> differences(const Key& stored, const Key& wanted);

}  // namespace tuneyard
