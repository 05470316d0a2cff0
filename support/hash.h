#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace tuneyard {

inline constexpr size_t kDigestLength = 32;

/// BLAKE2b-128 in hexadecimal. Stored keys are made of these, so the function may never change.
std::string digest(std::string_view bytes);

std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

/// Appends a digest, so that damage to stored bytes shows.
std::string seal(std::string bytes);

/// Whether `bytes` are exactly what `seal` returned.
bool is_sealed(std::string_view bytes);

}  // namespace tuneyard
