#include "tests/emulator/core/machine.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <span>

#include "support/error.h"
#include "support/files.h"
#include "support/numbers.h"
#include "support/text.h"

namespace tuneyard::emulator {
namespace {

constexpr int kKiB = 1024;
constexpr int kMiB = 1024 * kKiB;

// The caches are small, so that flushing them takes little time.
constexpr auto kNvidia = std::to_array<Model>({
    {"a100", "Emulated A100", "sm_80", 32, 163 * kKiB, 108, kMiB, 400},
    {"h100", "Emulated H100", "sm_90", 32, 227 * kKiB, 132, kMiB, 700},
    {"t4", "Emulated T4", "sm_75", 32, 64 * kKiB, 40, kMiB, 70},
    {"orin", "Emulated Jetson Orin", "sm_87", 32, 163 * kKiB, 16, kMiB, 0},
});
constexpr auto kAmd = std::to_array<Model>({
    {"mi250x", "Emulated MI250X", "gfx90a:sramecc+:xnack-", 64, 64 * kKiB, 110, kMiB, 0},
    {"mi300x", "Emulated MI300X", "gfx942:sramecc+:xnack-", 64, 64 * kKiB, 304, kMiB, 0},
    {"rx6800", "Emulated RX 6800", "gfx1030", 32, 64 * kKiB, 30, kMiB, 0},
});

Path control_file(const std::string& name) {
  return Path(environment("TUNEYARD_EMULATOR_CONTROLS").value_or("/nonexistent")) / name;
}

}  // namespace

std::vector<Card> installed_cards(Maker maker) {
  const bool is_nvidia = maker == Maker::Nvidia;
  const std::span<const Model> models = is_nvidia ? std::span<const Model>(kNvidia) : kAmd;
  const char* variable = is_nvidia ? "TUNEYARD_EMULATED_CUDA" : "TUNEYARD_EMULATED_HIP";
  std::vector<Card> cards;
  for (const std::string& key : split(environment(variable).value_or(models[0].key), ',')) {
    const auto model =
        std::ranges::find(models, key, [](const Model& each) { return std::string(each.key); });
    if (model == models.end()) {
      fmt::print(stderr, "{} names '{}', which is not a model that is emulated\n", variable, key);
      return {};
    }
    cards.push_back({*model, count_of(cards),
                     fmt::format("0000:{:02X}:00.0", count_of(cards) + (is_nvidia ? 0x1A : 0xC1))});
  }
  return cards;
}

std::vector<Card> visible_cards(Maker maker) {
  std::vector<Card> all = installed_cards(maker);
  const char* list =
      std::getenv(maker == Maker::Nvidia ? "CUDA_VISIBLE_DEVICES" : "HIP_VISIBLE_DEVICES");
  if (list == nullptr) return all;
  std::vector<Card> cards;
  // Both drivers stop at the first entry that names no device.
  for (const std::string& entry : split(list, ',')) {
    const int64_t slot = parse_integer(entry).value_or(-1);
    if (slot < 0 || slot >= count_of(all)) break;
    cards.push_back(all[slot]);
  }
  return cards;
}

bool& card_has_worked() {
  static bool has_worked = false;
  return has_worked;
}

std::optional<std::string> control(const std::string& name) {
  const auto text = try_read_file(control_file(name));
  return text ? std::optional(std::string(trim(*text))) : std::nullopt;
}

double control_number(const std::string& name, double usual) {
  return parse_real(control(name).value_or("")).value_or(usual);
}

bool take_control(const std::string& name) {
  std::error_code ignored;
  return std::filesystem::remove(control_file(name), ignored);
}

void note_in_control(const std::string& name, const std::string& line) {
  if (control(name)) std::ofstream(control_file(name), std::ios::app) << line << '\n';
}

}  // namespace tuneyard::emulator
