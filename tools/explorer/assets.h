// The files of assets/, which the build has put into the program.
#pragma once

#include <string>

#include "tools/explorer/http_server.h"

namespace tuneyard::explorer {

/// An empty `name` stands for the page itself. Throws NotFound.
Reply asset(const std::string& name);

}  // namespace tuneyard::explorer
