// How a graph whose shapes vary is planned: at a few sizes, each as if it were the only one. Races
// between the neighbouring plans then find the sizes at which one takes over from the other.
#include <cmath>

#include "executor/plan/plan.h"
#include "ir/graph/sizes.h"
#include "kinds/graph/graph_tunable.h"
#include "planner/ranges.h"

namespace tuneyard {
namespace {

/// Each halves the gap in which a cut may lie.
constexpr int kBisections = 2;
constexpr double kRaceSeconds = 0.3;

class RangePlanner final : public Planner {
 public:
  RangePlanner(const GraphTunable& whole, Device device, const Budget& budget)
      : workload_(whole.workload()),
        graph_(*whole.graph()),
        device_(std::move(device)),
        budget_(budget),
        sizes_(sizes_to_tune_for(graph_, plan::PlanConfig::from_scalars(workload_.scalars))) {
    budget_.seconds /= real(std::ssize(sizes_));
    if (budget_.trials != Budget::kAnyTrials && budget_.trials > 0)
      budget_.trials = ceil_div(budget_.trials, std::ssize(sizes_));
    start_next_range(0);
  }

  Round next_round(const Progress& progress) override {
    while (current_) {
      Round round =
          current_->next_round({progress.spent_seconds - started_at_, progress.find_winner});
      if (!round.winner) return round;
      add_range(std::move(*round.winner));
      start_next_range(progress.spent_seconds);
    }
    Round round;
    for (size_t upper = 1; bisections_ < kBisections && upper < ranges_.size(); ++upper)
      race_at_cut(upper, round);
    ++bisections_;
    if (round.subtasks.empty()) round.winner = winner();
    return round;
  }

 private:
  struct PlannedRange {
    Winner winner;
    plan::ChosenPlan chosen;
    /// Its cut lies between these shares of the way from the sizes of the one before it.
    double low = 0;
    double high = 1;
    std::string fault;
  };

  std::shared_ptr<const GraphTunable> tunable_at(const Shape& sizes) const {
    Workload workload = workload_;
    workload.source.text = to_text(at_sizes(graph_, sizes));
    return std::make_shared<GraphTunable>(workload);
  }

  void start_next_range(double spent_seconds) {
    started_at_ = spent_seconds;
    current_ = started_ == sizes_.size()
                   ? nullptr
                   : tunable_at(sizes_[started_++])->typical_planner(device_, budget_);
  }

  void add_range(Winner winner) {
    plan::ChosenPlan chosen = plan::read_chosen_plan(winner.plan);
    if (chosen.plan.essence() == latest_essence_) return;
    latest_essence_ = chosen.plan.essence();
    chosen.plan.sizes = sizes_[started_ - 1];
    ranges_.push_back({std::move(winner), std::move(chosen)});
  }

  void race_at_cut(size_t upper, Round& round) {
    const plan::Plan& below = ranges_[upper - 1].chosen.plan;
    const plan::Plan& above = ranges_[upper].chosen.plan;
    const double middle = (ranges_[upper].low + ranges_[upper].high) / 2;
    const auto sizes = plan::sizes_between(graph_, below.sizes, above.sizes, middle);
    if (!sizes) return;
    Subtask race{.tunable = tunable_at(*sizes),
                 .hardware = device_.hardware,
                 .budget = {.seconds = kRaceSeconds},
                 .candidates = {{.plan = below.essence()}, {.plan = above.essence()}}};
    race.on_results = [this, upper, middle](const std::vector<Measurement>& results) {
      for (size_t i = 0; i < results.size(); ++i) {
        if (results[i].failure == Failure::WrongResult)
          ranges_[upper - 1 + i].fault = results[i].detail;
      }
      const double below_seconds = results[0].seconds().value_or(HUGE_VAL);
      const double above_seconds = results[1].seconds().value_or(HUGE_VAL);
      if (below_seconds < above_seconds) ranges_[upper].low = middle;
      if (above_seconds < below_seconds) ranges_[upper].high = middle;
    };
    round.subtasks.push_back(std::move(race));
  }

  /// It has the times of the range with the typical sizes, whose plan comes first.
  Winner winner() const {
    std::vector<plan::ChosenPlan> all;
    Winner winner;
    size_t typical = 0;
    bool is_confirmed = true;
    for (size_t i = 0; i < ranges_.size(); ++i) {
      const PlannedRange& range = ranges_[i];
      if (!range.fault.empty()) continue;
      plan::ChosenPlan& chosen = all.emplace_back(range.chosen);
      if (all.size() > 1) {
        const double below = real(product(ranges_[i - 1].chosen.plan.sizes));
        const double above = real(product(chosen.plan.sizes));
        chosen.cut =
            std::llround(std::ceil(below * std::pow(above / below, (range.low + range.high) / 2)));
      }
      is_confirmed = is_confirmed && range.winner.confirmed;
      if (chosen.cut > product(typical_sizes(graph_))) continue;
      typical = all.size() - 1;
      winner = range.winner;
    }
    if (all.empty()) throw Error("every plan is wrong at other sizes: {}", ranges_[0].fault);
    std::swap(all[0], all[typical]);
    winner.plan = to_text(all);
    winner.provisional = winner.provisional || (winner.confirmed && !is_confirmed);
    winner.confirmed = is_confirmed;
    return winner;
  }

  Workload workload_;
  graph::Graph graph_;
  Device device_;
  Budget budget_;  // Of each range.
  std::vector<Shape> sizes_;
  size_t started_ = 0;
  double started_at_ = 0;
  std::unique_ptr<Planner> current_;
  std::vector<PlannedRange> ranges_;
  std::string latest_essence_;
  int bisections_ = 0;
};

}  // namespace

std::unique_ptr<Planner> GraphTunable::planner(const Device& device, const Budget& budget) const {
  if (graph()->sizes.empty()) return typical_planner(device, budget);
  return std::make_unique<RangePlanner>(*this, device, budget);
}

}  // namespace tuneyard
