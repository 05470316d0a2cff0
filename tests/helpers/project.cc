#include "tests/helpers/project.h"

#include "support/files.h"

namespace tuneyard::test {

std::string program() { return TUNEYARD_PROGRAM; }

std::string suite_source() {
  return read_file(TUNEYARD_ROOT "/examples/suite/kernels.tc", 1 << 20);
}

}  // namespace tuneyard::test
