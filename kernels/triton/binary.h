// The file that compile.py makes of a printed module: its kernels' code, and how to launch them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/gpu/call_grid.h"
#include "kernels/gpu/context.h"

namespace tuneyard::triton {

bool is_binary(std::string_view bytes);

/// After eight bytes of magic, the file has these fields in order. A number has 64 bits, and a list
/// or a string follows its length.
struct Binary {
  struct Argument {
    int64_t place = 0;  ///< As in `gpu::LaunchTable`.
    /// For a tensor descriptor. Its rank comes first in the file, and is 0 for a plain pointer.
    std::optional<gpu::TensorMapLayout> layout;
  };

  struct Launch {
    std::string name;
    std::string image;   ///< A cubin or an hsaco.
    int64_t blocks = 1;  ///< In the file, as `gpu::CallGrid` writes them.
    int64_t threads = 1;
    int64_t shared_bytes = 0;
    std::vector<Argument> arguments;  ///< After the fault word's address.
    gpu::CallGrid grid;
  };

  int64_t scratch_bytes = 0;
  std::vector<Launch> launches;

  /// It ignores what follows the last launch. Throws Error.
  static Binary read(std::string_view bytes);
};

}  // namespace tuneyard::triton
