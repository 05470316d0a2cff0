#include "coordinator/planning.h"

#include <cmath>

#include "cache/baseline.h"
#include "coordinator/race.h"
#include "coordinator/search.h"

namespace tuneyard {

Planning::Planning(Context& context, Spec given, std::shared_ptr<const Tunable> tunable,
                   Fleet& fleet)
    : Task(context, std::move(given)),
      fleet_(fleet),
      state_(std::make_shared<State>(State{std::move(tunable)})),
      started_at_(context.clock.now()) {}

void Planning::proceed(const Capacity& capacity) {
  if (is_in_background()) return;
  if (!state_->refusal.empty()) {
    Answer refusal = answer_so_far();
    refusal.error = state_->refusal;
    refusal.failures[Failure::BadWorkload] = 1;
    finish(std::move(refusal));
    return;
  }
  try {
    if (auto round = std::exchange(state_->round, {})) begin(std::move(*round));
    collect_children();
    start_children();
    collect_children();
    if (!answer() && waiting_.empty() && running_.empty())
      ask_for_round(capacity.with_tool.devices > 0);
  } catch (const WriteError&) {
    throw;
  } catch (const std::exception& error) {
    stop(error.what());
  }
}

void Planning::ask_for_round(bool has_tool) {
  std::vector<Device> devices = fleet_.devices("all");
  devices.insert(devices.begin(), spec().device);
  const auto find_winner = [&store = context().store, devices, has_tool](const Subtask& search) {
    const auto device = std::ranges::find(devices, search.hardware, &Device::hardware);
    if (device == devices.end()) return std::optional<Options>();
    const Key key = search.tunable->key(*device, search.timing);
    const Lookup found = choose_among(store.versions(key, key.prefix()), key, *search.space);
    // Its options go into plans, which workers build anew.
    const Kind& kind = search.tunable->kind();
    const bool can_build =
        has_tool || kind.tool.empty() || !kind.needs_tool(found.answer.winner.candidate());
    return found.record && can_build ? std::optional(found.answer.winner.options) : std::nullopt;
  };
  const Planner::Progress progress{context().clock.now() - started_at_, find_winner};
  in_background(
      [state = state_, device = spec().device, budget = spec().request.budget, progress] {
        try {
          if (!state->planner) state->planner = state->tunable->planner(device, budget);
          state->round = state->planner->next_round(progress);
        } catch (const InputError& error) {
          state->refusal = error.what();
        }
      },
      [] {});
}

void Planning::begin(Planner::Round round) {
  if (round.winner) store_winner(*round.winner);
  for (Subtask& subtask : round.subtasks) {
    // Its own class is waited for.
    const std::vector<Device> devices =
        subtask.hardware == spec().key.hardware
            ? std::vector{spec().device}
            : fleet_.devices(subtask.hardware.id(), &subtask.tunable->kind());
    if (devices.empty()) continue;
    Key key = subtask.tunable->key(devices[0], subtask.timing);
    is_in_final_ = is_in_final_ || key == spec().key;
    waiting_.push_back({std::move(subtask), devices[0], std::move(key)});
  }
}

// As many at a time as a class has devices, since a change of workload is dear to each.
void Planning::start_children() {
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto child = next++;
    const int64_t busy = std::ranges::count_if(running_, [&](const Child& each) {
      return each.device.hardware == child->device.hardware && !each.task->answer();
    });
    if (busy > 0 && busy >= fleet_.count_like(child->device)) continue;
    Shares& shares = fleet_.shares_of(child->device);
    if (const auto other = shares.find(child->key.id()); other && other.get() != this) {
      other->follow(token(), priority(), false);
      continue;
    }
    if (const std::shared_ptr<Task> task = child->task = task_for(*child)) {
      task->follow(token(), priority(), true);
      if (!task->answer()) shares.add(task, spec().principal.owner);
      running_.push_back(std::move(*child));
    }
    waiting_.erase(child);
  }
}

