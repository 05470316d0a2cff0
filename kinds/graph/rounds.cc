// How a graph is planned: race the variants of each distinct region, tune the kernels in which the
// time goes, race those again, and at last race the plans that simulate best.
#include <numeric>

#include "executor/plan/own_operators.h"
#include "kinds/graph/graph_tunable.h"
#include "kinds/kernel/kernel_tunable.h"
#include "planner/link_probe.h"
#include "planner/peak_probe.h"
#include "planner/planner.h"
#include "support/statistics.h"

namespace tuneyard {
namespace {

constexpr double kRegionSeconds = 0.1;
/// Of the time that is left after the first races, the part for tuning.
constexpr double kTuningShare = 0.8;
/// A search with less would spend it all on starting and confirming.
constexpr Budget kLeastWorthwhile{6, 5};

/// Why it is out, or "". A wrong result is the plan's own fault, and so is a failure where another
/// succeeds. If all fail, as on an operator that a worker's LibTorch lacks, their estimates have to
/// do.
std::string fault_of(const Measurement& result, const std::vector<Measurement>& all) {
  const auto has_time = [](const Measurement& each) { return each.seconds().has_value(); };
  const bool is_out = result.failure == Failure::WrongResult ||
                      (!result.seconds() && !is_circumstantial(result.failure) &&
                       std::ranges::any_of(all, has_time));
  return is_out ? fmt::format("{}: {}", name_of(result.failure), result.detail) : "";
}

class GraphPlanner final : public Planner {
 public:
  GraphPlanner(const GraphTunable& whole, const plan::PlanConfig& plan_config, const Device& device,
               const Budget& budget)
      : whole_{whole.shared_from_this(), device.hardware},
        budget_(budget),
        plan_space_(whole.graph(), plan_config, plan_config.machine_for(device)),
        // This also refuses a budget that no plan can keep before any trial.
        untuned_(rank_plans(plan_space_).front()),
        raced_(plan_space_.decisions.size()) {
    for (const plan::Decision& each : plan_space_.decisions)
      regions_.push_back(
          {make_tunable(each.workload), hardware_of(each.place), timing_of(each.is_cold)});
    for (const plan::KernelChoice& each : plan_space_.kernels) {
      kernels_.push_back(
          {std::make_shared<KernelTunable>(each.generated->workload, each.generated->analysis),
           hardware_of(each.place), timing_of(each.is_cold)});
    }
  }

  Round next_round(const Progress& progress) override {
    Round round;
    switch (rounds_++) {
      case 0:
        race_regions(progress, round);
        measure_links(round);
        measure_peak(round);
        break;
      case 1: tune_kernels(progress, round); break;
      case 2: race_regions(progress, round); break;
      case 3: race_finalists(round); break;
      default: round.winner = winner();
    }
    return round;
  }

 private:
  const HardwareClass& hardware_of(int place) const {
    return plan_space_.machine[place].is_known() ? plan_space_.machine[place].hardware
                                                 : whole_.hardware;
  }

  bool is_stood_in_for(const plan::Decision& decision) const {
    return plan::is_own_operator(*plan_space_.lowerings.graph(),
                                 plan_space_.groups[decision.group].nodes[0]);
  }

  /// The client adds the time of the operators that only it has.
  std::optional<double> without_stand_ins(std::optional<double> seconds) const {
    constexpr double kLeastShareLeft = 0.01;
    if (!seconds) return seconds;
    double rest = *seconds;
    for (const auto& [decision, each] : stand_in_seconds_)
      rest -= plan_space_.decisions[decision].uses * each;
    return std::max(rest, kLeastShareLeft * *seconds);
  }

  void race_regions(const Progress& progress, Round& round) {
    for (size_t i = 0; i < kernels_.size(); ++i) {
      const auto best =
          plan_space_.kernels[i].is_overridden ? std::nullopt : progress.find_winner(kernels_[i]);
      // Naming the default options would make them look like others, to be raced again.
      const Space& space = *kernels_[i].space;
      if (best && space.point_of(*best) != space.default_point())
        plan_space_.kernels[i].options = *best;
    }
    for (size_t i = 0; i < regions_.size(); ++i) {
      Subtask race = regions_[i];
      for (const plan::Variant& variant : plan_space_.decisions[i].variants)
        race.candidates.push_back(
            {.plan = plan_space_.trial_of(plan_space_.decisions[i], variant).essence()});
      if (race.candidates == raced_[i]) continue;
      race.budget.seconds = kRegionSeconds;
      race.on_results = [this, i,
                         plans = race.candidates](const std::vector<Measurement>& results) {
        raced_[i] = plans;
        for (size_t each = 0; each < results.size(); ++each) {
          plan::Variant& variant = plan_space_.decisions[i].variants[each];
          variant.failure = fault_of(results[each], results);
          const auto seconds = results[each].seconds();
          if (seconds && is_stood_in_for(plan_space_.decisions[i])) {
            stand_in_seconds_[i] = *seconds;
          } else if (seconds) {
            variant.cost = {*seconds, true};
          }
        }
      };
      round.subtasks.push_back(std::move(race));
    }
  }

