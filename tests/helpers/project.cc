#include "tests/helpers/project.h"

#include "support/files.h"
#include "support/text.h"

namespace tuneyard::test {

std::string program() { return TUNEYARD_PROGRAM; }

int64_t setting(const char* name, int64_t usual) {
  return parse_integer(environment(name).value_or("")).value_or(usual);
}

std::string emulators() { return Path(TUNEYARD_PROGRAM).parent_path().parent_path() / "emulators"; }

std::string suite_source() {
  return read_file(TUNEYARD_ROOT "/examples/suite/kernels.tc", 1 << 20);
}

}  // namespace tuneyard::test
