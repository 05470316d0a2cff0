// For tests of the oldest and the newest Triton that is accepted.
#pragma once

#include <fmt/format.h>

#include "support/text.h"
#include "tests/helpers/gpus.h"

namespace tuneyard::test {

/// Its parameter names the variable that has an environment with another release, if any.
class OnEachTriton : public OnEmulators, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    OnEmulators::SetUp();
    if (!use_triton()) return;
    set("TUNEYARD_PYTHON", nullptr);
    if (*GetParam() == '\0') return;
    const auto other = environment(GetParam());
    if (!other) return skip_for_lack_of_toolkit(fmt::format("{} is not set", GetParam()));
    set("TUNEYARD_PYTHON", (*other + "/bin/python").c_str());
    set("PYTHONPATH", nullptr);
  }
};

inline const auto kTritonReleases = testing::Values("", "TUNEYARD_TEST_OLDEST_TRITON");

inline std::string name_of_release(const testing::TestParamInfo<const char*>& release) {
  return release.index == 0 ? "Newest" : "Oldest";
}

}  // namespace tuneyard::test
