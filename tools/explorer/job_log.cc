#include "tools/explorer/job_log.h"

#include <algorithm>

#include "support/text.h"
#include "tunable/tunable.h"

namespace tuneyard::explorer {
namespace {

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

}  // namespace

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

}  // namespace tuneyard::explorer
