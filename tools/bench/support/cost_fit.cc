#include "tools/bench/support/cost_fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/gpu/option_space.h"
#include "runtime/formats/recorded_file.h"
#include "support/text.h"
#include "tools/conformance/record.h"

namespace tuneyard::bench {
namespace {

using gpu::CostWeights;

constexpr size_t kFewestSchedules = 10;

constexpr auto kWeightFields = std::to_array<std::pair<const char*, double CostWeights::*>>({
    {"launch", &CostWeights::launch},
    {"block", &CostWeights::block},
    {"memory_latency", &CostWeights::memory_latency},
    {"shared_latency", &CostWeights::shared_latency},
    {"instruction", &CostWeights::instruction},
    {"instruction_latency", &CostWeights::instruction_latency},
    {"dependence", &CostWeights::dependence},
    {"transaction", &CostWeights::transaction},
    {"fragment", &CostWeights::fragment},
    {"cache_byte", &CostWeights::cache_byte},
    {"memory_byte", &CostWeights::memory_byte},
    {"lesser_units", &CostWeights::lesser_units},
    {"lesser_bound", &CostWeights::lesser_bound},
});

/// Less their mean. Equal values share a rank.
std::vector<double> ranks_of(const std::vector<double>& values) {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  std::vector<double> ranks;
  ranks.reserve(values.size());
  for (const double value : values) {
    const auto [first, end] = std::ranges::equal_range(sorted, value);
    ranks.push_back(real((first - sorted.begin()) - (sorted.end() - end)) / 2);
  }
  return ranks;
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// A table has text where options have true and false.
std::optional<Point> point_in(const Space& space, Options options) {
  for (auto& [name, value] : options) {
    if (const std::string text = lowercase(to_string(value)); text == "true" || text == "false")
      value = text == "true";
  }
  return space.try_point_of(options);
}

}  // namespace

std::vector<MeasuredWorkload> read_measured_workloads(const Path& folder) {
  const auto record = conformance::Record::read(folder);
  std::vector<MeasuredWorkload> all;
  for (const auto& [name, workload] : record.workloads) {
    const Kernel kernel = analyse(workload).kernel;
    MeasuredWorkload measured{
        name, replace_all(replace_all(kernel.name, "_bfloat16", ""), "_float16", ""),
        gpu::Target::of(record.hardware)};
    const gpu::Lowered lowered(kernel, measured.target);
    const auto options = gpu::option_space(lowered);
    const auto table = read_recorded_space(folder / (name + ".csv"));
    for (const auto& [row, seconds] : table->times()) {
      const auto point = point_in(options.space(), table->space().options_at(row));
      if (!seconds || !point) continue;
      measured.launches.push_back(launches_of(lowered, options.schedule_at(*point)));
      measured.seconds.push_back(*seconds);
    }
    if (measured.seconds.size() >= kFewestSchedules) all.push_back(std::move(measured));
  }
  return all;
}

FitScore score(const MeasuredWorkload& workload, const CostWeights& weights) {
  std::vector<double> predicted(workload.seconds.size());
  for (size_t i = 0; i < predicted.size(); ++i)
    predicted[i] = total_cycles(workload.launches[i], workload.target, weights);
  const std::vector<double> a = ranks_of(predicted);
  const std::vector<double> b = ranks_of(workload.seconds);
  const double scale = std::sqrt(dot(a, a) * dot(b, b));
  return {scale > 0 ? dot(a, b) / scale : 0,
          std::ranges::min(workload.seconds) /
              workload.seconds[std::ranges::min_element(predicted) - predicted.begin()]};
}

// Ranks have no gradient, so each weight in turn is scaled up and down. A weight pays for straying
// from its round figure, or those that the record says little about would drift.
CostWeights fit_weights(std::span<const MeasuredWorkload* const> workloads) {
  constexpr double kPriceOfStraying = 5e-4;
  const auto merit_of = [&](const CostWeights& weights) {
    double merit = 0;
    for (const MeasuredWorkload* each : workloads)
      merit += score(*each, weights).rank_correlation / real(std::ssize(workloads));
    for (const auto& [name, field] : kWeightFields)
      merit -= kPriceOfStraying * std::pow(std::log(weights.*field / CostWeights{}.*field), 2);
    return merit;
  };
  CostWeights best;
  double best_merit = merit_of(best);
  for (const double step : {2.0, 1.4, 1.15}) {
    for (bool has_improved = true; std::exchange(has_improved, false);) {
      for (const auto& [name, field] : kWeightFields) {
        for (const double factor : {step, 1 / step}) {
          CostWeights changed = best;
          changed.*field *= factor;
          const double merit = merit_of(changed);
          if (merit <= best_merit) continue;
          best = changed;
          best_merit = merit;
          has_improved = true;
        }
      }
    }
  }
  return best;
}

std::span<const std::pair<const char*, double CostWeights::*>> weight_fields() {
  return kWeightFields;
}

}  // namespace tuneyard::bench
