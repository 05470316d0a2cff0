#include "coordinator/job.h"

#include <algorithm>

#include "coordinator/header_check.h"
#include "coordinator/planning.h"
#include "coordinator/race.h"
#include "coordinator/retiming.h"
#include "coordinator/search.h"
#include "support/text.h"

namespace tuneyard {
namespace {

using Mode = JobRequest::Mode;

/// How often a job that has no worker looks for one.
constexpr double kLookSeconds = 0.05;
constexpr double kLookupPatienceSeconds = 10;

void check(const JobRequest& request) {
  constexpr size_t kLongestSelector = size_t{16} << 10;
  const Audit audit = request.audit.value_or(Audit{});
  for (const double amount : {static_cast<double>(request.budget.trials), request.budget.seconds,
                              request.patience, audit.tolerance, audit.fresh_seconds}) {
    if (!(amount >= 0)) throw InputError("a budget, a time or a tolerance cannot be negative");
  }
  if (request.device.size() > kLongestSelector) throw InputError("the device's name is too long");
  check_strategy(request.strategy);
  const Kind& kind = kind_of(request.workload);
  if (kind.is_planned && (request.mode == Mode::Pin || request.timing == Timing::Cold))
    throw InputError("a {} has no options to pin, and is timed only with warm caches", kind.name);
}

/// A lookup would take damage for a miss, and an audit would then pass with no baseline.
void check_records(const Store& store, const Key& key) {
  store.scan({RecordType::Winners, key.prefix()}, [](std::string_view id, std::string_view bytes) {
    try {
      check_entry({RecordType::Winners, std::string(id), std::string(bytes)});
      return true;
    } catch (const Error& error) {
      throw Error("its stored winner is damaged: {}; see 'tuneyard cache verify'", error.what());
    }
  });
}

/// Whether one task can give both their answer.
bool are_alike(const JobRequest& a, const JobRequest& b) {
  const auto essence = [](const JobRequest& each) {
    return std::tie(each.mode, each.budget.trials, each.budget.seconds, each.strategy, each.seed,
                    each.workload.values, each.workload.scalars, each.audit, each.options);
  };
  return essence(a) == essence(b);
}

}  // namespace

Job::Job(Context& context, JobRecord record)
    : context_(context), record_(std::move(record)), started_at_(context.clock.now()) {
  const JobRequest& request = record_.request;
  const bool is_unattended = request.detached || record_.number > 0;
  patience_ = is_unattended ? context.patience : kShortPatienceSeconds;
  if (request.patience > 0) patience_ = request.patience;
  prepare([request](Preparation& result) {
    check(request);
    result.tunable = make_tunable(request.workload);
    result.tunable->validate();
  });
}

void Job::prepare(std::function<void(Preparation&)> step) {
  preparation_->is_running = true;
  // Nothing is done for a job that has ended meanwhile.
  const std::weak_ptr<Preparation> wanted = preparation_;
  context_.background.run(
      record_.owner,
      [wanted, step = std::move(step)] {
        if (const auto result = wanted.lock()) step(*result);
      },
      [wanted](std::exception_ptr error) {
        const auto result = wanted.lock();
        if (!result) return;
        result->is_running = false;
        result->error = std::move(error);
      });
}

void Job::prepare_for(std::vector<Device> devices) {
  prepare([devices = std::move(devices), timing = record_.request.timing,
           pins = record_.request.mode == JobRequest::Mode::Pin,
           options = record_.request.options](Preparation& result) {
    result.devices = devices;
    for (const Device& device : devices) {
      const Tunable& tunable = *result.tunable;
      result.work.push_back({tunable.key(device, timing), tunable.space(device.hardware),
                             tunable.least_seconds(device.hardware)});
      if (pins) result.work.back().space->point_of(options);
    }
  });
}

void Job::advance(Fleet& fleet, bool is_fleet_complete) {
  if (preparation_->is_running || has_ended(record_.state)) return;
  try {
    move_on(fleet, is_fleet_complete);
  } catch (const WriteError&) {
    throw;
  } catch (const std::exception& error) {
    cancel(error.what());
    end(JobState::Failed, {{}, error.what(), dynamic_cast<const InputError*>(&error) != nullptr});
  }
}

void Job::move_on(Fleet& fleet, bool is_fleet_complete) {
  if (preparation_->error) std::rethrow_exception(preparation_->error);
  if (record_.title.empty()) record_.title = tunable().title();
  if (!preparation_->work.empty()) take_targets(fleet);
  if (work_.empty()) {
    if (context_.clock.now() >= look_at_) choose_targets(fleet, is_fleet_complete);
    return;
  }
  for (size_t i = 0; i < work_.size(); ++i) serve(record_.targets[i], work_[i], fleet);
  const auto is_done = [](const JobRecord::Target& each) { return each.stage == Stage::Done; };
  if (!std::ranges::all_of(record_.targets, is_done)) return;
  Outcome outcome;
  bool has_failed = false;
  for (const JobRecord::Target& target : record_.targets) {
    outcome.answers.push_back(target.answer);
    has_failed = has_failed || !target.answer.error.empty();
  }
  end(has_failed ? JobState::Failed : JobState::Done, std::move(outcome));
}

std::vector<Device> Job::suitable_devices(const Fleet& fleet) const {
  const JobRequest& request = record_.request;
  const Kind& kind = tunable().kind();
  std::vector<Device> devices = fleet.devices(request.device, &kind);
  // A lookup needs no library, and its miss should still name the class.
  if (request.only_looks() && !kind.library.empty()) {
    for (const Device& each : fleet.devices(request.device)) {
      if (std::ranges::count(devices, each.hardware, &Device::hardware) == 0)
        devices.push_back(each);
    }
  }
  const Backends backends = tunable().backends();
  std::erase_if(devices, [&](const Device& each) { return !backends.has(each.hardware.backend); });
  return devices;
}

void Job::choose_targets(const Fleet& fleet, bool is_fleet_complete) {
  const JobRequest& request = record_.request;
  std::vector<Device> devices(record_.targets.size());
  std::ranges::transform(record_.targets, devices.begin(), &JobRecord::Target::device);
  if (!devices.empty()) {
    prepare_for(std::move(devices));
    return;
  }
  if (is_fleet_complete) devices = suitable_devices(fleet);
  // What is stored can be served with every worker away.
  if (is_fleet_complete && !needs_worker_ && (devices.empty() || request.only_looks())) {
    const Summary& summary = tunable().summary();
    for (const Device& stored : devices_with_winners(context_.store, summary, request.timing)) {
      const bool is_new = std::ranges::count(devices, stored.hardware, &Device::hardware) == 0;
      if (is_new && stored.matches(request.device) &&
          tunable().backends().has(stored.hardware.backend))
        devices.push_back(stored);
    }
    if (devices.empty() && request.only_looks()) {
      // With no hardware class to speak of, the one answer is a miss.
      const std::string miss = fmt::format(
          "no winner is stored for a device like '{}', and no worker offers one", request.device);
      end(JobState::Done, {{Answer{.miss = miss}}});
      return;
    }
    needs_worker_ = devices.empty();
  }
  if (devices.empty()) {
    wait_for_worker(fleet);
    return;
  }
  note_.clear();
  std::ranges::sort(devices, {}, [](const Device& device) { return device.hardware.fields(); });
  prepare_for(std::move(devices));
}

void Job::take_targets(const Fleet& fleet) {
  work_ = std::exchange(preparation_->work, {});
  if (!record_.targets.empty()) return;
  const auto is_settled = [&](const Work& work) {
    return first_stage(find_winner(context_.store, work.key, *work.space)) == Stage::Done;
  };
  // A search should be for the hardware that turns up, which need not be what was stored.
  needs_worker_ = suitable_devices(fleet).empty() && !std::ranges::all_of(work_, is_settled);
  if (needs_worker_) {
    work_.clear();
    return;
  }
  for (const Device& device : preparation_->devices)
    record_.targets.push_back({.device = device, .answer = {.hardware = device.hardware}});
  record_.state = JobState::Running;
  has_changed_ = true;
}

void Job::wait_for_worker(const Fleet& fleet) {
  const double now = context_.clock.now();
  look_at_ = now + kLookSeconds;
  std::vector<std::string> offered;
  for (const Device& device : fleet.devices("all")) offered.push_back(device.hardware.describe());
  if (!suitable_devices(fleet).empty()) {
    note_ = "the coordinator has just started, and more workers may be on their way";
    return;
  }
  const Kind& kind = tunable().kind();
  const std::vector<std::string> backends = tunable().backends().names;
  note_ = offered.empty() ? "no worker is connected; start one with 'tuneyard worker'"
                          : fmt::format("no worker has {}a {}device like '{}'; on offer are {}",
                                        kind.library.empty() ? "" : kind.library + " and ",
                                        backends.empty() ? "" : join(backends, " or ") + " ",
                                        record_.request.device, join(offered, "; "));
  const JobRequest& request = record_.request;
  Kind without_library = kind;
  without_library.library.clear();
  const std::vector<Device> unconfined = fleet.devices(kCannotConfine);
  for (const Device& each : fleet.devices(request.device)) {
    if (!tunable().backends().has(each.hardware.backend) ||
        !fleet.devices(each.hardware.id(), &without_library).empty())
      continue;
    note_ = std::ranges::count(unconfined, each.hardware, &Device::hardware) == 0
                ? "the workers with such a device are of a release that cannot take this job; "
                  "upgrade them"
                : "the workers with such a device cannot confine others' code, so they take no "
                  "templates, Python or "
                  "models; 'tuneyard doctor' there says why, and 'tuneyard worker --unconfined' "
                  "allows it";
  }
  // Until the fleet is complete, the store has not been asked.
  const double patience = needs_worker_ ? patience_ : std::max(patience_, kShortPatienceSeconds);
  if (now - started_at_ > patience) throw Error("{}", note_);
}

Job::Stage Job::first_stage(const Lookup& lookup) const {
  const JobRequest& request = record_.request;
  if (request.mode == Mode::Pin) return Stage::Retiming;
  if (only_retimes_ && !lookup.only_needs_retiming(request)) return Stage::Done;
  if (!lookup.settles(request)) return Stage::Searching;
  if (!request.audit || !lookup.record || request.mode == Mode::Query) return Stage::Done;
  const int64_t age = context_.clock.unix_milliseconds() - lookup.record->audited_milliseconds;
  const bool is_fresh = lookup.record->audited_milliseconds > 0 && !lookup.answer.stale &&
                        age >= 0 && static_cast<double>(age) < 1e3 * request.audit->fresh_seconds;
  return is_fresh ? Stage::Done : Stage::Retiming;
}

bool Job::awaits_headers(JobRecord::Target& target, Work& work, Fleet& fleet) {
  const JobRequest& request = record_.request;
  if (!tunable().kind().uses_installed_headers || target.device.version_of(kHeaders) ||
      target.stage == Stage::Done)
    return false;
  if (const auto check = std::dynamic_pointer_cast<HeaderCheck>(work.task)) {
    // A lookup would rather have the newest winner than wait for a busy fleet.
    if (!check->answer() && request.only_looks() &&
        context_.clock.now() - started_at_ > kLookupPatienceSeconds)
      check->abandon(record_.token, "no worker had time to say which headers it has");
    if (!check->answer()) return true;
    const Answer& answer = *check->answer();
    if (answer.failures.contains(Failure::BadWorkload)) throw InputError("{}", answer.error);
    if (!answer.error.empty()) {
      if (request.only_looks()) return false;
      target.answer.error = answer.error;
      target.stage = Stage::Done;
      has_changed_ = true;
      return false;
    }
    target.device.set_version(kHeaders, check->headers());
    work.key = tunable().key(target.device, request.timing);
    return false;
  }
  // With every worker away, what is stored is all that there is to know.
  if (fleet.devices(target.device.id(), &tunable().kind()).empty() &&
      first_stage(find_winner(context_.store, work.key, *work.space)) == Stage::Done)
    return false;
  Task::Spec spec{context_.next_number(), work.key, record_.title, request, work.space};
  spec.earlier.answer = target.answer;
  work.task = std::make_shared<HeaderCheck>(context_, std::move(spec));
  work.waits = true;
  // It is brief, so it goes first, unless a flood of them could then starve other owners.
  const bool is_limited = record_.rights == Principal::Rights::Own;
  work.task->follow(record_.token, is_limited ? request.priority : INT32_MAX, true);
  fleet.shares_of(target.device).add(work.task, record_.owner);
  return true;
}

void Job::serve(JobRecord::Target& target, Work& work, Fleet& fleet) {
  if (awaits_headers(target, work, fleet) || (work.task && !work.task->answer())) return;
  if (const auto ended = std::exchange(work.task, nullptr); ended && !work.waits)
    absorb(target, *ended->answer());
  if (target.stage == Stage::Done) return;

  if (record_.request.audit) check_records(context_.store, work.key);
  Lookup lookup = find_winner(context_.store, work.key, *work.space);
  Stage stage = target.stage == Stage::Searched ? Stage::Retiming : target.stage;
  // The winner that was to be timed again may have been pruned.
  if (stage == Stage::New ||
      (stage == Stage::Retiming && !lookup.record && record_.request.mode != Mode::Pin)) {
    stage = first_stage(lookup);
    target = {.device = target.device, .answer = lookup.answer};
  }
  has_changed_ = true;
  if (stage == Stage::Done) {
    target.stage = stage;
    return;
  }

  JobRequest request = record_.request;
  if (stage == Stage::Searching && !target.answer.error.empty()) request.mode = Mode::Retune;
  Shares& shares = fleet.shares_of(target.device);
  work.task = shares.find(work.key.id());
  const bool is_new = !work.task;
  // Another job has resumed that task and stopped it, and its leases are yet to be withdrawn.
  if (is_new && shares.all().contains(target.task)) return;
  if (is_new) {
    if (target.task == 0)
      target = {target.device, stage, context_.next_number(), true, target.answer};
    Task::Spec spec{target.task,   work.key,           record_.title,
                    request,       work.space,         std::move(lookup),
                    target.device, work.least_seconds, {record_.owner, record_.rights}};
    if (stage != Stage::Searching) {
      work.task = std::make_shared<Retiming>(context_, std::move(spec));
    } else if (tunable().kind().is_planned) {
      work.task =
          std::make_shared<Planning>(context_, std::move(spec), preparation_->tunable, fleet);
    } else {
      const auto search = std::make_shared<Search>(context_, std::move(spec));
      if (tunable().can_cross_compile(target.device.hardware)) search->compile_on(fleet);
      work.task = search;
    }
    shares.add(work.task, record_.owner);
  }
  const bool is_search = dynamic_cast<const Retiming*>(work.task.get()) == nullptr;
  if (target.task == 0 && is_search == (stage == Stage::Searching) &&
      dynamic_cast<const Race*>(work.task.get()) == nullptr &&
      are_alike(request, work.task->spec().request) &&
      work.space->edition == work.task->spec().space->edition)
    target = {target.device, stage, work.task->spec().number, false, target.answer};
  work.waits = target.task != work.task->spec().number;
  work.task->follow(record_.token, request.priority, !work.waits);
}

void Job::absorb(JobRecord::Target& target, Answer found) {
  has_changed_ = true;
  target.task = 0;
  Answer& answer = target.answer;
  if (found.failures.contains(Failure::BadWorkload) && !found.error.empty())
    throw InputError("{}", found.error);
  if (!target.leads) {
    found.trials = 0;
    found.cached = found.cached || found.error.empty();
    found.failures.clear();
  }
  found.baseline_seconds = answer.baseline_seconds;
  const bool had_searched = !answer.cached;
  if (std::exchange(target.stage, Stage::Done) == Stage::Searching) {
    if (!answer.error.empty()) {
      const char* sequel = found.winner.candidate() == answer.culprit
                               ? "it has since passed a new search's checks"
                               : "a new search has replaced it";
      found.error = fmt::format("{}; {}", answer.error, found.error.empty() ? sequel : found.error);
      found.culprit = answer.culprit;
    } else if (found.comparison.verdict > Comparison::Verdict::Steady) {
      target.stage = Stage::Searched;
    }
  } else if (record_.request.mode != Mode::Pin) {
    found.trials = answer.trials;
    found.cached = answer.cached;
    // A winner that is wrong, or no longer builds, must not go on being served.
    if (!found.culprit.empty() && !found.pinned && !had_searched &&
        record_.request.budget.trials > 0)
      target.stage = Stage::Searching;
  }
  answer = std::move(found);
}

void Job::cancel(const std::string& reason) {
  if (has_ended(record_.state)) return;
  Outcome outcome;
  for (size_t i = 0; i < record_.targets.size(); ++i) {
    const JobRecord::Target& target = record_.targets[i];
    Answer& answer = outcome.answers.emplace_back(target.answer);
    if (target.stage != Stage::Done) answer.error = reason;
    if (i >= work_.size() || !work_[i].task) continue;
    Answer best = work_[i].task->abandon(record_.token, reason);
    if (!target.leads) best.trials = 0;
    if (!work_[i].waits) answer = std::move(best);
  }
  if (outcome.answers.empty()) outcome.error = reason;
  end(JobState::Cancelled, std::move(outcome));
}

void Job::end(JobState state, Outcome outcome) {
  for (size_t i = 0; i < std::min(outcome.answers.size(), work_.size()); ++i) {
    Answer& answer = outcome.answers[i];
    if (answer.cached || answer.winner.seconds > 0) continue;
    Answer stored = look_up(context_.store, work_[i].key, *work_[i].space).answer;
    answer.miss = std::move(stored.miss);
    answer.nearest = std::move(stored.nearest);
  }
  record_.state = state;
  record_.outcome = std::move(outcome);
  record_.ended_milliseconds = context_.clock.unix_milliseconds();
  record_.targets.clear();
  work_.clear();
  has_changed_ = true;
}

bool Job::deserves_number() const {
  const JobRequest& request = record_.request;
  if (record_.title.empty() || request.only_looks()) return false;
  return request.detached ||
         (!has_ended(record_.state) && (!note_.empty() || record_.state == JobState::Running));
}

void Job::accept(uint64_t number) {
  record_.number = number;
  has_changed_ = true;
}

message::Progress Job::progress() const {
  message::Progress progress{record_.token, record_.number, {}, note_};
  for (const Work& work : work_) {
    if (!work.task) continue;
    progress.searches.push_back(work.task->search_status());
    if (progress.note.empty()) progress.note = work.task->note();
  }
  return progress;
}

std::vector<QueuedWork> Job::queued() const {
  if (record_.number == 0 || preparation_->is_running || !preparation_->tunable) return {};
  const QueuedWork wanted{record_.request.device, tunable().backends()};
  std::vector<QueuedWork> all;
  if (record_.targets.empty() && needs_worker_) all.push_back(wanted);
  for (const JobRecord::Target& target : record_.targets) {
    if (target.stage != Stage::Done) all.emplace_back(wanted).hardware = target.device.hardware;
  }
  return all;
}

JobSummary summary_of(const JobRecord& record) {
  constexpr size_t kLongest = 200;
  JobSummary summary{record.number,
                     record.state,
                     record.title,
                     record.owner,
                     record.request.device.substr(0, kLongest),
                     record.request.priority,
                     record.unix_milliseconds,
                     0,
                     record.outcome.error};
  std::vector<std::string> classes;
  const auto add = [&](const Answer& answer) {
    classes.push_back(answer.hardware.describe());
    summary.trials += answer.trials;
    if (summary.note.empty()) summary.note = answer.error;
  };
  for (const JobRecord::Target& target : record.targets) add(target.answer);
  std::ranges::for_each(record.outcome.answers, add);
  if (!classes.empty()) summary.device = join(classes, "; ").substr(0, kLongest);
  summary.note = summary.note.substr(0, std::min(kLongest, summary.note.find('\n')));
  return summary;
}

}  // namespace tuneyard
