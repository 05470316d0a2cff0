#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "runtime/report/report.h"
#include "runtime/report/wording.h"
#include "support/text.h"

namespace tuneyard::report {
namespace {

struct Span {
  const Json* step;
  size_t lane;
  double start;
  double seconds;
};

struct Chart {
  Chart(const Json& report, bool measured) {
    const Json& steps = items_in(report, "steps");
    is_observed = measured && std::any_of(steps.begin(), steps.end(), [](const Json& step) {
                    return !text_in(step, "observed_end").empty();
                  });
    spans.reserve(steps.size());
    for (const Json& step : steps) {
      const std::string queue = text_in(step, "queue");
      const size_t lane = std::ranges::find(lanes, queue) - lanes.begin();
      if (lane == lanes.size()) lanes.push_back(queue);
      const double start = number_in(step, is_observed ? "observed_start" : "start");
      const double end = std::max(start, number_in(step, is_observed ? "observed_end" : "end"));
      spans.push_back({&step, lane, start, end - start});
      seconds = std::max(seconds, end);
    }
  }

  const char* word() const { return is_observed ? "observed" : "simulated"; }
  double percent(double time) const { return seconds > 0 ? 100 * time / seconds : 0; }

  bool is_observed = false;
  std::vector<std::string> lanes;
  std::vector<Span> spans;
  double seconds = 0;
};

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128; --faint: #59636e; --line: #d8dee4;
  --track: #f4f6f8; --generated: #2a6fd6; --torch: #bf5410; --transfer: #1a7f5a; }
@media (prefers-color-scheme: dark) {
  :root { --page: #14171c; --ink: #e6eaf0; --faint: #9aa4b1; --line: #30363f; --track: #1c2128;
    --generated: #6aa5f8; --torch: #f0955a; --transfer: #52c79a; }
}
body { max-width: 76rem; margin: 2rem auto; padding: 0 1.5rem; background: var(--page);
  color: var(--ink); font: 14px/1.5 Inter, system-ui, sans-serif; font-variant-numeric: tabular-nums; }
h1 { margin: 0; font-size: 1.5rem; overflow-wrap: anywhere; }
p, th, small, .axis { color: var(--faint); }
.chart { display: grid; grid-template-columns: max-content 1fr; gap: .4rem 1rem; align-items: center;
  margin: 1.5rem 0 2rem; }
.lane { position: relative; height: 2.4rem; border-radius: 4px;
  background: linear-gradient(90deg, var(--line) 1px, var(--track) 1px) 0 0 / 25%; }
.lane a { position: absolute; top: .25rem; bottom: .25rem; min-width: 2px; border-radius: 3px;
  background: var(--kind); box-shadow: inset -1px 0 var(--track); color: var(--page); font-size: 12px;
  line-height: 1.9rem; text-indent: .4rem; text-decoration: none; white-space: nowrap; overflow: hidden; }
.lane a:hover, .lane a:focus { outline: 2px solid var(--ink); z-index: 1; }
.axis { display: flex; justify-content: space-between; font-size: 12px; }
.axis span { display: flex; justify-content: center; width: 0; white-space: nowrap; }
.axis :first-child { justify-content: flex-start; }
.axis :last-child { justify-content: flex-end; }
.generated { --kind: var(--generated); }
.torch { --kind: var(--torch); }
.transfer { --kind: var(--transfer); }
.key { margin-right: 1rem; white-space: nowrap; }
.key::before { content: ""; display: inline-block; width: .7em; height: .7em; margin-right: .4em;
  border-radius: 2px; background: var(--kind); }
table { width: 100%; border-collapse: collapse; }
th, td { padding: .4rem .6rem; border-bottom: 1px solid var(--line); text-align: left;
  vertical-align: top; white-space: nowrap; }
td:last-child { white-space: normal; overflow-wrap: anywhere; }
tr:target { background: var(--track); }
)";

/// Safe between tags and in a quoted attribute.
std::string escaped(const std::string& text) {
  std::string html = printable(text);
  for (const auto& [from, to] :
       {std::pair{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}})
    html = replace_all(std::move(html), from, to);
  return html;
}

std::string key_for(const std::string& kind) {
  return fmt::format(R"(<span class="key {0}">{0}</span>)", escaped(kind));
}

std::string lanes_of(const Chart& chart) {
  constexpr double kNarrowestLabel = 4;  // In percent.
  std::vector<std::string> bars(chart.lanes.size());
  for (size_t i = 0; i < chart.spans.size(); ++i) {
    const Span& span = chart.spans[i];
    const std::string work = escaped(work_of(*span.step));
    const double width = chart.percent(span.seconds);
    bars[span.lane] += fmt::format(
        R"(<a class="{}" href="#step-{}" style="left:{:.3f}%;width:{:.3f}%" title="{}, {}: {}">{}</a>)"
        "\n",
        escaped(text_in(*span.step, "kind")), i, chart.percent(span.start), width,
        escaped(name_of_step(*span.step)), format_seconds(span.seconds), work,
        width < kNarrowestLabel ? "" : work);
  }
  std::string html;
  for (size_t lane = 0; lane < bars.size(); ++lane) {
    html += fmt::format("<div>{}</div><div class=\"lane\">\n{}</div>\n", escaped(chart.lanes[lane]),
                        bars[lane]);
  }
  html += R"(<div></div><div class="axis"><span>0</span>)";
  for (const double part : {0.25, 0.5, 0.75, 1.0})
    html += fmt::format("<span>{}</span>", format_seconds(part * chart.seconds));
  return html + "</div>";
}

std::string residency_of(const Json& report) {
  std::string html;
  for (const Json& device : items_in(report, "devices")) {
    const auto bytes = [&](const char* key) {
      return format_bytes(static_cast<int64_t>(number_in(device, key)));
    };
    if (number_in(device, "streamed_bytes") == 0) continue;
    html += fmt::format(" On {}, {} of weights are resident, and each call streams {}.",
                        escaped(text_in(device, "name")), bytes("weight_bytes"),
                        bytes("streamed_bytes"));
  }
  return html;
}

std::string rows_of(const Chart& chart) {
  std::string html;
  for (size_t i = 0; i < chart.spans.size(); ++i) {
    const Span& span = chart.spans[i];
    const Json& step = *span.step;
    html += fmt::format(
        "<tr id=\"step-{}\"><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td>"
        "<td>{}<br><small>{}</small></td></tr>\n",
        i, escaped(name_of_step(step)), key_for(text_in(step, "kind")),
        escaped(chart.lanes[span.lane]), format_seconds(span.start), format_seconds(span.seconds),
        escaped(time_of(step)), escaped(work_of(step)),
        escaped(join(items_in(step, "operators").get<std::vector<std::string>>())));
  }
  return html;
}

}  // namespace

std::string trace(const Json& report, bool measured) {
  const Chart chart(report, measured);
  Json events = Json::array();
  const auto add_name = [&](const char* what, size_t lane, const std::string& name) {
    events.push_back(
        {{"name", what}, {"ph", "M"}, {"pid", 0}, {"tid", lane}, {"args", {{"name", name}}}});
  };
  add_name("process_name", 0, fmt::format("{} ({})", text_in(report, "name"), chart.word()));
  for (size_t lane = 0; lane < chart.lanes.size(); ++lane)
    add_name("thread_name", lane, chart.lanes[lane]);
  for (const Span& span : chart.spans) {
    const Json& step = *span.step;
    events.push_back({{"name", fmt::format("{}: {}", name_of_step(step), work_of(step))},
                      {"cat", text_in(step, "kind")},
                      {"ph", "X"},
                      {"pid", 0},
                      {"tid", span.lane},
                      {"ts", span.start * 1e6},
                      {"dur", span.seconds * 1e6},
                      {"args",
                       {{"device", text_in(step, "device")},
                        {"planned", time_of(step)},
                        {"operators", items_in(step, "operators")}}}});
  }
  return to_text({{"traceEvents", events},
                  {"displayTimeUnit", "ms"},
                  {"otherData", {{"times", chart.word()}, {"plan", text_in(report, "plan")}}}});
}

std::string timeline(const Json& report, bool measured) {
  const Chart chart(report, measured);
  return fmt::format(
      R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{name}: {word} timeline</title>
<style>{style}</style>
</head>
<body>
<h1>{name}</h1>
<p>One {word} run, of {seconds}. The plan is <strong>{plan}</strong>, at {time}.{residency}</p>
<p>{keys}</p>
<div class="chart">
{lanes}
</div>
<table>
<tr><th>Step</th><th>Kind</th><th>Queue</th><th>Start</th><th>Time, {word}</th><th>Planned</th><th>Work</th></tr>
{rows}</table>
</body>
</html>
)",
      fmt::arg("name", escaped(text_in(report, "name"))), fmt::arg("word", chart.word()),
      fmt::arg("style", kStyle), fmt::arg("seconds", format_seconds(chart.seconds)),
      fmt::arg("plan", escaped(text_in(report, "plan"))),
      fmt::arg("time", escaped(time_of(report))), fmt::arg("residency", residency_of(report)),
      fmt::arg("keys", key_for("generated") + key_for("torch") + key_for("transfer")),
      fmt::arg("lanes", lanes_of(chart)), fmt::arg("rows", rows_of(chart)));
}

}  // namespace tuneyard::report