std::shared_ptr<Task> Planning::task_for(const Child& child) const {
  const Subtask& subtask = child.subtask;
  const JobRequest& own = spec().request;
  Spec part{.number = context().next_number(),
            .key = child.key,
            .title = "a part of " + spec().title,
            .request = {.workload = subtask.tunable->workload(),
                        .timing = subtask.timing,
                        .mode = own.mode,
                        .budget = subtask.budget,
                        .strategy = own.strategy,
                        .seed = own.seed,
                        .patience = own.patience},
            .space = subtask.space,
            .device = child.device,
            .least_seconds = subtask.tunable->least_seconds(subtask.hardware),
            .principal = spec().principal,
            .is_part_of_plan = true};
  part.request.workload.is_imported =
      own.workload.is_imported && subtask.tunable->kind().is_users_code;
  if (!subtask.candidates.empty())
    return std::make_shared<Race>(context(), std::move(part), subtask.candidates,
                                  child.key == spec().key);
  part.earlier = find_winner(context().store, child.key, *subtask.space);
  const bool adds_a_search =
      spec().earlier.only_needs_retiming(own) && !part.earlier.only_needs_retiming(part.request);
  if (part.earlier.settles(part.request) || adds_a_search) return nullptr;
  const auto search = std::make_shared<Search>(context(), std::move(part));
  if (subtask.tunable->can_cross_compile(subtask.hardware)) search->compile_on(fleet_);
  return search;
}

// A search that fails leaves its planner with the options that it had. A race may not.
void Planning::collect_children() {
  const auto has_ended = [](const Child& each) { return each.task->answer().has_value(); };
  while (true) {
    const auto ended = std::ranges::find_if(running_, has_ended);
    if (ended == running_.end()) return;
    const Child child = std::move(*ended);
    running_.erase(ended);
    const Answer& answer = *child.task->answer();
    trials_ += answer.trials;
    for (const auto& [failure, count] : answer.failures) failures_[failure] += count;
    const auto* race = dynamic_cast<const Race*>(child.task.get());
    if (race == nullptr) continue;
    if (race->results().empty()) {
      stop(answer.error);
    } else {
      child.subtask.on_results(race->results());
    }
  }
}

void Planning::store_winner(const Winner& winner) {
  Answer answer = answer_so_far();
  const Lookup latest =
      choose_among(context().store.winners(spec().key.prefix()), spec().key, space());
  if (latest.answer.pinned) {
    answer.winner = latest.answer.winner;
    answer.cached = answer.pinned = true;
    finish(std::move(answer));
    return;
  }
  answer = {spec().key.hardware, winner, false, false, answer.trials, answer.failures};
  const JobRequest& request = spec().request;
  if (request.audit && winner.is_complete())
    answer.comparison = compare(latest.baseline, winner, request.audit->tolerance);
  if (latest.yields_to(winner)) {
    const bool has_trials = request.budget.trials < Budget::kAnyTrials;
    Budget spent{has_trials ? request.budget.trials : answer.trials,
                 std::isfinite(request.budget.seconds) ? request.budget.seconds : 0};
    if (latest.record && latest.only_needs_retiming(request))
      spent = {latest.record->spent_trials, latest.record->spent_seconds};
    store({.key = spec().key,
           .winner = winner,
           .spent_trials = spent.trials,
           .spent_seconds = spent.seconds,
           .unix_milliseconds = context().clock.unix_milliseconds(),
           .title = spec().title,
           .baseline = first_or(latest.baseline, winner),
           .task = spec().number});
  }
  finish(std::move(answer));
}

void Planning::stop(const std::string& reason) {
  if (answer()) return;
  waiting_.clear();
  for (const Child& child : std::exchange(running_, {}))
    trials_ += child.task->abandon(token(), reason).trials;
  Task::stop(reason);
}

Answer Planning::answer_so_far() const {
  Answer answer = spec().earlier.answer;
  answer.trials = search_status().trials;
  answer.failures = failures_;
  answer.failures.erase(Failure::BadWorkload);  // Which would blame the whole for a part.
  return answer;
}

SearchStatus Planning::search_status() const {
  SearchStatus search_status{
      .hardware = spec().key.hardware, .trials = trials_, .confirming = is_in_final_};
  for (const Child& child : running_) search_status.trials += child.task->search_status().trials;
  for (const auto& [failure, count] : failures_) search_status.failures += count;
  const double left = spec().request.budget.seconds - (context().clock.now() - started_at_);
  if (std::isfinite(left)) search_status.seconds_left = std::max(left, 0.0);
  return search_status;
}

}  // namespace tuneyard
