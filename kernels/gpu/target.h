// What the scheduler and the printer need to know of a GPU.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/scalar.h"
#include "tunable/hardware.h"

namespace tuneyard::gpu {

/// The widest load or store. Tensors and scratch memory start on a multiple of it.
inline constexpr int64_t kVectorBytes = 16;
/// The side of the square that a warp multiplies at a time.
inline constexpr int64_t kFragment = 16;

/// What a driver says of a device, as far as it does not change while the machine is up.
struct Properties {
  std::string model;
  std::string architecture;  ///< "sm_90" or "gfx90a"
  int warp = 32;
  int block_threads = 1024;  ///< The most in a block.
  int64_t shared_bytes = 0;  ///< The most for a block.
  int multiprocessors = 1;
  int64_t cache_bytes = 0;  ///< Of level 2.
};

struct Target : Properties {
  bool is_nvidia() const { return architecture.starts_with("sm_"); }
  /// "cuda" or "hip".
  std::string backend() const { return is_nvidia() ? "cuda" : "hip"; }
  /// 90 for sm_90, and 0 for AMD's.
  int compute_capability() const;
  /// Whether it has matrix instructions for this 16-bit float.
  bool multiplies_matrices_of(ScalarType type) const;
  /// Whether it has them for float32 that may be rounded to TF32.
  bool has_tf32() const;
  /// The 32-bit registers that each of so many threads on a multiprocessor can have.
  static int64_t registers_for(int64_t threads);
  /// How much has to be read to push everything else out of its caches.
  int64_t flush_bytes() const;

  HardwareClass hardware() const;
  /// Throws InputError if `hardware` is not a GPU that we can make sense of.
  static Target of(const HardwareClass& hardware);
  /// The commonest kind of device with an architecture, if the name has the form of one.
  static std::optional<Target> typical(std::string_view architecture);
};

}  // namespace tuneyard::gpu
