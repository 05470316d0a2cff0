#include "support/error.h"

#include <system_error>

namespace tuneyard {

void bug(std::string_view what, std::source_location where) {
  throw std::logic_error(fmt::format("a bug in Tuneyard, please report it: {} ({}:{})", what,
                                     where.file_name(), where.line()));
}

std::string system_message(int code) { return std::generic_category().message(code); }

}  // namespace tuneyard
