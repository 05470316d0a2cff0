// Emulated GPUs for tests.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernels/local_device.h"
#include "kernels/mapper.h"
#include "support/files.h"

namespace tuneyard::test {

/// With TUNEYARD_TEST_NO_SKIPS set, as in CI, the test fails instead.
void skip_for_lack_of_toolkit(const std::string& reason);

/// Makes this process and its children see the emulated drivers. A build without the vendors'
/// headers skips the test.
class OnEmulators : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  /// `Quick` skips Triton's compiler, and so finds only what its interpreter does.
  enum class Triton { Compiled, Quick };
  /// Lets the emulated GPUs take Triton's kernels, which they run in its interpreter. The devices
  /// are then "a100", "h100", "mi250x" and "mi300x". Call it before any is looked for. False, with
  /// the test skipped, if there is no Triton.
  bool use_triton(Triton mode = Triton::Compiled);

  /// By a part of its name: "a100", "t4", "mi250x" or "rx 6800".
  static LocalDevice device(const std::string& model);
  /// Those with and without matrix units, and with warps of 32 and 64, from both vendors.
  static std::vector<LocalDevice> devices();

  /// Writes one of the files that tests/emulator/README.md lists.
  void control(const std::string& name, const std::string& text = "") const;
  Path control_file(const std::string& name) const { return controls_.path() / name; }

  /// A variable of the environment, until the test ends. Null unsets it.
  void set(const char* name, const char* value);

 private:
  TemporaryFolder controls_;
  std::map<std::string, std::optional<std::string>> saved_;
};

/// A GPU class of an architecture, for tests that only generate code.
HardwareClass gpu_class(const std::string& architecture);

/// The source for `options`, with the naive values for those that it leaves out.
std::string generate_over_naive(const Mapper& mapper, Options options);

}  // namespace tuneyard::test
