#include "tools/explorer/importance.h"

#include <algorithm>
#include <cmath>

#include "support/numbers.h"
#include "support/statistics.h"

namespace tuneyard::explorer {
namespace {

using Times = std::vector<double>;

/// Of their logarithms, from their mean.
double squared_deviations(const Times& times) {
  double mean = 0;
  for (const double each : times) mean += std::log(each) / count_of(times);
  double sum = 0;
  for (const double each : times) sum += std::pow(std::log(each) - mean, 2);
  return sum;
}

}  // namespace

std::vector<Importance> importance_of(const std::vector<TimedOptions>& trials) {
  std::map<std::string, std::map<OptionValue, Times>> by_option;
  for (const TimedOptions& trial : trials) {
    for (const auto& [name, value] : trial.options) by_option[name][value].push_back(trial.seconds);
  }
  std::vector<Importance> found;
  for (const auto& [name, by_value] : by_option) {
    if (by_value.size() < 2) continue;
    Importance& option = found.emplace_back(Importance{name});
    Times all;
    double within = 0;
    for (const auto& [value, times] : by_value) {
      option.levels.push_back({value, std::ssize(times), std::ranges::min(times), median(times)});
      all.insert(all.end(), times.begin(), times.end());
      within += squared_deviations(times);
    }
    const double total = squared_deviations(all);
    const int freedom = count_of(all) - count_of(by_value);
    if (freedom == 0 || total == 0) continue;
    const double adjusted = 1 - (within / freedom) / (total / (count_of(all) - 1));
    option.share = std::max(adjusted, 0.0) * count_of(all) / count_of(trials);
  }
  std::ranges::stable_sort(found, std::greater<>(), &Importance::share);
  return found;
}

}  // namespace tuneyard::explorer
