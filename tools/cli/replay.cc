#include <nlohmann/json.hpp>

#include "runtime/recorded_file.h"
#include "support/text.h"
#include "tools/cli/commands.h"
#include "tools/cli/output.h"
#include "tools/cli/request.h"
#include "tuner/budget.h"

namespace tuneyard::cli {

Exit replay(const Arguments& arguments) {
  constexpr int64_t kMostInFlight = 4096;
  check_strategy(arguments.strategy);
  const ReplaySettings settings{
      arguments.strategy,
      static_cast<uint64_t>(whole_number(arguments.seed, "--seed", 0, INT64_MAX)),
      whole_number(arguments.trials.value_or("100"), "--trials", 1, Budget::kAnyTrials),
      static_cast<int>(whole_number(arguments.in_flight, "--in-flight", 1, kMostInFlight))};
  const auto recorded = read_recorded_space(arguments.file);
  std::vector<Observation> related;
  if (!arguments.path.empty()) {
    related = read_recorded_space(arguments.path)->observations_in(recorded->space());
    if (related.empty())
      throw InputError("{} has nothing in common with {}", arguments.path, arguments.file);
  }

  const Replayed result = tuneyard::replay(*recorded, settings, related);
  const std::optional<double> best = result.best.seconds;
  const double optimum = recorded->optimum_seconds();
  const Options options = best ? recorded->space().options_at(result.best.point) : Options();
  if (arguments.json) {
    print_document({{"best_ms", or_null(1e3 * best.value_or(0))},
                    {"trials", result.trials},
                    {"failed", result.failures},
                    {"optimum_ms", 1e3 * optimum},
                    {"score", best ? optimum / *best : 0},
                    {"converged", result.has_converged},
                    {"options", to_json(options)}});
    return best ? Exit::Done : Exit::Failed;
  }
  if (!best) throw Error("all of the {} failed", counted(result.trials, "trial"));
  say(arguments.file);
  row("best", fmt::format("{}, which scores {:.3f} against the optimum of {}",
                          format_seconds(*best), optimum / *best, format_seconds(optimum)));
  row("trials", fmt::format("{}, {} failed{}", result.trials, result.failures,
                            result.has_converged ? "; it has converged" : ""));
  print_options("options", options);
  return Exit::Done;
}

}  // namespace tuneyard::cli
