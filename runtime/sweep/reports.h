// A sweep's rows for people, for scripts and for CI systems.
#pragma once

#include "runtime/sweep/sweep.h"
#include "tunable/options_json.h"

namespace tuneyard {

/// As in "3 steady, 1 regressed".
std::string tally_of(const std::vector<SweepRow>& rows);

std::string markdown_report(const std::vector<SweepRow>& rows);
Json json_report(const std::vector<SweepRow>& rows);
std::string junit_report(const std::vector<SweepRow>& rows);

}  // namespace tuneyard
