// The GPUs that the emulated box has, and the files through which a test steers them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tuneyard::emulator {

enum class Maker { Nvidia, Amd };

struct Model {
  const char* key;
  const char* name;
  const char* architecture;
  int warp;
  int shared_bytes;
  int multiprocessors;
  int cache_bytes;
  int watts;  ///< 0 if NVML does not know it.
};

struct Card {
  Model model;
  int slot;  ///< Among all of its maker's, whether visible or not.
  std::string bus;
};

std::vector<Card> installed_cards(Maker maker);
/// As the maker's *_VISIBLE_DEVICES leaves them.
std::vector<Card> visible_cards(Maker maker);

/// Whether this process has filled memory on a card, which brings an idle clock up.
bool& card_has_worked();

/// The text of a control file, if it is there.
std::optional<std::string> control(const std::string& name);
double control_number(const std::string& name, double usual);
/// Removes the file, and says whether it was there.
bool take_control(const std::string& name);
/// Adds a line to the file, if it is there.
void note_in_control(const std::string& name, const std::string& line);

}  // namespace tuneyard::emulator
