#include "tools/explorer/executions.h"

#include <algorithm>

#include "planner/planner.h"
#include "support/clock.h"
#include "tools/explorer/http_server.h"

namespace tuneyard::explorer {
namespace {

constexpr int kMostUnderWay = 8;
constexpr size_t kMostKept = 200;

JobRequest request_for(const PlanRequest& asked) {
  JobRequest request{.workload = asked.model->workload,
                     .device = asked.device.hardware.id(),
                     .mode = asked.retune ? JobRequest::Mode::Retune : JobRequest::Mode::Resume,
                     .budget = budget_of_level(asked.level, /*is_planned=*/true)};
  request.workload.scalars = asked.config.scalars();
  return request;
}

Run run_of(const PlanRequest& asked, const Answer& answer) {
  if (!answer.error.empty()) throw Error("{}", answer.error);
  if (!answer.winner.plan.empty())
    return Run::of(answer.winner, answer.cached ? "cached" : "tuned", answer.hardware);
  plan::PlanSpace space(asked.model->analysis.graph, asked.config,
                        asked.config.machine_for(asked.device));
  return Run::of(decide_without_measuring(space), "default", asked.device.hardware);
}

}  // namespace

Executions::~Executions() {
  for (Slot& slot : slots_) slot.thread.request_stop();
}

int64_t Executions::start(PlanRequest asked) {
  const std::lock_guard lock(mutex_);
  const auto is_over = [](const Slot& each) { return has_ended(each.execution.state); };
  if (std::ranges::count_if(slots_, std::not_fn(is_over)) >= kMostUnderWay)
    throw InputError("{} runs are under way; wait for one to end, or cancel it", kMostUnderWay);
  if (slots_.size() >= kMostKept) slots_.erase(std::ranges::find_if(slots_, is_over));
  Slot& slot = slots_.emplace_back(Slot{{++count_, std::move(asked)}});
  slot.thread =
      std::jthread([this, &slot](const std::stop_token& stop) { carry_out(slot.execution, stop); });
  return count_;
}

void Executions::carry_out(Execution& execution, const std::stop_token& stop) {
  const PlanRequest& asked = execution.asked;
  const JobObserver observer{.on_progress =
                                 [&](const message::Progress& progress) {
                                   const std::lock_guard lock(mutex_);
                                   execution.progress = progress;
                                   if (!progress.searches.empty())
                                     execution.state = JobState::Running;
                                 },
                             .should_stop = [&] { return stop.stop_requested(); }};
  try {
    const Answer answer = run_job(settings_, request_for(asked), observer).at(0);
    Run run = run_of(asked, answer);
    run.trials = answer.trials;
    run.unix_milliseconds = Clock().unix_milliseconds();
    const std::lock_guard lock(mutex_);
    execution.run = std::move(run);
    execution.state = JobState::Done;
  } catch (const std::exception& error) {
    const std::lock_guard lock(mutex_);
    execution.error = error.what();
    const bool was_cancelled = stop.stop_requested() || execution.error.starts_with("interrupted");
    execution.state = was_cancelled ? JobState::Cancelled : JobState::Failed;
  }
}

void Executions::cancel(int64_t number) {
  const std::lock_guard lock(mutex_);
  const auto slot =
      std::ranges::find(slots_, number, [](const Slot& each) { return each.execution.number; });
  if (slot == slots_.end()) throw NotFound("there is no execution {}", number);
  slot->thread.request_stop();
}

std::vector<Execution> Executions::of(const Model& model) const {
  const std::lock_guard lock(mutex_);
  std::vector<Execution> found;
  for (const Slot& slot : slots_) {
    const Summary& other = slot.execution.asked.model->analysis;
    if (model.is_subject_of({other.structure, other.signature})) found.push_back(slot.execution);
  }
  return found;
}

}  // namespace tuneyard::explorer
