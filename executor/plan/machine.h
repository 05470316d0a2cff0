// The devices that a plan may use.
#pragma once

#include <string>
#include <vector>

#include "kernels/local_device.h"

namespace tuneyard::plan {

struct Place {
  std::string name;  ///< "cpu", "cuda:0" or "hip:1".
  /// It has no back end for the host of a GPU that was asked for alone, which could be any CPU.
  HardwareClass hardware;
  bool has_library = true;

  bool is_known() const { return !hardware.backend.empty(); }
  bool is_gpu() const { return hardware.is_gpu(); }
  bool operator==(const Place&) const = default;
};

inline constexpr int kHost = 0;

/// The CPU comes first.
using Machine = std::vector<Place>;

/// `device`, with its host if it is a GPU.
Machine machine_of(const Device& device);

/// Where a tensor that was captured on `device` lies: there, else on the first GPU, else the host.
int place_for(const Machine& machine, const std::string& device);

std::string name_of(const LocalDevice& device);

/// The CPU, and if `with_gpus` every GPU whose driver works. They have no `compiler`.
std::vector<LocalDevice> devices_here(bool with_gpus);

/// For each place that `is_used`, a device among `here` of its class: its namesake if that is one.
/// The others get an empty one. Throws Error if one is missing.
std::vector<LocalDevice> locate(const Machine& machine, const std::vector<bool>& is_used,
                                std::vector<LocalDevice> here);

}  // namespace tuneyard::plan
