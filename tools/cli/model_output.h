// What commands write of a model and of its plan.
#pragma once

#include "protocol/job.h"
#include "runtime/report/wording.h"
#include "tools/cli/arguments.h"

namespace tuneyard::cli {

using report::choices_of;

/// Whether a plan's time was measured, and what it beat. For a kernel, an empty object.
Json ranking_of(const Winner& winner);

/// Nothing for a kernel. With a `graph`, it names the regions' operators.
void print_plan(const Winner& winner, const graph::Graph* graph);

/// Its inputs, outputs, weights and operators, as text or as JSON.
void print_graph(const Analysis& analysis, const Arguments& arguments);

}  // namespace tuneyard::cli
