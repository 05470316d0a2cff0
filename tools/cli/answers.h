// Prints what tune and query found.
#pragma once

#include <vector>

#include "protocol/job.h"
#include "tools/cli/arguments.h"

namespace tuneyard::cli {

/// As text or as JSON, with each answer's error on stderr.
void print_answers(const std::vector<Answer>& answers, const Workload& workload,
                   const Kernel& kernel, const Arguments& arguments);

}  // namespace tuneyard::cli
