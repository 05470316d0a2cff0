// CSV, as libcsv reads it.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tuneyard {

using Cells = std::vector<std::string>;

/// Gives `visit` each row with its cells trimmed, empty rows too. Lines must end in "\n". Throws
/// InputError for a stray quotation mark, and whatever `visit` throws.
void read_csv(std::string_view text, char separator, const std::function<void(Cells)>& visit);

}  // namespace tuneyard
