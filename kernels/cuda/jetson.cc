#include "kernels/cuda/jetson.h"

#include <cstdlib>

#include "kernels/gpu/vendor.h"
#include "support/text.h"

namespace tuneyard::cuda {
namespace {

/// From a line such as "< POWER_MODEL ID=2 NAME=MODE_30W >". Numbers differ between models.
std::string name_of_mode(long mode) {
  const std::string start = fmt::format("< POWER_MODEL ID={} NAME=", mode);
  for (const std::string& line : split(read_value(system_path("/etc/nvpmodel.conf")), '\n')) {
    if (line.starts_with(start))
      return line.substr(start.size(), line.find_first_of(" >", start.size()) - start.size());
  }
  return fmt::format("mode {}", mode);
}

}  // namespace

std::map<std::string, std::string> jetson_settings() {
  // As in "pmode:0002 fmode:quiet".
  const std::string status = read_value(system_path("/var/lib/nvpmodel/status"));
  constexpr std::string_view kMark = "pmode:";
  const size_t mark = status.find(kMark);
  if (mark == std::string::npos) return {};
  std::map<std::string, std::string> settings{
      {"power_mode", name_of_mode(std::strtol(status.c_str() + mark + kMark.size(), nullptr, 10))}};
  // jetson_clocks raises the lowest frequency to the highest. The GPU's name there varies.
  for (const char* name : {"*.gpu", "*.ga10b", "*.gv11b", "gpu-gpc-0"}) {
    for (const Path& folder : files_matching(system_path("/sys/class/devfreq"), name)) {
      const bool is_pinned = read_value(folder / "min_freq") == read_value(folder / "max_freq");
      settings["clocks"] = is_pinned ? "pinned" : read_value(folder / "governor");
    }
  }
  return settings;
}

}  // namespace tuneyard::cuda
