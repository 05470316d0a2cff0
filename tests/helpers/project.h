#pragma once

#include <string>

namespace tuneyard::test {

/// The tuneyard executable.
std::string program();

/// The text of examples/suite/kernels.tc.
std::string suite_source();

}  // namespace tuneyard::test
