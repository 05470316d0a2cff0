#include "support/version.h"

#include <cstring>
#include <string>

namespace tuneyard {

std::string_view version() { return TUNEYARD_VERSION; }

bool is_older(std::string_view version, std::string_view other) {
  return strverscmp(std::string(version).c_str(), std::string(other).c_str()) < 0;
}

}  // namespace tuneyard
