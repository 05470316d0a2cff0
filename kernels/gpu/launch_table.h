// How to call generated GPU code. It carries this as an array of 64-bit numbers, so that a binary
// needs nothing beside it. docs/gpus.md describes the array for users.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tuneyard::gpu {

inline constexpr const char* kLaunchTableName = "tuneyard_launches";
/// Of launch number i.
std::string kernel_name(int i);

struct LaunchTable {
  struct Launch {
    int64_t blocks = 1;
    int64_t threads = 1;
    int64_t shared_bytes = 0;
    /// The pointers after the first, which is to the fault word: i for tensor i, and -1 - i for
    /// byte i of the scratch memory.
    std::vector<int64_t> arguments;
  };

  int64_t scratch_bytes = 0;
  std::vector<Launch> launches;

  /// The first row, and then a row for each launch.
  std::vector<std::vector<int64_t>> rows() const;
  /// From the numbers of all rows. Throws Error.
  static LaunchTable read(const std::vector<int64_t>& numbers);
};

}  // namespace tuneyard::gpu
