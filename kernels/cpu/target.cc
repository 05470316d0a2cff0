#include "kernels/cpu/target.h"

#include <algorithm>
#include <array>

#include "support/error.h"
#include "support/text.h"

namespace tuneyard::cpu {
namespace {

constexpr std::array<Isa, 4> kInstructionSets{{
    {"sse2", "x86_64", 128, 16, "-msse2"},
    {"avx2", "x86_64", 256, 16, "-mavx2 -mfma"},
    {"avx512", "x86_64", 512, 32, "-mavx512f -mavx512vl -mavx512bw -mavx512dq -mfma"},
    {"neon", "aarch64", 128, 32, "-march=armv8-a"},
}};

}  // namespace

std::span<const Isa> instruction_sets() { return kInstructionSets; }

const Isa& isa_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Isa& isa : kInstructionSets) {
    if (isa.name == name) return isa;
    names.emplace_back(isa.name);
  }
  throw InputError("'{}' is not an instruction set; choose from {}", name, join(names));
}

std::map<std::string, std::string> capability_of(const Isa& isa) {
  return {{"architecture", std::string(isa.architecture)}, {"isa", std::string(isa.name)}};
}

Target Target::of(const HardwareClass& hardware) {
  std::map<std::string, std::string> fields = hardware.fields();
  const auto number = [&](const char* name, int64_t usual, int64_t most) {
    return std::clamp<int64_t>(parse_integer(fields[name]).value_or(usual), 1, most);
  };
  constexpr int64_t kKiB = 1024;
  return {isa_named(fields["isa"]), static_cast<int>(number("threads", 1, kMaxThreads)),
          number("l1_kib", 32, kKiB * kKiB) * kKiB, number("l2_kib", 512, kKiB * kKiB) * kKiB,
          number("l3_kib", 32 * kKiB, 16 * kKiB * kKiB) * kKiB};
}

}  // namespace tuneyard::cpu
