#include "kernels/gpu/target.h"

#include <algorithm>
#include <array>

#include "support/error.h"
#include "support/text.h"

namespace tuneyard::gpu {
namespace {

constexpr int64_t kKiB = 1024;
constexpr int64_t kMiB = 1024 * kKiB;

struct Typical {
  std::string_view architecture;
  int64_t shared_bytes;
  int multiprocessors;
  int64_t cache_bytes;
};

constexpr auto kTypical = std::to_array<Typical>({
    {"sm_70", 96 * kKiB, 80, 6 * kMiB},
    {"sm_75", 64 * kKiB, 40, 4 * kMiB},
    {"sm_80", 163 * kKiB, 108, 40 * kMiB},
    {"sm_86", 99 * kKiB, 82, 6 * kMiB},
    {"sm_87", 163 * kKiB, 16, 4 * kMiB},
    {"sm_89", 99 * kKiB, 128, 72 * kMiB},
    {"sm_90", 227 * kKiB, 132, 50 * kMiB},
    {"sm_100", 227 * kKiB, 148, 126 * kMiB},
    {"sm_120", 99 * kKiB, 170, 96 * kMiB},
    {"gfx908", 64 * kKiB, 120, 8 * kMiB},
    {"gfx90a", 64 * kKiB, 110, 8 * kMiB},
    {"gfx942", 64 * kKiB, 304, 4 * kMiB},
    {"gfx1030", 64 * kKiB, 40, 4 * kMiB},
    {"gfx1100", 64 * kKiB, 48, 6 * kMiB},
});

/// Architectures end up in a compiler's flags and in generated code.
bool is_architecture(std::string_view name) {
  const auto is_made_of = [&](std::string_view digits, size_t fewest) {
    return name.size() >= 3 + fewest && name.size() <= 4 + fewest &&
           name.find_first_not_of(digits, 3) == std::string_view::npos;
  };
  return (name.starts_with("sm_") && is_made_of("0123456789", 2)) ||
         (name.starts_with("gfx") && is_made_of("0123456789abcdef", 3));
}

bool is_cdna3_or_later(const std::string& architecture) {
  return architecture.starts_with("gfx94") || architecture.starts_with("gfx95");
}

}  // namespace

int Target::compute_capability() const {
  return is_nvidia() ? static_cast<int>(parse_integer(architecture.substr(3)).value_or(0)) : 0;
}

bool Target::multiplies_matrices_of(ScalarType type) const {
  if (is_nvidia()) return compute_capability() >= 80;
  return architecture == "gfx90a" || is_cdna3_or_later(architecture) ||
         (architecture == "gfx908" && type == ScalarType::Float16);
}

bool Target::has_tf32() const { return compute_capability() >= 80 || architecture == "gfx942"; }

int64_t Target::registers_for(int64_t threads) {
  return std::min<int64_t>(255, 65536 / round_up(threads, 128) / 8 * 8);
}

int64_t Target::flush_bytes() const {
  // HIP does not report the Infinity Cache behind level 2: 256 MiB on an MI300, and up to 128 MiB
  // on a Radeon.
  const bool is_radeon = architecture.starts_with("gfx1");
  const int64_t hidden = is_cdna3_or_later(architecture) ? 256 * kMiB : is_radeon ? 128 * kMiB : 0;
  return 2 * std::max({cache_bytes, hidden, 4 * kMiB});
}

HardwareClass Target::hardware() const {
  return {backend(),
          {{"architecture", architecture},
           {"warp", std::to_string(warp)},
           {"block_threads", std::to_string(block_threads)},
           {"shared_bytes", std::to_string(shared_bytes)}},
          {{"model", model},
           {"multiprocessors", std::to_string(multiprocessors)},
           {"l2_bytes", std::to_string(cache_bytes)}}};
}

Target Target::of(const HardwareClass& hardware) {
  std::map<std::string, std::string> fields = hardware.fields();
  const auto number = [&](const std::string& name, int64_t least, int64_t most) {
    const auto value = parse_integer(fields[name]);
    if (value && *value >= least && *value <= most) return *value;
    throw InputError("a GPU cannot have '{}' for its {}", fields[name], name);
  };
  const Target target{
      {fields["model"], fields["architecture"], number("warp", 32, 64) == 64 ? 64 : 32,
       static_cast<int>(std::min<int64_t>(number("block_threads", 256, kMiB), 1024)),
       number("shared_bytes", 16 * kKiB, 16 * kMiB),
       static_cast<int>(number("multiprocessors", 1, kMiB)),
       number("l2_bytes", 0, 16 * kKiB * kMiB)}};
  if (!is_architecture(target.architecture) || target.backend() != hardware.backend)
    throw InputError("'{}' is not an architecture of {}", target.architecture, hardware.backend);
  return target;
}

std::optional<Target> Target::typical(std::string_view architecture) {
  if (!is_architecture(architecture)) return std::nullopt;
  const auto known = std::ranges::find(kTypical, architecture, &Typical::architecture);
  const Typical sizes = known != kTypical.end() ? *known : Typical{"", 48 * kKiB, 64, 4 * kMiB};
  const bool is_wide = architecture.starts_with("gfx") && !architecture.starts_with("gfx1");
  return Target{{fmt::format("a typical {}", architecture), std::string(architecture),
                 is_wide ? 64 : 32, 1024, sizes.shared_bytes, sizes.multiprocessors,
                 sizes.cache_bytes}};
}

}  // namespace tuneyard::gpu
