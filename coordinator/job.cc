#include "coordinator/job.h"

#include <algorithm>

#include "support/text.h"

namespace tuneyard {

Job::Job(Services services, JobRequest request)
    : services_(services), request_(std::move(request)), submitted_at_(services_.clock.now()) {
  prepare([request = request_](Preparation& result) {
    const Budget& budget = request.budget;
    if (budget.trials < 0 || !(budget.seconds >= 0))
      throw InputError("a budget cannot be negative");
    check_strategy(request.strategy);
    result.analysis = analyse(request.workload);
  });
}

void Job::prepare(std::function<void(Preparation&)> step) {
  preparation_->is_running = true;
  services_.background.run([result = preparation_, step = std::move(step)] { step(*result); },
                           [result = preparation_](std::exception_ptr error) {
                             result->is_running = false;
                             result->error = std::move(error);
                           });
}

std::optional<Message> Job::advance(const Fleet& fleet, bool is_fleet_complete,
                                    Searches& searches) {
  if (preparation_->is_running) return std::nullopt;
  try {
    if (preparation_->error) std::rethrow_exception(preparation_->error);
    if (!preparation_->targets.empty()) {
      targets_ = std::exchange(preparation_->targets, {});
      // A search should be for the hardware that turns up, which need not be what was stored.
      needs_worker_ = fleet.devices(request_.device).empty() && !is_settled_by_store();
      if (needs_worker_) targets_.clear();
    }
    if (targets_.empty()) {
      choose_targets(fleet, is_fleet_complete);
      return std::nullopt;
    }
    message::Finished finished;
    for (Target& target : targets_) {
      if (!target.answer) serve(target, searches);
      if (target.answer) finished.answers.push_back(*target.answer);
    }
    if (finished.answers.size() < targets_.size()) return std::nullopt;
    return finished;
  } catch (const std::exception& error) {
    cancel(error.what());
    return message::Refusal{error.what(), dynamic_cast<const InputError*>(&error) != nullptr};
  }
}

void Job::choose_targets(const Fleet& fleet, bool is_fleet_complete) {
  std::vector<Device> devices =
      is_fleet_complete ? fleet.devices(request_.device) : std::vector<Device>();
  const bool only_looks = request_.only_looks();
  // What is stored can be served with every worker away.
  if (is_fleet_complete && !needs_worker_ && (devices.empty() || only_looks)) {
    for (const Device& stored :
         devices_with_winners(services_.store, preparation_->analysis, request_.timing)) {
      const bool is_new = std::ranges::count(devices, stored.hardware, &Device::hardware) == 0;
      if (is_new && stored.matches(request_.device)) devices.push_back(stored);
    }
    if (devices.empty() && only_looks) {
      // With no hardware class to speak of, the one answer is a miss.
      targets_.push_back(
          {.answer =
               Answer{.miss = fmt::format(
                          "no winner is stored for a device like '{}', and no worker offers one",
                          request_.device)}});
      return;
    }
  }
  if (devices.empty()) {
    wait_for_worker(fleet);
    return;
  }
  note_.clear();
  std::ranges::sort(devices, {}, [](const Device& device) { return device.hardware.fields(); });
  prepare([devices, timing = request_.timing](Preparation& result) {
    for (const Device& device : devices) {
      result.targets.push_back({Key::of(result.analysis, device, timing),
                                make_mapper(result.analysis.kernel, device.hardware)});
    }
  });
}

void Job::wait_for_worker(const Fleet& fleet) {
  std::vector<std::string> offered;
  for (const Device& device : fleet.devices("all")) offered.push_back(device.hardware.describe());
  note_ = offered.empty() ? "no worker is connected; start one with 'tuneyard worker'"
                          : fmt::format("no worker has a device like '{}'; on offer are {}",
                                        request_.device, join(offered, "; "));
  if (services_.clock.now() - submitted_at_ > kWorkerPatienceSeconds) throw Error("{}", note_);
}

bool Job::is_settled_by_store() const {
  return std::ranges::all_of(targets_, [&](const Target& target) {
    return look_up(services_.store, target.key, target.mapper->space()).settles(request_);
  });
}

void Job::serve(Target& target, Searches& searches) {
  if (target.search && !target.search->answer()) return;
  if (target.owns_search) {
    target.answer = target.search->answer();
    if (target.answer && target.search->has_bad_workload())
      throw InputError("{}", target.answer->error);
    return;
  }
  Lookup lookup = look_up(services_.store, target.key, target.mapper->space());
  if (lookup.settles(request_)) {
    target.answer = std::move(lookup.answer);
    return;
  }
  std::shared_ptr<Search>& search = searches[target.key.id()];
  target.owns_search = !search || search->answer();
  if (target.owns_search)
    search =
        std::make_shared<Search>(services_, target.key, request_, target.mapper, std::move(lookup));
  target.search = search;
}

message::Finished Job::cancel(const std::string& reason) {
  message::Finished finished;
  for (Target& target : targets_) {
    if (target.owns_search && target.search) {
      target.search->stop(reason);
      target.answer = target.search->answer();
    }
    finished.answers.push_back(
        target.answer.value_or(Answer{.hardware = target.key.hardware, .error = reason}));
  }
  return finished;
}

message::Progress Job::progress() const {
  message::Progress progress{.note = note_};
  for (const Target& target : targets_) {
    if (target.search && !target.answer) progress.standings.push_back(target.search->standing());
  }
  return progress;
}

}  // namespace tuneyard
