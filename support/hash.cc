#include "support/hash.h"

#include <sodium.h>

#include <array>

#include "support/digester.h"
#include "support/error.h"

namespace tuneyard {

std::string digest(std::string_view bytes) {
  return digest_in_parts([&](const ByteSink& add) { add(bytes); });
}

std::string digest_in_parts(const ByteSource& source) {
  static const bool ready = sodium_init() >= 0;
  invariant(ready, "libsodium did not start");
  std::array<unsigned char, kDigestLength / 2> raw{};
  crypto_generichash_state state;
  crypto_generichash_init(&state, nullptr, 0, raw.size());
  source([&](std::string_view part) {
    crypto_generichash_update(&state, reinterpret_cast<const unsigned char*>(part.data()),
                              part.size());
  });
  crypto_generichash_final(&state, raw.data(), raw.size());
  std::array<char, kDigestLength + 1> hex{};
  return sodium_bin2hex(hex.data(), hex.size(), raw.data(), raw.size());
}

std::string to_base64(std::string_view bytes) {
  std::string text(sodium_base64_encoded_len(bytes.size(), sodium_base64_VARIANT_ORIGINAL), '\0');
  sodium_bin2base64(text.data(), text.size(), reinterpret_cast<const unsigned char*>(bytes.data()),
                    bytes.size(), sodium_base64_VARIANT_ORIGINAL);
  text.pop_back();
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  size_t length = 0;
  if (sodium_base642bin(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), text.data(),
                        text.size(), nullptr, &length, nullptr,
                        sodium_base64_VARIANT_ORIGINAL) != 0)
    return std::nullopt;
  bytes.resize(length);
  return bytes;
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
