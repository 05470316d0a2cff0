// The commands tune and query.
#include <nlohmann/json.hpp>

#include <algorithm>

#include "ir/template/template.h"
#include "tools/cli/answers.h"
#include "tools/cli/commands.h"
#include "tools/cli/output.h"
#include "tools/cli/request.h"

namespace tuneyard::cli {
namespace {

std::optional<Budget> stated_budget(const Workload& workload) {
  const templates::Template stated = templates::read_template(workload);
  if (stated.trials == 0 && stated.seconds == 0) return std::nullopt;
  Budget budget;
  if (stated.trials > 0) budget.trials = stated.trials;
  if (stated.seconds > 0) budget.seconds = stated.seconds;
  return budget;
}

JobRequest tuning_request(const Arguments& arguments) {
  JobRequest request = query_for(workload_of(arguments), arguments);
  std::optional<Budget> budget = budget_of(arguments, request.workload);
  if (!budget && request.workload.is_template()) budget = stated_budget(request.workload);
  request.mode = budget ? JobRequest::Mode::Resume : JobRequest::Mode::Tune;
  if (arguments.retune) request.mode = JobRequest::Mode::Retune;
  if (budget) request.budget = *budget;
  request.priority = priority_of(arguments);
  request.patience = duration_or_zero(arguments.patience);
  request.seed = whole_number(arguments.seed, "--seed", 0, INT64_MAX);
  request.strategy = arguments.strategy;
  return request;
}

Exit detach(const Arguments& arguments, const JobRequest& request) {
  if (!arguments.t4.empty())
    throw InputError("--t4 does not go with --detach; give it to 'tuneyard query' afterwards");
  analyse_aloud(request.workload, arguments);
  const uint64_t number = detach_job(client_settings(arguments), request);
  if (arguments.json) {
    print_document({{"id", number}});
  } else {
    say(std::to_string(number));
  }
  return Exit::Done;
}

}  // namespace

Exit tune(const Arguments& arguments) {
  const JobRequest request = tuning_request(arguments);
  return arguments.detach ? detach(arguments, request)
                          : exit_for(run_and_print(arguments, request));
}

Exit query(const Arguments& arguments) {
  const std::vector<Answer> answers =
      run_and_print(arguments, query_for(workload_of(arguments), arguments));
  return std::ranges::all_of(answers, &Answer::cached) ? Exit::Done : Exit::Miss;
}

}  // namespace tuneyard::cli
