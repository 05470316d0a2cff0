// Prints what a job found.
#pragma once

#include <vector>

#include "protocol/job.h"
#include "tools/cli/arguments.h"

namespace tuneyard::cli {

/// As text or as JSON, with each answer's error on stderr.
void print_answers(const std::vector<Answer>& answers, const Workload& workload,
                   const Analysis& analysis, const Arguments& arguments);

/// Runs the job with its progress shown, and Ctrl-C caught, and prints its answers.
std::vector<Answer> run_and_print(const Arguments& arguments, const JobRequest& request);

/// Done, unless one has an error.
Exit exit_for(const std::vector<Answer>& answers);

}  // namespace tuneyard::cli
