// The digest of support/hash.h, for more bytes than memory holds.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace tuneyard {

using ByteSink = std::function<void(std::string_view part)>;
/// Passes all of its parts to the sink, in order.
using ByteSource = std::function<void(const ByteSink& sink)>;

std::string digest_in_parts(const ByteSource& source);

}  // namespace tuneyard
