// The commands tune and query.
#include <nlohmann/json.hpp>

#include <algorithm>

#include "tools/cli/answers.h"
#include "tools/cli/arguments.h"
#include "tools/cli/output.h"

namespace tuneyard::cli {
namespace {

Text add_t4(const Parser& parser) {
  return parser.text("--t4", "FILE", "Also write every stored trial there, in the T4 format");
}

struct QueryArguments : CommonArguments {
  WorkloadArguments workload = add_workload(parser);
  Text device = add_device(parser);
  Text timing = add_timing(parser);
  Text t4 = add_t4(parser);
};

struct TuneArguments : CommonArguments {
  WorkloadArguments workload = add_workload(parser);
  Text device = add_device(parser);
  BudgetArguments budget{parser};
  Flag detach = parser.flag("--detach", "Print the job's number and return; see 'tuneyard wait'");
  Text seed = parser.text("--seed", "N", "For the search and the made-up inputs", {.initial = "0"});
  Text strategy = add_strategy(parser);
  Text timing = add_timing(parser);
  Text t4 = add_t4(parser);
};

JobRequest tuning_request(const TuneArguments& arguments) {
  JobRequest request =
      query_for(arguments.workload.read(!arguments.t4.empty()), arguments.device, arguments.timing);
  std::optional<Budget> budget = budget_of(arguments.budget, request.workload);
  if (!budget) budget = make_tunable(request.workload)->stated_budget();
  request.mode = budget ? JobRequest::Mode::Resume : JobRequest::Mode::Tune;
  if (arguments.budget.retune) request.mode = JobRequest::Mode::Retune;
  if (budget) request.budget = *budget;
  request.priority = priority_of(arguments.budget);
  request.patience = duration_or_zero(arguments.budget.patience);
  request.seed = whole_number(arguments.seed, "--seed", 0, INT64_MAX);
  request.strategy = arguments.strategy;
  return request;
}

Exit detach(const TuneArguments& arguments, const JobRequest& request) {
  if (!arguments.t4.empty())
    throw InputError("--t4 does not go with --detach; give it to 'tuneyard query' afterwards");
  check_aloud(request.workload, arguments);
  const uint64_t number = detach_job(client_settings(arguments), request);
  print_result(arguments.json, {{"id", number}}, std::to_string(number));
  return Exit::Done;
}

Exit tune(const TuneArguments& arguments) {
  const JobRequest request = tuning_request(arguments);
  return arguments.detach ? detach(arguments, request)
                          : exit_for(run_and_print(arguments, request, arguments.t4));
}

Exit query(const QueryArguments& arguments) {
  const JobRequest request =
      query_for(arguments.workload.read(!arguments.t4.empty()), arguments.device, arguments.timing);
  const std::vector<Answer> answers = run_and_print(arguments, request, arguments.t4);
  return std::ranges::all_of(answers, &Answer::cached) ? Exit::Done : Exit::Miss;
}

}  // namespace

void add_tune(const Parser& parser) {
  parser.command(
      "tune", tune, "Find a kernel's fastest mapping options or a model's plan, and cache them",
      "tuneyard tune examples/matmul.tc --size M=256,K=256,N=256\n"
      "tuneyard tune examples/templates/transpose.toml\n"
      "tuneyard tune model.pt2 --scalar objective=memory\n"
      "tuneyard tune examples/suite/kernels.tc --entry softmax --size N=1024,D=1024 --time 30s");
  parser.command("query", query, "Show the cached winner, or why there is none; never measures",
                 "tuneyard query examples/matmul.tc --size M=256,K=256,N=256 --json");
}

}  // namespace tuneyard::cli
