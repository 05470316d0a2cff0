#include "coordinator/planning.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cache/baseline.h"
#include "coordinator/race.h"
#include "coordinator/search.h"
#include "coordinator/speed_limit.h"
#include "executor/aten/libtorch.h"
#include "support/text.h"
#include "tuner/plan/link_probe.h"

namespace tuneyard {
namespace {

using Mode = JobRequest::Mode;

constexpr double kRegionSeconds = 0.1;
/// Of the time that is left after the first races, the part for tuning.
constexpr double kTuningShare = 0.8;
/// A search with less would spend it all on starting and confirming.
constexpr Budget kLeastWorthwhile{6, 5};

/// A failure that says that the plan itself is at fault, and not the worker or made-up values.
bool condemns(const Measurement& result) { return result.failure == Failure::WrongResult; }

std::string describe(const Measurement& result) {
  return fmt::format("{}: {}", name_of(result.failure), result.detail);
}

/// What fails where another succeeds is out. If all fail, as on an operator that only the client
/// has, their estimates have to do.
bool is_out(const Measurement& result, const std::vector<Measurement>& all) {
  const auto has_time = [](const Measurement& each) { return each.seconds().has_value(); };
  return condemns(result) || (!result.seconds() && !is_circumstantial(result.failure) &&
                              std::ranges::any_of(all, has_time));
}

}  // namespace

Planning::Planning(Context& context, Brief given, Fleet& fleet, Device device)
    : Task(context, std::move(given)),
      fleet_(fleet),
      device_(std::move(device)),
      errands_(fleet, *this),
      started_at_(context.clock.now()),
      equipped_at_(started_at_) {}

void Planning::think(std::function<void(Desk&)> work) {
  is_thinking_ = true;
  context().background.run(
      brief().principal.owner, [desk = desk_, work = std::move(work)] { work(*desk); },
      [this, alive = weak_from_this()](const std::exception_ptr& error) {
        if (alive.expired() || answer()) return;
        is_thinking_ = false;
        try {
          if (error) std::rethrow_exception(error);
        } catch (const InputError& thrown) {
          Answer refusal = answer_so_far();
          refusal.error = thrown.what();
          refusal.failures[Failure::BadWorkload] = 1;
          finish(std::move(refusal));
        } catch (const std::exception& thrown) {
          stop(thrown.what());
        }
      });
}

void Planning::proceed(const Capacity& /*capacity*/) {
  const double now = context().clock.now();
  const std::string& library = brief().library;
  is_equipped_ = !library.empty() && std::ranges::count(fleet_.libraries_of(device_), library) > 0;
  if (is_equipped_) equipped_at_ = now;
  const double patience =
      brief().request.patience > 0 ? brief().request.patience : context().patience;
  if (now - equipped_at_ > patience) stop(note());
  try {
    while (!answer() && !is_thinking_) {
      errands_.advance();
      if (answer() || !errands_.are_done()) return;
      move_on();
    }
  } catch (const WriteError&) {
    throw;
  } catch (const std::exception& error) {
    stop(error.what());
  }
}

void Planning::move_on() {
  const Stage reached = stage_;
  stage_ = static_cast<Stage>(static_cast<int>(stage_) + 1);
  switch (reached) {
    case Stage::New: compose(); break;
    case Stage::Composed:
      survey();
      measure_links();
      break;
    case Stage::Surveyed: tune(); break;
    case Stage::Tuned: survey(); break;
    case Stage::Resurveyed:
      think([](Desk& desk) {
        desk.ranked = rank_plans(*desk.menu);
        desk.finalists = finalists_among(desk.ranked, desk.menu->directions);
        add_replays(*desk.menu, desk.ranked, desk.finalists);
      });
      break;
    case Stage::Ranked: race_finalists(); break;
    case Stage::Raced: store_winner(); break;
  }
}

void Planning::compose() {
  think([workload = brief().request.workload, device = device_](Desk& desk) {
    const auto directions = plan::Directions::from_scalars(workload.scalars);
    plan::Menu& menu =
        desk.menu.emplace(analyse(workload).graph, directions, directions.machine_for(device));
    rank_plans(menu);  // So that a budget that no plan can keep is refused before any trial.
    for (const plan::Contest& each : menu.contests) desk.regions.push_back(analyse(each.workload));
    for (const plan::KernelChoice& each : menu.kernels)
      desk.mappers.push_back(
          make_mapper(*each.fragment->analysis, menu.machine[each.place].hardware));
  });
}

std::optional<Device> Planning::device_for(int place) const {
  const plan::Place& where = desk_->menu->machine[place];
  if (!where.is_known() || where.hardware == device_.hardware) return device_;
  const std::vector<Device> offered = fleet_.devices(where.hardware.id());
  return offered.empty() ? std::nullopt : std::optional(offered[0]);
}

Lookup Planning::look_up_kernel(int kernel, const Device& device) const {
  const plan::KernelChoice& choice = desk_->menu->kernels[kernel];
  const Key key = Key::of(*choice.fragment->analysis, device, timing_of(choice.is_cold));
  return look_up(context().store, key, desk_->mappers[kernel]->space());
}

Task::Brief Planning::brief_for(Key key, Workload workload,
                                std::shared_ptr<const Mapper> mapper) const {
  const JobRequest& own = brief().request;
  workload.is_imported = own.workload.is_imported && workload.is_users_code();
  const JobRequest request{.workload = std::move(workload),
                           .timing = key.timing,
                           .mode = own.mode == Mode::Retune ? Mode::Retune : Mode::Resume,
                           .strategy = own.strategy,
                           .seed = own.seed,
                           .patience = own.patience};
  return {.number = context().next_number(),
          .key = std::move(key),
          .title = "a part of " + brief().title,
          .request = request,
          .mapper = std::move(mapper),
          .least_seconds = brief().least_seconds,
          .principal = brief().principal};
}

void Planning::race(const Device& device, const Key& key, const Workload& workload,
                    const std::vector<plan::Plan>& plans, double seconds,
                    std::function<void(const std::vector<Measurement>&)> on_results) {
  const std::string library(aten::library_of(device));
  // The key's own class is waited for. Another that has no LibTorch keeps its estimates.
  if (library.empty() && device.hardware != device_.hardware) return;
  const auto start = [=, this, mapper = mapper_of(plans)] {
    Brief errand = brief_for(key, workload, mapper);
    errand.library = library;
    return std::make_shared<Race>(context(), std::move(errand), seconds, key == brief().key);
  };
  errands_.add(
      {device, key.id(), start, [this, on_results = std::move(on_results)](const Task& task) {
         const auto& results = dynamic_cast<const Race&>(task).results();
         if (results.empty()) {
           stop(task.answer()->error);
         } else {
           on_results(results);
         }
       }});
}

void Planning::survey() {
  plan::Menu& menu = *desk_->menu;
  for (int kernel = 0; kernel < count_of(menu.kernels); ++kernel) {
    const auto device = device_for(menu.kernels[kernel].place);
    if (!device || menu.kernels[kernel].is_overridden) continue;
    const Lookup found = look_up_kernel(kernel, *device);
    // Naming the default options would make them look like others, to be raced again.
    const Space& space = desk_->mappers[kernel]->space();
    if (found.record && space.point_of(found.answer.winner.options) != space.default_point())
      menu.kernels[kernel].options = found.answer.winner.options;
  }
  raced_.resize(menu.contests.size());
  for (size_t i = 0; i < menu.contests.size(); ++i) {
    plan::Contest& contest = menu.contests[i];
    std::vector<plan::Plan> plans(contest.variants.size());
    std::vector<Options> options(plans.size());
    for (size_t each = 0; each < plans.size(); ++each) {
      plans[each] = menu.trial_of(contest, contest.variants[each]);
      options[each] = as_options(plans[each]);
    }
    const auto device = device_for(contest.place);
    if (!device || std::exchange(raced_[i], options) == options) continue;
    race(*device, Key::of(desk_->regions[i], *device, timing_of(contest.is_cold)), contest.workload,
         plans, kRegionSeconds, [&contest](const std::vector<Measurement>& results) {
           for (size_t each = 0; each < results.size(); ++each) {
             plan::Variant& variant = contest.variants[each];
             variant.failure = is_out(results[each], results) ? describe(results[each]) : "";
             if (const auto seconds = results[each].seconds()) variant.cost = {*seconds, true};
           }
         });
  }
}

void Planning::measure_links() {
  plan::Menu& menu = *desk_->menu;
  for (int place = 1; place < count_of(menu.machine); ++place) {
    const auto device = device_for(place);
    if (!device || !menu.is_open(place) || menu.only_place) continue;
    const auto probe = std::make_shared<plan::LinkProbe>(menu.machine[place]);
    for (int i = 0; i < count_of(probe->workloads); ++i) {
      race(*device, Key::of(analyse(probe->workloads[i]), *device, Timing::Warm),
           probe->workloads[i], {probe->plan}, kRegionSeconds,
           [probe, i, &link = menu.links[place]](const std::vector<Measurement>& results) {
             probe->seconds.at(i) = results[0].seconds().value_or(0);
             link = probe->link();
           });
    }
  }
}

void Planning::tune() {
  const std::vector<double> stakes = stakes_of(*desk_->menu);
  std::vector<int> order(stakes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), [&](int kernel) { return stakes[kernel]; });
  std::erase_if(order, [&](int kernel) { return stakes[kernel] == 0; });

