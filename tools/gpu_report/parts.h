// The parts of a report. Each gives a JSON document, and ends within `kPartSeconds`.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <span>
#include <string>
#include <vector>

#include "kernels/local_device.h"
#include "runtime/sweep/manifest.h"

namespace tuneyard::gpu_report {

using Json = nlohmann::ordered_json;

inline constexpr double kPartSeconds = 440;

struct Settings {
  LocalDevice device;
  std::string program;  ///< The tuneyard executable.
  Path share;           ///< Has the suite, and the script for PyTorch.
  Path cache;
  std::string python;
  double check_seconds = 0;
  double tune_seconds = 0;  ///< For each workload.
  int interrupt = -1;       ///< Turns readable to end the part early.

  /// Then no time is a GPU's, and none is recorded.
  bool is_emulated() const { return device.matches("emulated"); }
};

/// Holds the device to the interpreter: arithmetic, the suite at small sizes, and then random
/// programs for the rest of `check_seconds`.
Json check_correctness(const Settings& settings);

/// Tunes each workload, and then times it in PyTorch if that is here.
Json tune_and_compare(const Settings& settings, std::span<const SweepCase> workloads);

/// Whether a part's document shows it complete, with nothing wrong.
bool has_passed(const Json& part);

/// Markdown, from the documents of the parts. A part that has not run is null.
std::string write_up(const std::vector<Json>& parts);

}  // namespace tuneyard::gpu_report
