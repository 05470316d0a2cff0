// What the emulated drivers know of a cubin or an hsaco that Triton made, and of its arguments.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/emulator/core/machine.h"

namespace tuneyard::emulator {

struct TritonImage {
  Maker maker = Maker::Nvidia;
  /// These three come from the image's own metadata, so a launcher cannot agree with itself.
  std::string name;
  int threads = 0;
  std::vector<int> parameter_bytes;
  /// The printed module, if triton_tools/python.py has put it after the image.
  std::string source;

  /// Nothing for another kind of image. A zero or the source must follow it.
  static std::optional<TritonImage> read(const char* image);
};

/// What the emulated cuTensorMapEncodeTiled makes: its arguments, the contiguous axis first.
struct EncodedTensorMap {
  void* address;
  uint8_t element_type, rank;
  uint8_t flags;  ///< All set. They hold the bit that a launcher clears for an old driver.
  uint8_t swizzle, interleave, promotion, fill, unused;
  std::array<uint64_t, 5> extents;
  std::array<uint64_t, 4> strides;
  std::array<uint32_t, 5> box, steps;
};

/// A word for each of `values`.
std::string in_hexadecimal(const std::vector<std::string>& values);

}  // namespace tuneyard::emulator
