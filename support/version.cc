#include "support/version.h"

namespace tuneyard {

std::string_view version() { return TUNEYARD_VERSION; }

}  // namespace tuneyard
