// How a search went, for a job's page and a kernel's.
import { searchChart } from "./charts.js";
import { html } from "./dom.js";
import * as format from "./format.js";
import { card, empty, faint, meter, sourceMark } from "./widgets.js";

export function curveCard(title, { times }, source) {
  const chart = times.some(Boolean) ? html("div", { class: "body" }, searchChart(times))
    : empty("No timed trials", "None has been timed yet, or they have been pruned from the cache.");
  return card(title, [format.counted(times.length, "trial"), " · ", sourceMark(source)], chart);
}

function failureRow({ kind, count, is_fault, options, detail }, trials) {
  return html("details", { class: "bar-row" },
    html("summary", { name: `failure-${kind}` }, html("span", null, kind.replaceAll("_", " ")),
      meter(count / trials, is_fault ? "bad" : "quiet"), html("span", { class: "number" }, count)),
    faint("The latest of them:"), html("pre", null, [options, detail].filter(Boolean).join("\n\n")));
}

export function failuresCard({ times, failures }) {
  const count = format.sum(failures.map((each) => each.count));
  const rows = failures.toSorted((a, b) => b.count - a.count).map((each) => failureRow(each, times.length));
  return card("Failures by kind", count > 0 && `${format.percent(count / times.length)} of the trials`,
    count > 0 ? html("div", { class: "body" }, rows) : empty("None", "No trial has failed or been cut off."));
}
