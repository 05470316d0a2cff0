// Runs a plan on this machine beside LibTorch alone, to see how far each of its values strays and
// when each step runs. That is done in a child process, since generated code may crash.
#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

namespace tuneyard::plan {
struct ChosenPlan;
}  // namespace tuneyard::plan

namespace tuneyard::explorer {

/// The hidden command that calls `serve_plan_check`.
inline constexpr const char* kPlanCheckCommand = "check-plan";

struct PlanCheck {
  /// Of a value that a region writes. Errors are infinite for a NaN that should not be there.
  struct Deviation {
    int value = 0;
    double absolute = 0;  ///< The largest.
    double relative = 0;  ///< That, over the largest magnitude that is expected.
    std::string fault;    ///< Empty if it is within the tolerance that workers hold plans to.
  };

  std::vector<Deviation> deviations;
  std::vector<std::pair<double, double>> spans;  ///< By step: its start and end, in a typical call.
};

/// `program` is the tuneyard executable, and `binaries` the folder of compiled kernels. Throws
/// Error, also if this machine lacks the plan's hardware.
PlanCheck run_plan_check(const std::string& graph_text, const plan::ChosenPlan& chosen,
                         const std::string& program, const std::filesystem::path& binaries,
                         const std::stop_token& stop);

/// The child's side. Throws Error.
void serve_plan_check(const std::filesystem::path& folder);

}  // namespace tuneyard::explorer
