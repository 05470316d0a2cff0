// The fleet and its jobs. A job's log is put together from its record, its trials and its progress.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <vector>

#include "coordinator/job.h"
#include "executor/aten/libtorch.h"
#include "ir/graph/passes.h"
#include "support/text.h"
#include "support/version.h"
#include "tools/explorer/monitor.h"
#include "tools/explorer/pages.h"
#include "tunable/options_json.h"
#include "tunable/tunable.h"

namespace tuneyard::explorer {
namespace {

/// A job's search on one hardware class.
struct JobSearch {
  Answer answer;                    ///< So far.
  Key key;                          ///< With no versions.
  std::vector<TrialRecord> trials;  ///< For a model, only those of whole plans.
};

struct LogLine {
  int64_t unix_milliseconds = 0;
  std::string text;
  bool is_fault = false;
  std::string aside;  ///< A trial's options.
};

constexpr int64_t kMostLines = 500;

LogLine line_of(const TrialRecord& trial, const std::string& name) {
  const Measurement& result = trial.measurement;
  const std::optional<double> seconds = result.seconds();
  std::string text = fmt::format(
      "{}: {}", name, seconds ? format_seconds(*seconds) : std::string(name_of(result.failure)));
  if (!is_verdict(result.failure) && !result.detail.empty())
    text += fmt::format("\n{}", trim(result.detail));
  return {trial.unix_milliseconds, std::move(text), !is_verdict(result.failure),
          to_string(trial.candidate.options)};
}

std::string ending_of(const Answer& answer) {
  if (!answer.error.empty()) return answer.error;
  if (answer.winner.seconds == 0) return "nothing was timed";
  return fmt::format("the winner takes {}{}", format_seconds(answer.winner.seconds),
                     answer.cached ? ", from the cache" : "");
}

std::vector<JobSearch> searches_of(const JobRecord& job, const CacheReader& reader) {
  std::vector<Answer> answers = job.outcome.answers;
  for (const JobRecord::Target& target : job.targets) answers.push_back(target.answer);
  if (answers.empty()) return {};
  const auto tunable = make_tunable(job.request.workload);
  const int64_t end = has_ended(job.state) ? job.ended_milliseconds : INT64_MAX;
  std::vector<JobSearch> searches;
  for (const Answer& answer : answers) {
    JobSearch& search = searches.emplace_back(
        JobSearch{answer, tunable->key({answer.hardware}, job.request.timing)});
    // One key has one task at a time, and a job that has ended no longer names its own.
    reader.visit_trials(search.key.prefix(), [&](TrialRecord trial) {
      if (trial.unix_milliseconds >= job.unix_milliseconds && trial.unix_milliseconds <= end)
        search.trials.push_back(std::move(trial));
    });
  }
  return searches;
}

/// In order of time. `notes` are left out where the trials say the same.
std::vector<LogLine> log_of(const JobRecord& job, const std::vector<JobSearch>& searches,
                            const std::vector<Monitor::Note>& notes) {
  const bool is_model = kind_of(job.request.workload).is_planned;
  std::vector<LogLine> lines{{job.unix_milliseconds, "submitted by " + job.owner}};
  for (const Monitor::Note& note : notes) {
    if (is_model || note.text.find("waiting: ") != std::string::npos)
      lines.push_back({note.unix_milliseconds, note.text});
  }
  for (const JobSearch& search : searches) {
    const std::string where = searches.size() > 1 ? search.answer.hardware.describe() + ", " : "";
    for (int number = 0; const TrialRecord& trial : search.trials) {
      std::string name = trial.confirmation ? "finalist" : "to be tried again";
      if (!trial.confirmation && trial.counted) name = fmt::format("trial {}", ++number);
      lines.push_back(line_of(trial, where + name));
    }
    if (!has_ended(job.state)) continue;
    lines.push_back(
        {job.ended_milliseconds, where + ending_of(search.answer), !search.answer.error.empty()});
  }
  if (has_ended(job.state)) {
    const std::string& error = job.outcome.error;
    lines.push_back({job.ended_milliseconds,
                     fmt::format("{}{}{}", name_of(job.state), error.empty() ? "" : ": ", error),
                     job.state == JobState::Failed});
  }
  std::ranges::stable_sort(lines, {}, &LogLine::unix_milliseconds);
  const int64_t surplus = std::ssize(lines) - kMostLines;
  if (surplus <= 0) return lines;
  lines.erase(lines.begin() + 1, lines.begin() + 1 + surplus);
  lines[1] = {lines[1].unix_milliseconds,
              fmt::format("{} earlier lines are left out", surplus + 1)};
  return lines;
}

Json device_document(const DeviceStatus& status) {
  Device device = status.device;
  const std::string libtorch(device.version_of(aten::kLibTorch).value_or(""));
  device.set_version(aten::kLibTorch, std::nullopt);
  return {{"worker", status.worker},       {"release", status.release},
          {"index", status.index},         {"state", name_of(status.state)},
          {"leases", status.leases},       {"trials", status.trials},
          {"class", device.hardware.id()}, {"hardware", device.hardware.describe()},
          {"compiler", device.compiler},   {"libtorch", libtorch},
          {"labels", device.labels},       {"note", status.note}};
}

Json job_document(const JobSummary& job, const Monitor::Snapshot& snapshot) {
  Json searches = Json::array();
  if (snapshot.searches.contains(job.number)) {
    for (const SearchStatus& each : snapshot.searches.at(job.number))
      searches.push_back(document_of(each));
  }
  return {{"number", job.number},
          {"state", name_of(job.state)},
          {"title", job.title},
          {"owner", job.owner},
          {"hardware", job.device},
          {"priority", job.priority},
          {"submitted", job.unix_milliseconds},
          {"trials", job.trials},
          {"note", job.note},
          {"standings", searches}};
}

Json search_document(const JobSearch& search) {
  const Answer& answer = search.answer;
  Json document = document_of(search.trials);
  document.update({{"hardware", answer.hardware.describe()},
                   {"source", source_on(answer.hardware, answer.cached ? "cached" : "measured")},
                   {"trial_source", source_on(answer.hardware, "measured")},
                   {"seconds", or_null(answer.winner.seconds)},
                   {"workload", search.key.workload_id()},
                   {"winner", search.key.prefix()}});
  return document;
}

}  // namespace

Json document_of(const SearchStatus& status) {
  return {{"hardware", status.hardware.describe()},
          {"trials", status.trials},
          {"failures", status.failures},
          {"best_seconds", or_null(status.best_seconds)},
          {"source", source_on(status.hardware, "measured")},
          {"seconds_left", status.seconds_left < 0 ? Json() : Json(status.seconds_left)},
          {"confirming", status.confirming}};
}

Json status_page(App& app, const Json& /*given*/) {
  constexpr std::array kLinks{"connecting", "connected", "away"};
  const Monitor::Snapshot snapshot = app.monitor.snapshot();
  const auto is_open = [](const JobSummary& job) { return !has_ended(job.state); };
  return {{"link", kLinks.at(static_cast<size_t>(snapshot.link))},
          {"trouble", snapshot.trouble},
          {"coordinator", app.monitor.settings().coordinator},
          {"read_only", app.read_only},
          {"release", version()},
          {"open_jobs", std::ranges::count_if(snapshot.jobs, is_open)},
          {"opened", app.opened.size() == 1 ? Json(app.opened[0]->id) : Json()},
          {"has_file", !app.opened.empty()}};
}

Json fleet_page(App& app, const Json& /*given*/) {
  app.monitor.require_link();
  Monitor::Snapshot snapshot = app.monitor.snapshot();
  std::ranges::sort(snapshot.devices, {},
                    [](const DeviceStatus& each) { return std::tie(each.worker, each.index); });
  Json devices = Json::array();
  Json classes = Json::array();
  for (const DeviceStatus& status : snapshot.devices) {
    devices.push_back(device_document(status));
    const HardwareClass& hardware = status.device.hardware;
    const auto load = snapshot.load.extract(hardware.id());
    if (!load) continue;
    classes.push_back(
        {{"id", hardware.id()}, {"fields", hardware.fields()}, {"load", load.mapped()}});
  }
  return {{"devices", devices}, {"classes", classes}};
}

Json jobs_page(App& app, const Json& given) {
  app.monitor.require_link();
  Monitor::Snapshot snapshot = app.monitor.snapshot();
  std::ranges::sort(snapshot.jobs, std::greater<>(), [](const JobSummary& job) {
    return std::pair(!has_ended(job.state), job.number);
  });
  return page_of(given, std::ssize(snapshot.jobs),
                 [&](int64_t i) { return job_document(snapshot.jobs[i], snapshot); });
}

Json job_page(App& app, const Json& given) {
  const uint64_t number = number_of(given, "number");
  const CacheSession session(app.monitor);
  const std::optional<JobRecord> job = session.job(number);
  if (!job) throw NotFound("there is no job {}", static_cast<int64_t>(number));
  const Monitor::Snapshot snapshot = app.monitor.snapshot();
  const auto listed = std::ranges::find(snapshot.jobs, number, &JobSummary::number);
  const bool is_current = listed != snapshot.jobs.end() && listed->state == job->state;
  Json document = job_document(is_current ? *listed : summary_of(*job), snapshot);

  const std::vector<JobSearch> searches = searches_of(*job, session);
  document.update({{"is_model", job->request.workload.kind == graph::kKind},
                   {"ended", has_ended(job->state) ? Json(job->ended_milliseconds) : Json()},
                   {"searches", Json::array()},
                   {"log", Json::array()}});
  for (const JobSearch& search : searches) document["searches"].push_back(search_document(search));
  for (const LogLine& line : log_of(*job, searches, app.monitor.notes_of(number))) {
    document["log"].push_back({{"at", line.unix_milliseconds},
                               {"text", line.text},
                               {"is_fault", line.is_fault},
                               {"aside", line.aside}});
  }
  return document;
}

Json cancel_action(App& app, const Json& given) {
  app.monitor.require_link();
  return {{"state", name_of(cancel_job(app.monitor.settings(), number_of(given, "number")).state)}};
}

}  // namespace tuneyard::explorer
