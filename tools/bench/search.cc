// How near each strategy gets to the optimum of spaces that were measured on real GPUs.
// docs/performance.md has the method.
#include <algorithm>
#include <array>
#include <cstdio>
#include <future>
#include <thread>

#include "runtime/formats/recorded_file.h"
#include "support/error.h"
#include "support/numbers.h"
#include "support/text.h"

namespace tuneyard {
namespace {

constexpr int kSeeds = 100;
/// It is in the published set only as a source for the other GEMM.
constexpr std::string_view kOnlyForSeeding = "gemm-rtx2080ti";

/// From a file called KERNEL-GPU.csv.
struct Subject {
  std::string name;
  std::shared_ptr<const RecordedSpace> recorded;

  std::string kernel() const { return name.substr(0, name.rfind('-')); }
  bool is_amd() const {
    const std::string gpu = name.substr(name.rfind('-') + 1);
    return gpu.starts_with("mi") || gpu.starts_with('w') || gpu.starts_with("rx");
  }
};

double score(const Subject& subject, const ReplaySettings& settings,
             const std::vector<Observation>& related = {}) {
  std::vector<std::future<double>> sums(std::max(std::thread::hardware_concurrency(), 1U));
  for (size_t first = 0; first < sums.size(); ++first) {
    sums[first] = std::async(std::launch::async, [&, first, each = settings]() mutable {
      double sum = 0;
      for (each.seed = first; each.seed < kSeeds; each.seed += sums.size()) {
        if (const auto best = replay(*subject.recorded, each, related).best.seconds)
          sum += subject.recorded->optimum_seconds() / *best;
      }
      return sum;
    });
  }
  double sum = 0;
  for (std::future<double>& each : sums) sum += each.get();
  return sum / kSeeds;
}

using Scores = std::map<std::string, double>;

double print_row(const std::string& title, const Scores& scores) {
  double sum = 0;
  std::string cells;
  for (const auto& [name, value] : scores) {
    sum += value;
    cells += fmt::format(" {:.3f} |", value);
  }
  fmt::print("| {} | {:.3f} |{}\n", title, sum / count_of(scores), cells);
  std::fflush(stdout);
  return sum / count_of(scores);
}

/// Returns whether the default strategy meets its targets, and its scores after 100 trials.
std::pair<bool, Scores> compare_strategies(const std::vector<Subject>& subjects) {
  std::string header = "| Strategy, trials | Mean |";
  std::string rule = "|---|---|";
  for (const Subject& subject : subjects) {
    if (subject.name == kOnlyForSeeding) continue;
    header += " " + subject.name + " |";
    rule += "---|";
  }
  fmt::print("{}\n{}\n", header, rule);
  const std::string usual = strategy_names()[0];
  std::pair<bool, Scores> result{true, {}};
  for (const auto& [settings, target] :
       std::vector<std::pair<ReplaySettings, double>>{{{"random", 0, 50}, 0},
                                                      {{"random", 0, 100}, 0},
                                                      {{"genetic", 0, 50}, 0},
                                                      {{"genetic", 0, 100}, 0},
                                                      {{"genetic", 0, 200}, 0},
                                                      {{usual, 0, 50}, 0.91},
                                                      {{usual, 0, 100, 8}, 0.95},
                                                      {{usual, 0, 100}, 0.97}}) {
    for (const Subject& subject : subjects) {
      if (subject.name != kOnlyForSeeding) result.second[subject.name] = score(subject, settings);
    }
    const std::string title = fmt::format(
        "{}, {}{}", settings.strategy, settings.trials,
        settings.in_flight > 1 ? fmt::format(", {} in flight", settings.in_flight) : "");
    result.first = print_row(title, result.second) >= target && result.first;
  }
  return result;
}

bool compare_seeding(const std::vector<Subject>& subjects, Scores unseeded) {
  constexpr double kLeastWithKin = 0.9;
  fmt::print("\n| Space | Seeded from | Trials | Score | With no seed |\n|---|---|---|---|---|\n");
  bool passes = true;
  for (const bool is_kin : {true, false}) {
    const int64_t trials = is_kin ? 25 : 100;
    std::array<double, 2> sums{};
    int pairs = 0;
    for (const Subject& target : subjects) {
      for (const Subject& source : subjects) {
        if (&source == &target || source.kernel() != target.kernel() ||
            (source.is_amd() == target.is_amd()) != is_kin)
          continue;
        const ReplaySettings settings{.trials = trials};
        const double seeded =
            score(target, settings, source.recorded->observations_in(target.recorded->space()));
        const double alone = !is_kin && unseeded.contains(target.name) ? unseeded[target.name]
                                                                       : score(target, settings);
        fmt::print("| {} | {} | {} | {:.3f} | {:.3f} |\n", target.name, source.name, trials, seeded,
                   alone);
        sums = {sums[0] + seeded, sums[1] + alone};
        ++pairs;
      }
    }
    if (pairs == 0) continue;
    fmt::print("| Mean | {} vendor | {} | {:.3f} | {:.3f} |\n", is_kin ? "the same" : "the other",
               trials, sums[0] / pairs, sums[1] / pairs);
    passes = passes && sums[0] >= (is_kin ? kLeastWithKin * pairs : sums[1]);
  }
  return passes;
}

bool compare(const Path& folder) {
  std::vector<Subject> subjects;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const Path& file = entry.path();
    if (file.extension() == ".csv") subjects.push_back({file.stem(), read_recorded_space(file)});
  }
  if (subjects.empty()) throw Error("{} has no .csv file", folder.string());
  std::ranges::sort(subjects, {}, &Subject::name);
  auto [passes, scores] = compare_strategies(subjects);
  return compare_seeding(subjects, std::move(scores)) && passes;
}

}  // namespace
}  // namespace tuneyard

int main(int count, char** words) {
  try {
    if (count != 2) throw tuneyard::Error("usage: bench-search FOLDER");
    return tuneyard::compare(words[1]) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  }
}
