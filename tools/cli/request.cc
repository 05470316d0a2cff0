#include "tools/cli/request.h"

#include "executor/plan/directions.h"
#include "ir/limits.h"
#include "ir/workload_file.h"
#include "support/process.h"
#include "support/text.h"
#include "tools/cli/output.h"

namespace tuneyard::cli {
namespace {

std::vector<std::string> split_at_commas(const std::vector<std::string>& lists) {
  std::vector<std::string> items = split(join(lists, ","), ',');
  std::erase(items, "");
  return items;
}

}  // namespace

ClientSettings client_settings(const Arguments& arguments) {
  // The local coordinator and its worker ignore the services that their user has named.
  if (arguments.on_demand)
    return {.cache = CacheFolder(arguments.cache), .program = own_executable()};
  ClientSettings settings =
      settings_from({arguments.cache, arguments.coordinator, arguments.insecure, arguments.key,
                     arguments.coordinator_key, arguments.redis},
                    own_executable());
  settings.lookup_seconds = parse_duration(arguments.lookup_timeout);
  return settings;
}

std::optional<RedisAddress> redis_of(const Arguments& arguments) {
  // What one user's local coordinator finds is not for it to publish to a team.
  return arguments.on_demand ? std::nullopt : redis_from(arguments.redis);
}

std::optional<Budget> budget_of(const Arguments& arguments, const Workload& workload) {
  if (!arguments.level && !arguments.trials && !arguments.time) return std::nullopt;
  Budget budget;
  if (arguments.level) {
    const int64_t level = whole_number(*arguments.level, "--level", 0, kHighestLevel);
    budget = budget_of_level(level, workload.is_graph());
  }
  if (budget.trials == 0 && (arguments.trials || arguments.time))
    throw InputError("--level 0 never measures, so it does not go with --trials or --time");
  if (arguments.trials)
    budget.trials = whole_number(*arguments.trials, "--trials", 0, Budget::kAnyTrials);
  if (arguments.time) budget.seconds = parse_duration(*arguments.time);
  return budget;
}

int32_t priority_of(const Arguments& arguments) {
  constexpr int kMost = 1'000'000;
  return static_cast<int32_t>(whole_number(arguments.priority, "--priority", -kMost, kMost));
}

double duration_or_zero(const std::optional<std::string>& text) {
  return text ? parse_duration(*text) : 0;
}

void refuse_model(const Arguments& arguments, std::string_view what, std::string_view instead) {
  if (lowercase(Path(arguments.file).extension().string()) == ".pt2")
    throw InputError("{} does not take a model, and {} is one; {}", what, arguments.file, instead);
}

Workload workload_of(const Arguments& arguments) {
  if (!arguments.sizes.empty())
    refuse_model(arguments, "--size", "export it again with inputs of those sizes");
  if (!arguments.values.empty())
    refuse_model(arguments, "--values",
                 "its inputs are made up like those that it was exported with");
  if (!arguments.entry.empty()) refuse_model(arguments, "--entry", "leave that out");
  if (!arguments.t4.empty())
    refuse_model(arguments, "--t4", "the format has no way to state a plan, which --json gives");
  Workload workload = read_workload(arguments.file);
  workload.entry = arguments.entry;
  workload.scalars = named_values(split_at_commas(arguments.scalars), "--scalar", "s=2");
  plan::tidy_scalars(workload);
  workload.values = named_values(split_at_commas(arguments.values), "--values", "Ids=0:1000");
  for (const auto& [name, text] :
       named_values(split_at_commas(arguments.sizes), "--size", "M=128,K=32")) {
    workload.sizes[name] = whole_number(text, "the size " + name, 1, kMaxExtent);
  }
  return workload;
}

Analysis analyse_aloud(const Workload& workload, const Arguments& arguments) {
  Analysis analysis = analyse(workload);
  for (const std::string& warning : analysis.warnings) {
    if (!arguments.quiet) tell(warning);
  }
  return analysis;
}

JobRequest query_for(Workload workload, const Arguments& arguments) {
  JobRequest request{std::move(workload), arguments.device, timing_of(arguments),
                     JobRequest::Mode::Query};
  request.budget = budget_of_level(kDefaultLevel, request.workload.is_graph());
  return request;
}

Timing timing_of(const Arguments& arguments) {
  return timing_named(arguments.timing).value_or(Timing::Warm);
}

std::map<std::string, std::string> named_values(const std::vector<std::string>& items,
                                                std::string_view flag, std::string_view example) {
  std::map<std::string, std::string> values;
  for (const std::string_view item : items) {
    const size_t equals = item.find('=');
    const std::string_view name = trim(item.substr(0, equals));
    if (equals == std::string::npos || name.empty())
      throw InputError("{0} takes NAME=VALUE, as in {0} {1}, not '{2}'", flag, example, item);
    if (!values.emplace(name, trim(item.substr(equals + 1))).second)
      throw InputError("{} gives {} twice", flag, name);
  }
  return values;
}

int64_t whole_number(const std::string& text, std::string_view flag, int64_t least, int64_t most) {
  const auto number = parse_integer(text);
  if (number && *number >= least && *number <= most) return *number;
  throw InputError("{} must be a whole number from {} to {}, not '{}'", flag, least, most, text);
}

}  // namespace tuneyard::cli