  const Budget& whole = brief().request.budget;
  const double spent = context().clock.now() - started_at_;
  const double seconds = kTuningShare * std::max(whole.seconds - spent, whole.seconds / 4);
  double total = std::accumulate(stakes.begin(), stakes.end(), 0.0);
  const auto budget_of = [&](int kernel) {
    const double share = std::min(stakes[kernel] / total, 1.0);
    const int64_t trials = whole.trials == Budget::kAnyTrials
                               ? whole.trials
                               : std::llround(share * real(whole.trials));
    return Budget{std::max<int64_t>(trials, 1), share * seconds};
  };
  while (order.size() > 1) {
    const Budget least = budget_of(order.back());
    if (least.trials >= kLeastWorthwhile.trials && least.seconds >= kLeastWorthwhile.seconds) break;
    total -= stakes[order.back()];
    order.pop_back();
  }
  for (const int kernel : order) tune(kernel, budget_of(kernel));
}

void Planning::tune(int kernel, const Budget& budget) {
  const plan::KernelChoice& choice = desk_->menu->kernels[kernel];
  const auto device = device_for(choice.place);
  if (!device) return;
  const Key key = Key::of(*choice.fragment->analysis, *device, timing_of(choice.is_cold));
  const auto start = [=, this, workload = choice.fragment->workload]() -> std::shared_ptr<Task> {
    Brief errand = brief_for(key, workload, desk_->mappers[kernel]);
    errand.request.budget = budget;
    errand.least_seconds =
        least_seconds(*desk_->menu->kernels[kernel].fragment->analysis, key.hardware);
    if (brief().request.mode == Mode::Tune) errand.request.mode = Mode::Tune;
    errand.earlier = look_up_kernel(kernel, *device);
    const bool adds_a_search = brief().earlier.only_needs_retiming(brief().request) &&
                               !errand.earlier.only_needs_retiming(errand.request);
    if (errand.earlier.settles(errand.request) || adds_a_search) return nullptr;
    return std::make_shared<Search>(context(), std::move(errand));
  };
  // A kernel whose search fails keeps the options with which it has been raced.
  errands_.add({*device, key.id(), start, [](const Task& /*search*/) {}});
}

