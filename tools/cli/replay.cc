#include <nlohmann/json.hpp>

#include "runtime/formats/recorded_file.h"
#include "support/text.h"
#include "tools/cli/arguments.h"
#include "tools/cli/output.h"
#include "tunable/budget.h"

namespace tuneyard::cli {
namespace {

struct ReplayArguments : CommonArguments {
  Text file = parser.text("space", "SPACE.csv", "A column for each parameter, and time_ms",
                          {.required = true});
  OptionalText trials =
      parser.optional_text("--trials", "N", "How many rows it may see; 100 unless set");
  Text seed = parser.text("--seed", "N", "For the search", {.initial = "0"});
  Text strategy = add_strategy(parser);
  Text seed_from =
      parser.text("--seed-from", "OTHER.csv", "Start from the results on another device");
  Text in_flight =
      parser.text("--in-flight", "N", "How many trials are out at a time", {.initial = "1"});
};

Exit replay(const ReplayArguments& arguments) {
  constexpr int64_t kMostInFlight = 4096;
  check_strategy(arguments.strategy);
  const ReplaySettings settings{
      arguments.strategy,
      static_cast<uint64_t>(whole_number(arguments.seed, "--seed", 0, INT64_MAX)),
      whole_number(arguments.trials.value_or("100"), "--trials", 1, Budget::kAnyTrials),
      static_cast<int>(whole_number(arguments.in_flight, "--in-flight", 1, kMostInFlight))};
  const auto recorded = read_recorded_space(arguments.file);
  std::vector<Observation> related;
  if (!arguments.seed_from.empty()) {
    related = read_recorded_space(arguments.seed_from)->observations_in(recorded->space());
    if (related.empty())
      throw InputError("{} has nothing in common with {}", arguments.seed_from, arguments.file);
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

}  // namespace

void add_replay(const Parser& parser) {
  parser.command("replay", replay, "Search a space that has been measured before",
                 "tuneyard replay gemm-a100.csv --trials 50 --seed 1\n"
                 "tuneyard replay gemm-a100.csv --trials 25 --seed-from gemm-v100.csv");
}

}  // namespace tuneyard::cli
