// Prints what a job found.
#pragma once

#include <vector>

#include "ir/graph/graph.h"
#include "protocol/job.h"
#include "tools/cli/arguments.h"

namespace tuneyard::cli {

/// As text or as JSON, with each answer's error on stderr.
void print_answers(const std::vector<Answer>& answers, const Tunable& tunable,
                   const CommonArguments& arguments);

/// Nothing for a kernel. With a `graph`, it names the regions' operators.
void print_plan(const Winner& winner, const graph::Graph* graph);

/// Runs the job with its progress shown, and Ctrl-C caught, and prints its answers. `t4` is a
/// file for every stored trial.
std::vector<Answer> run_and_print(const CommonArguments& arguments, const JobRequest& request,
                                  const Path& t4 = {});

/// Done, unless one has an error.
Exit exit_for(const std::vector<Answer>& answers);

}  // namespace tuneyard::cli
