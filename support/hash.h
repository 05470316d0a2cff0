#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tuneyard {

inline constexpr size_t kDigestLength = 32;

/// BLAKE2b-128 in hexadecimal. Stored keys are made of these, so the function may never change.
std::string digest(std::string_view bytes);

/// Appends a digest, so that damage to stored bytes shows.
std::string seal(std::string bytes);

/// Whether `bytes` are exactly what `seal` returned.
bool is_sealed(std::string_view bytes);

}  // namespace tuneyard
