// The commands tune and query.
#include <algorithm>

#include "support/interrupt.h"
#include "support/text.h"
#include "tools/cli/answers.h"
#include "tools/cli/commands.h"
#include "tools/cli/progress.h"
#include "tools/cli/request.h"

namespace tuneyard::cli {
namespace {

JobRequest tuning_request(const Arguments& arguments) {
  JobRequest request = query_for(workload_of(arguments), arguments);
  const bool has_budget = arguments.level || arguments.trials || arguments.time;
  request.mode = has_budget ? JobRequest::Mode::Resume : JobRequest::Mode::Tune;
  if (arguments.retune) request.mode = JobRequest::Mode::Retune;
  if (has_budget)
    request.budget =
        arguments.level
            ? budget_of_level(whole_number(*arguments.level, "--level", 0, kHighestLevel))
            : Budget{};
  if (request.budget.trials == 0 && (arguments.trials || arguments.time)) {
    throw InputError("--level 0 never measures, so it does not go with --trials or --time");
  }
  if (arguments.trials)
    request.budget.trials = whole_number(*arguments.trials, "--trials", 0, Budget::kAnyTrials);
  if (arguments.time) request.budget.seconds = parse_duration(*arguments.time);
  request.seed = whole_number(arguments.seed, "--seed", 0, INT64_MAX);
  request.strategy = arguments.strategy;
  return request;
}

std::vector<Answer> run_with_progress(const Arguments& arguments, const JobRequest& request) {
  ProgressDisplay display;
  JobObserver observer{.interrupt = catch_interrupts()};
  if (!arguments.quiet)
    observer.on_progress = [&](const message::Progress& progress) { display.show(progress); };
  return run_job(client_settings(arguments), request, observer);
}

std::vector<Answer> run_and_print(const Arguments& arguments, const JobRequest& request) {
  const Analysis analysis = analyse_aloud(request.workload, arguments);
  std::vector<Answer> answers = run_with_progress(arguments, request);
  print_answers(answers, request.workload, analysis.kernel, arguments);
  return answers;
}

}  // namespace

Exit tune(const Arguments& arguments) {
  const std::vector<Answer> answers = run_and_print(arguments, tuning_request(arguments));
  return std::ranges::all_of(answers, [](const Answer& answer) { return answer.error.empty(); })
             ? Exit::Done
             : Exit::Failed;
}

Exit query(const Arguments& arguments) {
  const std::vector<Answer> answers =
      run_and_print(arguments, query_for(workload_of(arguments), arguments));
  return std::ranges::all_of(answers, &Answer::cached) ? Exit::Done : Exit::Miss;
}

}  // namespace tuneyard::cli
