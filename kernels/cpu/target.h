// What the scheduler and the printer need to know of a CPU.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "tunable/hardware.h"

namespace tuneyard::cpu {

struct Isa {
  std::string_view name;
  std::string_view architecture;
  int vector_bits;
  int vector_registers;
  std::string_view compiler_flags;
};

/// Within an architecture, each includes those before it.
std::span<const Isa> instruction_sets();

/// Throws InputError with the choices.
const Isa& isa_named(std::string_view name);

/// The part of a hardware class that says what can run.
std::map<std::string, std::string> capability_of(const Isa& isa);

struct Target {
  Isa isa;
  int threads = 1;
  int64_t l1_bytes = 0;  ///< The data caches of one core.
  int64_t l2_bytes = 0;
  int64_t l3_bytes = 0;  ///< Which several cores share.

  /// Throws InputError if `hardware` is not a CPU that we know.
  static Target of(const HardwareClass& hardware);
};

inline constexpr int kMaxThreads = 1024;

}  // namespace tuneyard::cpu
