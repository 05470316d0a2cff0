#include "tools/cli/arguments.h"

#include "ir/limits.h"
#include "support/process.h"
#include "support/text.h"
#include "tools/cli/output.h"
#include "tunable/hardware.h"
#include "tunable/tunable.h"
#include "tuner/strategy.h"

namespace tuneyard::cli {
namespace {

std::vector<std::string> split_at_commas(const std::vector<std::string>& lists) {
  std::vector<std::string> items = split(join(lists, ","), ',');
  std::erase(items, "");
  return items;
}

}  // namespace

ClientSettings client_settings(const CommonArguments& arguments) {
  return settings_from({arguments.cache, arguments.coordinator, arguments.insecure, arguments.key,
                        arguments.coordinator_key, arguments.redis},
                       own_executable());
}

LogLevel log_level(const CommonArguments& arguments, LogLevel usual) {
  if (arguments.verbose) return LogLevel::Debug;
  return arguments.quiet ? LogLevel::Error : usual;
}

std::optional<Budget> budget_of(const BudgetArguments& arguments, const Workload& workload) {
  if (!arguments.level && !arguments.trials && !arguments.time) return std::nullopt;
  Budget budget;
  if (arguments.level) {
    const int64_t level = whole_number(*arguments.level, "--level", 0, kHighestLevel);
    budget = budget_of_level(level, kind_of(workload).is_planned);
  }
  if (budget.trials == 0 && (arguments.trials || arguments.time))
    throw InputError("--level 0 never measures, so it does not go with --trials or --time");
  if (arguments.trials)
    budget.trials = whole_number(*arguments.trials, "--trials", 0, Budget::kAnyTrials);
  if (arguments.time) budget.seconds = parse_duration(*arguments.time);
  return budget;
}

int32_t priority_of(const BudgetArguments& arguments) {
  constexpr int kMost = 1'000'000;
  return static_cast<int32_t>(whole_number(arguments.priority, "--priority", -kMost, kMost));
}

double duration_or_zero(const std::optional<std::string>& text) {
  return text ? parse_duration(*text) : 0;
}

WorkloadArguments add_workload(const Parser& parser, bool has_sizes) {
  static const std::vector<std::string> none;
  return {parser.text("file", "FILE",
                      "A kernel (.tc), a template (.toml, or T1's .json), a model (.pt2) or a "
                      "recorded launch (.launch)",
                      {.required = true}),
          parser.text("--entry", "NAME", "The def, if the file has several"),
          parser.list("--scalar", "s=2,...",
                      "Values of scalar inputs; for a model, objective=memory and the like"),
          has_sizes ? parser.list("--size", "M=128,...", "Values of the sizes") : none,
          has_sizes
              ? parser.list("--values", "Ids=0:1000,...", "Ranges to draw made-up inputs from")
              : none};
}

void WorkloadArguments::refuse_model(std::string_view what, std::string_view instead) const {
  if (lowercase(Path(file).extension().string()) == ".pt2")
    throw InputError("{} does not take a model, and {} is one; {}", what, file, instead);
}

Workload WorkloadArguments::read(bool for_t4) const {
  if (!sizes.empty()) refuse_model("--size", "export it again with inputs of those sizes");
  if (!values.empty())
    refuse_model("--values", "its inputs are made up like those that it was exported with");
  if (!entry.empty()) refuse_model("--entry", "leave that out");
  if (for_t4) refuse_model("--t4", "the format has no way to state a plan, which --json gives");
  Workload workload = read_workload(file);
  workload.entry = entry;
  workload.scalars = named_values(split_at_commas(scalars), "--scalar", "s=2");
  normalise(workload);
  workload.values = named_values(split_at_commas(values), "--values", "Ids=0:1000");
  for (const auto& [name, text] : named_values(split_at_commas(sizes), "--size", "M=128,K=32")) {
    workload.sizes[name] = whole_number(text, "the size " + name, 1, kMaxExtent);
  }
  return workload;
}

std::shared_ptr<const Tunable> check_aloud(const Workload& workload,
                                           const CommonArguments& arguments) {
  std::shared_ptr<const Tunable> tunable = make_tunable(workload);
  for (const std::string& warning : tunable->summary().warnings) {
    if (!arguments.quiet) tell(warning);
  }
  return tunable;
}

Text add_device(const Parser& parser) {
  return parser.text("--device", "D",
                     "cpu, cuda, hip, an architecture, a part of a device's name, a label, or all",
                     {.initial = "all", .suggestions = backend_names()});
}

Text add_strategy(const Parser& parser) {
  return parser.text("--strategy", "S",
                     "One of " + join(strategy_names()) + "; the first is the default",
                     {.suggestions = strategy_names()});
}

Text add_timing(const Parser& parser, const char* help) {
  return parser.text("--timing", "MODE", help, {.choices = {"warm", "cold"}});
}

JobRequest query_for(Workload workload, const std::string& device, const std::string& timing) {
  JobRequest request{std::move(workload), device, timing_of(timing), JobRequest::Mode::Query};
  request.budget = budget_of_level(kDefaultLevel, kind_of(request.workload).is_planned);
  return request;
}

Timing timing_of(const std::string& text) { return timing_named(text).value_or(Timing::Warm); }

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
