// Runs a plan on this machine beside LibTorch alone, to see how far each of its values strays and
// when each step runs. That is done in a child process, since generated code may crash.
#pragma once

#include <filesystem>
#include <stop_token>
#include <string>

#include "support/json.h"

namespace tuneyard::plan {
struct ChosenPlan;
}  // namespace tuneyard::plan

namespace tuneyard::explorer {

/// The hidden command that calls `serve_plan_check`.
inline constexpr const char* kPlanCheckCommand = "check-plan";

/// `program` is the tuneyard executable, and `binaries` the folder of compiled kernels. Throws
/// Error, also if this machine lacks the plan's hardware. The result has two lists:
///
/// - `spans`: by step, its start and end in a typical call.
/// - `deviations`: for each `value` that a region writes, the largest `absolute` error; that over
///   the largest magnitude that is expected, as `relative`; and a `fault`, which is empty within
///   the tolerance that workers hold plans to. Errors are null for a NaN that should not be there.
Json run_plan_check(const std::string& graph_text, const plan::ChosenPlan& chosen,
                    const std::string& program, const std::filesystem::path& binaries,
                    const std::stop_token& stop);

/// The child's side. Throws Error.
void serve_plan_check(const std::filesystem::path& folder);

}  // namespace tuneyard::explorer
