// The CURVE keys by which a coordinator and its peers know each other.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/files.h"

namespace tuneyard {

/// Keys are held as their bytes, and written in hexadecimal, which is safe in shells and manifests.
inline constexpr size_t kKeyBytes = 32;

std::string key_text(std::string_view key);
std::optional<std::string> parse_key(std::string_view text);

struct KeyPair {
  std::string public_key;
  std::string secret_key;

  static KeyPair generate();
  /// From a secret key's file. Throws InputError.
  static KeyPair read(const Path& file);
  /// Makes both files, the first for its owner alone. Throws InputError if either exists, and Error
  /// if it cannot be written.
  void write(const Path& secret_file, const Path& public_file) const;
};

/// `given` is the key, or its file. Throws InputError.
std::string read_public_key(const std::string& given);

/// What a client or a worker needs to reach a coordinator that has a key.
struct Credentials {
  KeyPair own;
  std::string coordinator;  ///< Its public key.
};

}  // namespace tuneyard
