// Fits the GPUs' cost model to a record, and scores it on the workloads that each fit left out.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "support/error.h"
#include "tools/bench/support/cost_fit.h"

namespace tuneyard::bench {
namespace {

gpu::CostWeights fit_without(const std::vector<MeasuredWorkload>& all, const std::string& family) {
  std::vector<const MeasuredWorkload*> others;
  for (const MeasuredWorkload& each : all) {
    if (each.family != family) others.push_back(&each);
  }
  if (others.empty()) throw InputError("the record needs timed schedules of two kernels or more");
  return fit_weights(others);
}

void run(const Path& folder) {
  const std::vector<MeasuredWorkload> all = read_measured_workloads(folder);
  const gpu::CostWeights fitted = fit_without(all, "");
  fmt::print(
      "Rank correlation with the measured times, and in brackets the best time over that of the "
      "model's first choice.\n\n| Workload | Schedules | In use | Fitted without it |\n"
      "|---|---|---|---|\n");
  const auto cells_of = [](const std::array<FitScore, 2>& scores) {
    std::string text;
    for (const FitScore& each : scores)
      text += fmt::format(" {:.3f} ({:.2f}) |", each.rank_correlation, each.first_choice);
    return text;
  };
  std::map<std::string, gpu::CostWeights> by_family;
  std::array<FitScore, 2> means{};
  size_t schedules = 0;
  for (const MeasuredWorkload& each : all) {
    if (!by_family.contains(each.family)) by_family[each.family] = fit_without(all, each.family);
    const std::array scores{score(each, {}), score(each, by_family[each.family])};
    fmt::print("| {} | {} |{}\n", each.name, each.seconds.size(), cells_of(scores));
    schedules += each.seconds.size();
    for (size_t i = 0; i < means.size(); ++i) {
      means[i].rank_correlation += scores[i].rank_correlation / real(std::ssize(all));
      means[i].first_choice += scores[i].first_choice / real(std::ssize(all));
    }
  }
  fmt::print("| Mean | {} in all |{}\n\nFitted to all:\n", schedules, cells_of(means));
  for (const auto& [name, field] : weight_fields())
    fmt::print("  .{} = {:.4g},\n", name, fitted.*field);
}

}  // namespace
}  // namespace tuneyard::bench

int main(int count, char** words) {
  try {
    if (count != 2) throw tuneyard::InputError("usage: ./dev bench cost-model RECORD");
    tuneyard::bench::run(words[1]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  }
}
