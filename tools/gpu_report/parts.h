// The parts of a report. Each gives a JSON document, and ends within `kPartSeconds`.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/local_device.h"
#include "runtime/sweep/manifest.h"
#include "support/json.h"

namespace tuneyard::gpu_report {

inline constexpr double kPartSeconds = 540;

struct Settings {
  LocalDevice device;
  std::string program;  ///< The tuneyard executable.
  Path share;           ///< Has the suite, and the scripts for PyTorch.
  Path cache;
  std::string python = "python3";
  double check_seconds = 180;
  double tune_seconds = 25;    ///< For each kernel.
  double model_seconds = 120;  ///< For each model.
  int schedules = 300;         ///< To record of each kernel.
  int interrupt = -1;          ///< Turns readable to end the part early.

  /// Then no time is a GPU's, and none is reported.
  bool is_emulated() const { return device.matches("emulated"); }
};

struct Part {
  enum class Kind : uint8_t { Correctness, Kernels, LargeKernels, Model, Triton };

  Kind kind = Kind::Correctness;
  std::vector<SweepCase> workloads;

  /// Whether Python makes and tunes its workloads, of which only the names are known here.
  bool is_pythons() const { return kind == Kind::Model || kind == Kind::Triton; }
};

/// Holds the device to the interpreter: arithmetic, the suite at small sizes, and then random
/// programs for the rest of `check_seconds`.
Json check_correctness(const Settings& settings);

/// Tunes each workload, and then checks it against PyTorch and races that, if it is here.
Json tune_and_race(const Settings& settings, const Part& part);

/// Adds the part's share to the record in `folder`. Returns whether nothing was wrong.
bool record(const Settings& settings, const Part& part, const Path& folder,
            const std::string& command);

/// Whether a part's document shows it complete, with nothing wrong.
bool has_passed(const Json& part);

/// Markdown, from the documents of the parts. A part that has not run is null.
std::string to_markdown(const std::vector<Json>& parts);

}  // namespace tuneyard::gpu_report
