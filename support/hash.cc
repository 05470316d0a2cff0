#include "support/hash.h"

#include <sodium.h>

#include <array>

#include "support/error.h"

namespace tuneyard {

std::string digest(std::string_view bytes) {
  static const bool ready = sodium_init() >= 0;
  invariant(ready, "libsodium did not start");
  std::array<unsigned char, kDigestLength / 2> raw{};
  crypto_generichash(raw.data(), raw.size(), reinterpret_cast<const unsigned char*>(bytes.data()),
                     bytes.size(), nullptr, 0);
  std::array<char, kDigestLength + 1> hex{};
  return sodium_bin2hex(hex.data(), hex.size(), raw.data(), raw.size());
}

std::string seal(std::string bytes) {
  bytes += digest(bytes);
  return bytes;
}

bool is_sealed(std::string_view bytes) {
  if (bytes.size() < kDigestLength) return false;
  const size_t length = bytes.size() - kDigestLength;
  return digest(bytes.substr(0, length)) == bytes.substr(length);
}

}  // namespace tuneyard