  void measure_links(Round& round) {
    for (int place = 1; place < count_of(plan_space_.machine); ++place) {
      if (!plan_space_.is_open(place) || plan_space_.only_place) continue;
      const auto probe = std::make_shared<plan::LinkProbe>(plan_space_.machine[place]);
      for (int i = 0; i < count_of(probe->workloads); ++i) {
        Subtask race{.tunable = make_tunable(probe->workloads[i]),
                     .hardware = hardware_of(place),
                     .budget = {.seconds = kRegionSeconds},
                     .candidates = {{.plan = probe->plan.essence()}}};
        race.on_results = [this, probe, i, place](const std::vector<Measurement>& results) {
          probe->seconds.at(i) = results[0].seconds().value_or(0);
          plan_space_.links[place] = probe->link();
        };
        round.subtasks.push_back(std::move(race));
      }
    }
  }

  void measure_peak(Round& round) {
    if (!plan::PeakProbe::is_needed_for(plan_space_)) return;
    const plan::PeakProbe probe(plan_space_.machine[plan::kHost]);
    Subtask race{.tunable = make_tunable(probe.workload),
                 .hardware = hardware_of(plan::kHost),
                 .budget = {.seconds = kRegionSeconds},
                 .candidates = {{.plan = probe.plan.essence()}}};
    race.on_results = [this](const std::vector<Measurement>& results) {
      if (const auto seconds = results[0].seconds()) peak_ = plan::PeakProbe::peak_at(*seconds);
    };
    round.subtasks.push_back(std::move(race));
  }

  void tune_kernels(const Progress& progress, Round& round) {
    const std::vector<double> stakes = stakes_of(plan_space_, peak_);
    const std::vector<double> times = stakes_of(plan_space_);
    double total = std::accumulate(stakes.begin(), stakes.end(), 0.0);
    // Kernels that are near the roofline get less time.
    if (total > 0) budget_.seconds *= total / std::accumulate(times.begin(), times.end(), 0.0);
    std::vector<int> order(stakes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater<>(), [&](int kernel) { return stakes[kernel]; });
    std::erase_if(order, [&](int kernel) { return stakes[kernel] == 0; });
    const double seconds =
        kTuningShare * std::max(budget_.seconds - progress.spent_seconds, budget_.seconds / 4);
    const auto budget_of = [&](int kernel) {
      const double share = std::min(stakes[kernel] / total, 1.0);
      const int64_t trials = budget_.trials == Budget::kAnyTrials
                                 ? budget_.trials
                                 : std::llround(share * real(budget_.trials));
      return Budget{std::max<int64_t>(trials, 1), share * seconds};
    };
    while (order.size() > 1) {
      const Budget least = budget_of(order.back());
      if (least.trials >= kLeastWorthwhile.trials && least.seconds >= kLeastWorthwhile.seconds)
        break;
      total -= stakes[order.back()];
      order.pop_back();
    }
    for (const int kernel : order)
      round.subtasks.emplace_back(kernels_[kernel]).budget = budget_of(kernel);
  }

  void race_finalists(Round& round) {
    ranked_ = rank_plans(plan_space_);
    std::vector<int> finalists = finalists_among(ranked_, plan_space_.config);
    add_replays(plan_space_, ranked_, finalists);
    add_nontemporal(plan_space_, untuned_, ranked_, finalists);
    Subtask& race = round.subtasks.emplace_back(whole_);
    for (const int each : finalists)
      race.candidates.push_back({.plan = ranked_[each].plan.essence()});
    race.budget.seconds =
        std::clamp(0.04 * std::min(budget_.seconds, real(budget_.trials)), 0.2, 10.0);
    race.on_results = [this, finalists](const std::vector<Measurement>& results) {
      final_results_ = results;
      for (size_t i = 0; i < results.size(); ++i) {
        ranked_[finalists[i]].measured_seconds = without_stand_ins(results[i].seconds());
        ranked_[finalists[i]].fault = fault_of(results[i], results);
      }
    };
  }

  Winner winner() const {
    const plan::ChosenPlan chosen_plan = decide(ranked_, plan_space_.config);
    const bool is_rough = std::ranges::any_of(final_results_, &Measurement::is_rough);
    Winner winner{.seconds = chosen_plan.cost.seconds,
                  .confirmed = chosen_plan.cost.is_measured && !is_rough,
                  .plan = to_text(chosen_plan),
                  .provisional = chosen_plan.cost.is_measured && is_rough};
    for (const Measurement& each : final_results_) {
      if (each.seconds()) winner.spread = std::max(winner.spread, relative_spread(each.times()));
    }
    for (const plan::RankedPlan& each : ranked_) {
      if (each.is_all_library() && winner.default_seconds == 0)
        winner.default_seconds = each.measured_seconds.value_or(0);
    }
    return winner;
  }

  Subtask whole_;
  Budget budget_;
  plan::PlanSpace plan_space_;
  plan::RankedPlan untuned_;
  std::vector<Subtask> regions_;               // By decision.
  std::vector<Subtask> kernels_;               // As the plan space has them.
  std::vector<std::vector<Candidate>> raced_;  // By decision, the plans as they last were.
  std::map<size_t, double> stand_in_seconds_;  // By decision.
  std::vector<plan::RankedPlan> ranked_;
  std::vector<Measurement> final_results_;
  double peak_ = 0;  // The host's, in operations a second, if it was measured.
  int rounds_ = 0;
};

}  // namespace

std::unique_ptr<Planner> GraphTunable::typical_planner(const Device& device,
                                                       const Budget& budget) const {
  return std::make_unique<GraphPlanner>(*this, plan::PlanConfig::from_scalars(workload().scalars),
                                        device, budget);
}

}  // namespace tuneyard
