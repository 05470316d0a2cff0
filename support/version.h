#pragma once

#include <string_view>

namespace tuneyard {

/// The release, such as "0.1.0".
std::string_view version();

/// Compares texts such as "gcc 9.4" and "gcc 12.2" by their numbers.
bool is_older(std::string_view version, std::string_view other);

}  // namespace tuneyard
