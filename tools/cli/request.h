// From what was typed to what the library takes. All of these throw InputError.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/client.h"
#include "tools/cli/arguments.h"

namespace tuneyard::cli {

ClientSettings client_settings(const Arguments& arguments);

std::optional<RedisAddress> redis_of(const Arguments& arguments);

/// Nothing if none was named. A level gives a model more than a kernel.
std::optional<Budget> budget_of(const Arguments& arguments, const Workload& workload);
int32_t priority_of(const Arguments& arguments);
double duration_or_zero(const std::optional<std::string>& text);

/// Reads the file, and those that it names.
Workload workload_of(const Arguments& arguments);

/// Throws if the file is a model, without the seconds that reading one takes. `what` does not take
/// one, and `instead` says what does.
void refuse_model(const Arguments& arguments, std::string_view what, std::string_view instead);

/// Also shows the warnings.
Analysis analyse_aloud(const Workload& workload, const Arguments& arguments);

Timing timing_of(const Arguments& arguments);

/// A request that never measures.
JobRequest query_for(Workload workload, const Arguments& arguments);

/// Splits the NAME=VALUE items that were given to `flag`.
std::map<std::string, std::string> named_values(const std::vector<std::string>& items,
                                                std::string_view flag, std::string_view example);

int64_t whole_number(const std::string& text, std::string_view flag, int64_t least, int64_t most);

}  // namespace tuneyard::cli
