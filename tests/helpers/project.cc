#include "tests/helpers/project.h"

#include "support/clock.h"
#include "support/files.h"
#include "support/text.h"

namespace tuneyard::test {

std::string program() { return TUNEYARD_PROGRAM; }

Path project_folder() { return TUNEYARD_ROOT; }

int64_t setting(const char* name, int64_t usual) {
  return parse_integer(environment(name).value_or("")).value_or(usual);
}

bool comes_true(const std::function<bool()>& condition) {
  for (const double end = monotonic_seconds() + 120; !condition(); sleep_seconds(0.01)) {
    if (monotonic_seconds() > end) return false;
  }
  return true;
}

std::string emulators() { return Path(TUNEYARD_PROGRAM).parent_path().parent_path() / "emulators"; }

std::string suite_source() {
  return read_file(TUNEYARD_ROOT "/examples/suite/kernels.tc", 1 << 20);
}

}  // namespace tuneyard::test
