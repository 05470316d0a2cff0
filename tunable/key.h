#pragma once

#include <string>
#include <vector>

#include "support/hash.h"
#include "tunable/hardware.h"
#include "tunable/trial.h"

namespace tuneyard {

/// Part of the key. Raise it when the same options start to give code of another speed.
inline constexpr int kGeneratorVersion = 7;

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

  /// The versions include the device's of `library`, if one is named.
  static Key of(const Summary& summary, const Device& device, Timing timing,
                std::string_view library = "");

  /// "STRUCTURE/CASE/", where CASE is a digest of all but the structure and the versions.
  std::string prefix() const;
  /// The prefix, then a digest of the versions.
  std::string id() const;
  /// The same on all hardware.
  std::string workload_id() const;

  /// Whether they have the same prefix.
  bool has_case_of(const Key& other) const {
    return std::tie(structure, signature, hardware, timing) ==
           std::tie(other.structure, other.signature, other.hardware, other.timing);
  }

  bool operator==(const Key&) const = default;
};

inline constexpr size_t kKeyPrefixLength = 2 * (kDigestLength + 1);
inline constexpr size_t kKeyIdLength = kKeyPrefixLength + kDigestLength;

/// Whether `text` has the form of a `Key::id`.
bool is_key_id(std::string_view text);

/// The fields in which `stored` differs, each as in "shapes (3,4) instead of (3,5)".
std::vector<std::string> differences(const Key& stored, const Key& wanted);

}  // namespace tuneyard
