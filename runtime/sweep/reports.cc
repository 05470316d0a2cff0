#include <nlohmann/json.hpp>

#include <algorithm>

#include "runtime/report/wording.h"
#include "runtime/sweep/sweep.h"
#include "support/text.h"

namespace tuneyard {
namespace {

using Status = SweepRow::Status;

/// Valid UTF-8, with no control characters but tabs and line ends.
std::string cleaned(const std::string& text) {
  const std::string valid = Json::parse(to_text(Json(printable(text))));
  // XML has no place for these two.
  return replace_all(replace_all(valid, "\uFFFE", "?"), "\uFFFF", "?");
}

std::string for_markdown(const std::string& text) {
  std::string escaped;
  for (const char c : cleaned(text)) {
    if (std::string_view("\\`*_[]<>|&~$!").find(c) != std::string::npos) escaped += '\\';
    escaped += c == '\n' ? ' ' : c;
  }
  return escaped;
}

std::string for_xml(const std::string& text) {
  std::string escaped = cleaned(text);
  for (const auto& [from, to] :
       {std::pair("&", "&amp;"), std::pair("<", "&lt;"), std::pair(">", "&gt;"),
        std::pair("\"", "&quot;"), std::pair("\n", "&#10;")})
    escaped = replace_all(std::move(escaped), from, to);
  return escaped;
}

/// As last measured; 0 for a row that has no time.
double seconds_of(const SweepRow& row) {
  if (row.status > Status::Regressed) return 0;
  const Answer& answer = row.answer;
  return answer.comparison.seconds > 0 ? answer.comparison.seconds : answer.winner.seconds;
}

std::optional<double> change_of(const SweepRow& row) {
  if (row.answer.comparison.seconds == 0 || row.answer.baseline_seconds == 0) return std::nullopt;
  return row.answer.comparison.seconds / row.answer.baseline_seconds - 1;
}

std::map<Status, int64_t> counts_of(const std::vector<SweepRow>& rows) {
  std::map<Status, int64_t> counts;
  for (const SweepRow& row : rows) ++counts[row.status];
  return counts;
}

bool passes(const std::vector<SweepRow>& rows) {
  return std::ranges::all_of(rows, &SweepRow::passes);
}

}  // namespace

std::string tally_of(const std::vector<SweepRow>& rows) {
  std::vector<std::string> parts;
  for (const auto& [status, count] : counts_of(rows))
    parts.push_back(fmt::format("{} {}", count, name_of(status)));
  return join(parts);
}

std::string markdown_report(const std::vector<SweepRow>& rows) {
  const auto time = [](double seconds) { return seconds > 0 ? format_seconds(seconds) : ""; };
  std::string text =
      fmt::format("# The sweep {}\n\n{}.\n\n", passes(rows) ? "passed" : "failed", tally_of(rows));
  for (const SweepRow& row : rows) {
    if (row.passes() && row.status != Status::Accepted && row.status != Status::Busy) continue;
    text += fmt::format("- **{}**: {} on {}: {}\n", name_of(row.status), for_markdown(row.name),
                        for_markdown(row.hardware), for_markdown(row.detail));
  }
  if (!text.ends_with("\n\n")) text += "\n";
  text +=
      "| Workload | Hardware | Status | Time | Baseline | Change | Trials "
      "|\n|---|---|---|--:|--:|--:|--:|\n";
  for (const SweepRow& row : rows) {
    const auto change = change_of(row);
    std::string remark = row.answer.stale ? ", stale" : "";
    if (row.status == Status::Skipped) remark = ": " + for_markdown(row.detail);
    text += fmt::format("| {} | {} | {}{}{} | {} | {} | {} | {} |\n", for_markdown(row.name),
                        for_markdown(row.hardware), name_of(row.status),
                        row.answer.pinned ? ", pinned" : "", remark, time(seconds_of(row)),
                        time(row.answer.baseline_seconds),
                        change ? fmt::format("{:+.1f}%", 100 * *change) : "", row.answer.trials);
  }
  return text;
}

Json json_report(const std::vector<SweepRow>& rows) {
  Json counts = Json::object();
  for (const auto& [status, count] : counts_of(rows)) counts[std::string(name_of(status))] = count;
  Json results = Json::array();
  for (const SweepRow& row : rows) {
    const Answer& answer = row.answer;
    const auto change = change_of(row);
    results.push_back({{"name", row.name},
                       {"hardware", row.hardware},
                       {"status", name_of(row.status)},
                       {"detail", row.detail},
                       {"time_us", or_null(seconds_of(row) * 1e6)},
                       {"baseline_time_us", or_null(answer.baseline_seconds * 1e6)},
                       {"change", change ? Json(*change) : Json()},
                       {"allowance", or_null(answer.comparison.allowance)},
                       {"trials", answer.trials},
                       {"cached", answer.cached},
                       {"stale", answer.stale},
                       {"pinned", answer.pinned},
                       {"options", report::choices_of(answer.winner)}});
  }
  return {{"passed", passes(rows)}, {"counts", counts}, {"results", results}};
}

std::string junit_report(const std::vector<SweepRow>& rows) {
  std::map<Status, int64_t> counts = counts_of(rows);
  std::string text = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      R"(  <testsuite name="tuneyard sweep" tests="{}" failures="{}" errors="{}" skipped="{}">)"
      "\n",
      rows.size(), counts[Status::Regressed], counts[Status::Offline] + counts[Status::Failed],
      counts[Status::Skipped]);
  for (const SweepRow& row : rows) {
    text += fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}">)",
                        for_xml(row.hardware), for_xml(row.name), row.wall_seconds);
    const std::string detail = for_xml(row.detail);
    if (row.status == Status::Skipped) {
      text += fmt::format(R"(<skipped message="{}"/>)", detail);
    } else if (row.passes()) {
      text += fmt::format("<system-out>{}: {}</system-out>", name_of(row.status),
                          format_seconds(seconds_of(row)));
    } else {
      text += fmt::format(R"(<{0} type="{1}" message="{2}">{2}</{0}>)",
                          row.status == Status::Regressed ? "failure" : "error",
                          name_of(row.status), detail);
    }
    text += "</testcase>\n";
  }
  return text + "  </testsuite>\n</testsuites>\n";
}

}  // namespace tuneyard