void Planning::race_finalists() {
  std::vector<plan::Candidate>& ranked = desk_->ranked;
  const std::vector<int> finalists = desk_->finalists;
  std::vector<plan::Plan> plans(finalists.size());
  for (size_t i = 0; i < plans.size(); ++i) plans[i] = ranked[finalists[i]].plan;
  const Budget& budget = brief().request.budget;
  const double seconds =
      std::clamp(0.04 * std::min(budget.seconds, real(budget.trials)), 0.2, 10.0);
  race(device_, brief().key, brief().request.workload, plans, seconds,
       [this, &ranked, finalists](const std::vector<Measurement>& results) {
         is_final_rough_ = std::ranges::any_of(results, &Measurement::is_rough);
         for (size_t i = 0; i < results.size(); ++i) {
           plan::Candidate& candidate = ranked[finalists[i]];
           candidate.measured_seconds = results[i].seconds();
           final_spread_ = std::max(final_spread_, Reading::of(results[i]).spread);
           if (is_out(results[i], results)) candidate.fault = describe(results[i]);
         }
       });
}

void Planning::store_winner() {
  const std::vector<plan::Candidate>& ranked = desk_->ranked;
  const plan::Verdict verdict = decide(ranked, desk_->menu->directions);
  Answer answer = answer_so_far();
  const Lookup latest =
      choose_among(context().store.winners(brief().key.prefix()), brief().key, space());
  if (latest.answer.pinned) {
    answer.winner = latest.answer.winner;
    answer.cached = answer.pinned = true;
    finish(std::move(answer));
    return;
  }
  Winner winner{.seconds = verdict.cost.seconds,
                .confirmed = verdict.cost.is_measured && !is_final_rough_,
                .spread = final_spread_,
                .plan = to_text(verdict),
                .provisional = verdict.cost.is_measured && is_final_rough_};
  for (const plan::Candidate& each : ranked) {
    if (each.is_all_library() && winner.default_seconds == 0)
      winner.default_seconds = each.measured_seconds.value_or(0);
  }
  answer = {brief().key.hardware, winner, false, false, answer.trials, answer.failures};
  const JobRequest& request = brief().request;
  if (request.audit && winner.is_complete())
    answer.comparison = compare(latest.baseline, winner, request.audit->tolerance);
  if (latest.yields_to(winner)) {
    const bool has_trials = request.budget.trials < Budget::kAnyTrials;
    Budget spent{has_trials ? request.budget.trials : answer.trials,
                 std::isfinite(request.budget.seconds) ? request.budget.seconds : 0};
    if (latest.record && latest.only_needs_retiming(request))
      spent = {latest.record->spent_trials, latest.record->spent_seconds};
    store({.key = brief().key,
           .winner = winner,
           .spent_trials = spent.trials,
           .spent_seconds = spent.seconds,
           .unix_milliseconds = context().clock.unix_milliseconds(),
           .title = brief().title,
           .baseline = first_or(latest.baseline, winner),
           .task = brief().number});
  }
  finish(std::move(answer));
}

void Planning::stop(const std::string& reason) {
  if (answer()) return;
  errands_.abandon(reason);
  Task::stop(reason);
}

Answer Planning::answer_so_far() const {
  Answer answer = brief().earlier.answer;
  answer.trials = errands_.trials();
  answer.failures = errands_.failures();
  answer.failures.erase(Failure::BadWorkload);  // Which would blame the whole for a part.
  return answer;
}

Standing Planning::standing() const {
  Standing standing{.hardware = brief().key.hardware,
                    .trials = errands_.trials(),
                    .confirming = stage_ >= Stage::Ranked};
  for (const auto& [failure, count] : errands_.failures()) standing.failures += count;
  const double left = brief().request.budget.seconds - (context().clock.now() - started_at_);
  if (std::isfinite(left)) standing.seconds_left = std::max(left, 0.0);
  return standing;
}

std::string Planning::note() const {
  if (std::string waiting = Task::note(); is_equipped_ || !waiting.empty()) return waiting;
  return fmt::format("no worker of {} has LibTorch {}", device_.hardware.describe(),
                     brief().library);
}

}  // namespace tuneyard
