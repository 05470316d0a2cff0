// Builds CUDA or HIP source for the host, as a library that an emulated device loads.
#pragma once

#include <string>

#include "tests/emulator/core/machine.h"

namespace tuneyard::emulator {

struct Program {
  std::string source;
  std::string log;
  std::string translated;  ///< What the host's compiler was given.
  std::string binary;

  /// `flags` must name an architecture.
  bool compile(Maker maker, int flag_count, const char* const* flags);
};

// The two halves of the vendors' getters. Both return success.

template <typename Result>
Result measure(const std::string& bytes, size_t* size) {
  *size = bytes.size();
  return {};
}

template <typename Result>
Result fetch(const std::string& bytes, char* to) {
  bytes.copy(to, bytes.size());
  return {};
}

}  // namespace tuneyard::emulator
