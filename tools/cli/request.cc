#include "tools/cli/request.h"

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

std::optional<Credentials> credentials_of(const Arguments& arguments) {
  const std::string own = flag_or_variable(arguments.key, "TUNEYARD_KEY");
  const std::string theirs =
      flag_or_variable(arguments.coordinator_key, "TUNEYARD_COORDINATOR_KEY");
  if (own.empty() && theirs.empty()) return std::nullopt;
  if (own.empty())
    throw InputError("a coordinator with a key needs yours too; name its file with --key");
  if (theirs.empty())
    throw InputError(
        "a key is of use only with the coordinator's; give that with --coordinator-key");
  return Credentials{KeyPair::read(own), read_public_key(theirs)};
}

}  // namespace

std::string flag_or_variable(const std::string& given, const char* variable) {
  return given.empty() ? environment(variable).value_or("") : given;
}

ClientSettings client_settings(const Arguments& arguments) {
  // The local coordinator's own worker ignores the one that its user has named.
  const std::string address =
      arguments.on_demand ? "" : flag_or_variable(arguments.coordinator, "TUNEYARD_COORDINATOR");
  return {CacheFolder(arguments.cache),
          address,
          arguments.insecure,
          own_executable(),
          address.empty() ? std::nullopt : credentials_of(arguments),
          redis_of(arguments),
          parse_duration(arguments.lookup_timeout)};
}

std::optional<RedisAddress> redis_of(const Arguments& arguments) {
  const std::string url = flag_or_variable(arguments.redis, "TUNEYARD_REDIS");
  // What one user's local coordinator finds is not for it to publish to a team.
  if (url.empty() || arguments.on_demand) return std::nullopt;
  return RedisAddress::parse(url);
}

std::optional<Budget> budget_of(const Arguments& arguments) {
  if (!arguments.level && !arguments.trials && !arguments.time) return std::nullopt;
  Budget budget;
  if (arguments.level)
    budget = budget_of_level(whole_number(*arguments.level, "--level", 0, kHighestLevel));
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

Workload workload_of(const Arguments& arguments) {
  Workload workload = read_workload(arguments.file);
  workload.entry = arguments.entry;
  workload.scalars = named_values(split_at_commas(arguments.scalars), "--scalar", "s=2");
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
  return {std::move(workload), arguments.device, timing_of(arguments), JobRequest::Mode::Query};
}

Timing timing_of(const Arguments& arguments) {
  return arguments.timing == "cold" ? Timing::Cold : Timing::Warm;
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
