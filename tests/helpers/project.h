#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "support/files.h"

namespace tuneyard::test {

/// The tuneyard executable.
std::string program();

/// The root of the source tree.
Path project_folder();

/// A number from the environment.
int64_t setting(const char* name, int64_t usual);

/// Waits for other threads and processes, for two minutes at most.
bool comes_true(const std::function<bool()>& condition);

/// The folder of the emulated drivers.
std::string emulators();

/// The text of examples/suite/kernels.tc.
std::string suite_source();

}  // namespace tuneyard::test
