#pragma once

#include <string_view>
#include <vector>

#include "ir/syntax.h"

namespace tuneyard {

/// Every def of `source`, in order. Throws SourceError.
std::vector<syntax::Def> parse(const Source& source);

/// The def called `entry`, or the only one if `entry` is empty. Throws InputError.
syntax::Def parse_entry(const Source& source, std::string_view entry);

}  // namespace tuneyard
