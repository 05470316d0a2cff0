#include "runtime/client/jobs.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/client/winner_finder.h"
#include "runtime/local_worker.h"
#include "support/log.h"
#include "support/text.h"
#include "tuner/strategy.h"

namespace tuneyard {
namespace {

/// Bad input is found here, whether or not there is a coordinator to find it too.
std::shared_ptr<const Tunable> checked(const JobRequest& request) {
  std::shared_ptr<const Tunable> tunable = make_tunable(request.workload);
  tunable->validate();
  check_strategy(request.strategy);
  return tunable;
}

/// As a local worker would offer them.
std::vector<LocalDevice> devices_for(const JobRequest& request, const Tunable& tunable) {
  std::vector<LocalDevice> devices = find_devices_for(tunable.backends(), request.device);
  for (LocalDevice& device : devices) {
    find_headers(tunable, device);
    if (const Kind& kind = tunable.kind(); kind.find_library != nullptr)
      device.set_version(kind.library, kind.find_library());
  }
  return devices;
}

std::optional<std::vector<Answer>> answer_from_cache(ClientSettings settings,
                                                     const JobRequest& request,
                                                     const Tunable& tunable,
                                                     const std::vector<LocalDevice>& devices) {
  if (request.audit || request.mode == JobRequest::Mode::Pin) return std::nullopt;
  settings.coordinator.clear();
  const bool is_writable = access(settings.cache.winners().c_str(), W_OK) == 0;
  WinnerFinder finder(std::move(settings));
  std::vector<Answer> answers;
  for (const Device& device : devices) {
    if (std::ranges::count(answers, device.hardware, &Answer::hardware) > 0) continue;
    TieredLookup found =
        finder.find(tunable.key(device, request.timing), *tunable.space(device.hardware));
    // Only the coordinator whose store has a provisional winner can time it again.
    const bool can_retime = found.tier == Tier::Local && is_writable;
    if (!found.settles(request) && (can_retime || !found.only_needs_retiming(request)))
      return std::nullopt;
    answers.push_back(std::move(found.answer));
  }
  return answers;
}

/// The local coordinator may have been started with another compiler or other threads.
JobRequest for_exactly(std::vector<LocalDevice> devices, JobRequest request) {
  keep_devices_with_compilers(devices);
  request.device.clear();
  for (const Device& device : devices) request.device += device.id();
  return request;
}

Outcome follow(CoordinatorClient& coordinator, const std::string& token,
               const JobObserver& observer) {
  uint64_t number = 0;
  const auto next = [&](int interrupt) -> std::optional<Outcome> {
    std::optional<Message> received = coordinator.poll(interrupt);
    Message* message = received ? &*received : nullptr;
    if (auto* finished = std::get_if<message::Finished>(message))
      return std::move(finished->outcome);
    if (const auto* progress = std::get_if<message::Progress>(message)) {
      number = progress->number;
      if (observer.on_progress) observer.on_progress(*progress);
    }
    return std::nullopt;
  };
  const auto remark = [&] {
    return number == 0 ? "" : fmt::format("; the coordinator still has it, as job {}", number);
  };
  try {
    while (observer.interrupt < 0 || !wait_readable(observer.interrupt, 0)) {
      if (observer.should_stop && observer.should_stop()) break;
      if (auto outcome = next(observer.interrupt)) return std::move(*outcome);
    }
  } catch (const UnreachableError& error) {
    throw UnreachableError("{}{}", error.what(), remark());
  }
  coordinator.jobs().cancel(token);
  for (const double end = monotonic_seconds() + kCancelSeconds; monotonic_seconds() < end;) {
    if (auto outcome = next(-1)) return std::move(*outcome);
  }
  throw Error("interrupted{}", remark());
}

/// So that they outlast the coordinator, whether or not a compile call has asked for them by then.
void keep_copies(const ClientSettings& settings, CoordinatorClient& coordinator,
                 const Tunable& tunable, Timing timing, const std::vector<Answer>& answers) {
  const RemoteCache reader(coordinator, monotonic_seconds() + settings.lookup_seconds);
  try {
    for (const Answer& answer : answers) {
      if (answer.hardware.backend.empty()) continue;
      const std::string prefix = tunable.key({answer.hardware}, timing).prefix();
      fetched_winners(settings).keep(prefix, reader.winners(prefix));
    }
  } catch (const Error& error) {
    log(LogLevel::Debug, "{}", error.what());
  }
}

std::vector<Answer> answer_from_copies(const ClientSettings& settings, const JobRequest& request,
                                       const Tunable& tunable) {
  const FetchedWinners fetched = fetched_winners(settings);
  std::vector<Answer> answers;
  for (const Device& device : devices_among(fetched.with_structure(tunable.summary().structure),
                                            tunable.summary(), request.timing)) {
    if (!device.matches(request.device) || !tunable.backends().has(device.hardware.backend))
      continue;
    const Key key = tunable.key(device, request.timing);
    Lookup found = choose_among(fetched.versions(key), key, *tunable.space(device.hardware));
    if (found.record) answers.push_back(std::move(found.answer));
  }
  return answers;
}

std::vector<Answer> answer_in_outage(const ClientSettings& settings, const JobRequest& request,
                                     const Tunable& tunable) {
  std::vector<Answer> copies = answer_from_copies(settings, request, tunable);
  if (!settings.redis) return copies;
  try {
    const auto answers =
        answer_from_cache(settings, request, tunable, devices_for(request, tunable));
    if (answers && (copies.empty() || std::ranges::all_of(*answers, &Answer::cached)))
      return *answers;
  } catch (const Error&) {
    if (copies.empty()) throw;
  }
  return copies;
}

std::vector<Answer> submit_and_follow(const ClientSettings& settings, const JobRequest& request,
                                      const Tunable& tunable, const JobObserver& observer) {
  CoordinatorClient coordinator(settings);
  const std::string token = make_token();
  coordinator.jobs().add({token, request});
  std::vector<Answer> answers = answers_of(follow(coordinator, token, observer));
  if (!settings.coordinator.empty())
    keep_copies(settings, coordinator, tunable, request.timing, answers);
  return answers;
}

JobRecord job_numbered(CoordinatorClient& coordinator, uint64_t number) {
  if (auto record = RemoteCache(coordinator).job(number)) return std::move(*record);
  throw InputError("there is no job {}; 'tuneyard jobs --all' lists those that there are", number);
}

/// A worker that is just starting is not worth a mention, nor is a search with no result yet.
constexpr double kNoteSeconds = 1.5;
constexpr double kFirstTrialSeconds = 5;

std::string describe(const SearchStatus& status) {
  std::string text = fmt::format("{} trials, {} failed", status.trials, status.failures);
  if (status.best_seconds > 0) text += ", best " + format_seconds(status.best_seconds);
  if (status.confirming) return text + ", confirming";
  return status.seconds_left < 0 ? text
                                 : fmt::format("{}, {:.0f} s left", text, status.seconds_left);
}

}  // namespace

std::vector<Answer> answers_of(Outcome outcome) {
  if (outcome.bad_input) throw InputError("{}", outcome.error);
  if (outcome.answers.empty()) throw Error("{}", outcome.error);
  return std::move(outcome.answers);
}

std::vector<Answer> run_job(const ClientSettings& settings, const JobRequest& request,
                            const JobObserver& observer) {
  const auto tunable = checked(request);
  if (!settings.coordinator.empty()) {
    try {
      return submit_and_follow(settings, request, *tunable, observer);
    } catch (const UnreachableError& error) {
      if (!request.only_looks()) throw;
      std::vector<Answer> answers = answer_in_outage(settings, request, *tunable);
      if (answers.empty()) throw;
      log(LogLevel::Warning, "{}; looking in {}", error.what(),
          settings.redis ? "Redis for this machine's devices" : "what it gave before");
      return answers;
    }
  }
  std::vector<LocalDevice> devices = devices_for(request, *tunable);
  if (auto answers = answer_from_cache(settings, request, *tunable, devices))
    return std::move(*answers);
  return submit_and_follow(settings, for_exactly(std::move(devices), request), *tunable, observer);
}

uint64_t detach_job(const ClientSettings& settings, JobRequest request) {
  const auto tunable = checked(request);
  if (request.only_looks())
    throw InputError("a job that measures nothing ends at once, so it cannot be detached");
  request.detached = true;
  if (settings.coordinator.empty()) request = for_exactly(devices_for(request, *tunable), request);
  CoordinatorClient coordinator(settings);
  LocalCoordinator* local = coordinator.local();
  coordinator.jobs().add({make_token(), std::move(request)});
  while (true) {
    const std::optional<Message> received = coordinator.poll();
    const Message* message = received ? &*received : nullptr;
    if (const auto* finished = std::get_if<message::Finished>(message)) {
      if (finished->number == 0 || finished->outcome.bad_input) answers_of(finished->outcome);
      return finished->number;
    }
    const auto* progress = std::get_if<message::Progress>(message);
    if (progress == nullptr || progress->number == 0) continue;
    // What the job is waiting for, if anything, is known a moment after it has been accepted.
    if (progress->searches.empty() && progress->note.empty()) continue;
    if (local != nullptr && !progress->note.empty() && !local->has_our_worker()) continue;
    if (local != nullptr) local->leave_worker();
    if (local == nullptr && !progress->note.empty())
      log(LogLevel::Warning, "the job is waiting: {}", progress->note);
    return progress->number;
  }
}

JobRecord wait_for_job(const ClientSettings& settings, uint64_t number,
                       const std::function<void(const message::Progress&)>& on_progress) {
  CoordinatorClient coordinator(settings);
  JobRecord job = job_numbered(coordinator, number);
  if (has_ended(job.state)) return job;
  coordinator.jobs().add({job.token, job.request});
  job.outcome = follow(coordinator, job.token, {on_progress});
  return job;
}

JobRecord cancel_job(const ClientSettings& settings, uint64_t number) {
  CoordinatorClient coordinator(settings);
  const std::string token = job_numbered(coordinator, number).token;
  coordinator.jobs().cancel(token);
  follow(coordinator, token, {});
  return job_numbered(coordinator, number);
}

std::vector<JobSummary> list_jobs(const ClientSettings& settings) {
  return CoordinatorClient(settings).ask<message::JobList>(message::ListJobs{}).jobs;
}

std::vector<DeviceStatus> list_devices(const ClientSettings& settings) {
  return CoordinatorClient(settings).ask<message::WorkerList>(message::ListWorkers{}).devices;
}

ProgressText::ProgressText(const message::Progress& progress, double seconds) {
  for (const SearchStatus& status : progress.searches) {
    parts.push_back((progress.searches.size() > 1 ? status.hardware.describe() : "tuning") + ": " +
                    describe(status));
    has_news = has_news || status.trials > 0 || seconds > kFirstTrialSeconds;
  }
  if (!progress.note.empty() && seconds > kNoteSeconds) {
    parts.push_back("waiting: " + progress.note);
    has_news = true;
  }
}

}  // namespace tuneyard
