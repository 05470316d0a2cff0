// A kernel's winner: the search that found it, its source, and the winners on other hardware.
import { get, pageUrl } from "./api.js";
import { marksOf } from "./cache.js";
import { historyChart } from "./charts.js";
import { classes, html, show } from "./dom.js";
import * as format from "./format.js";
import { curveCard, failuresCard } from "./search.js";
import {
  card, empty, faint, figures, heading, live, meter, pinButton, sourceMark, switcher, table, time,
} from "./widgets.js";

const MOST_OPTIONS = 8;

function summary(kernel) {
  const against = (label, other, atLeast) => other && kernel.seconds &&
    [label, `${atLeast ? "over " : ""}${format.speedup(kernel.seconds, other)}`,
      [atLeast ? "cut off at " : "than ", time(other, kernel.source)]];
  const printer = format.printer(kernel.winners.find((each) => each.id === kernel.id).options);
  return figures(
    ["Winner", time(kernel.seconds, kernel.source), `tuned on ${format.date(kernel.tuned)}`],
    printer && ["Printer", printer, "of the winner's code"],
    against("Against the default schedule", kernel.default_seconds),
    against("Against naive loops", kernel.naive_seconds, kernel.naive_cut_off),
    ["Trials", kernel.times.length, `${kernel.times.filter(Boolean).length} of them timed in full`]);
}

function importanceCard(kernel) {
  const won = kernel.winners.find((each) => each.id === kernel.id).options;
  const rows = kernel.importance.slice(0, MOST_OPTIONS).map(({ name, share, levels }) =>
    html("details", { class: "bar-row" },
      html("summary", null, html("code", null, name), meter(share),
        html("span", { class: "number" }, format.percent(share))),
      table([
        ["Value", (each) => [String(each.value), each.value === won[name] && faint(" won")]],
        ["Trials", (each) => each.trials, "number"],
        ["Best", (each) => time(each.best_seconds, kernel.source), "number"],
        ["Median", (each) => time(each.median_seconds, kernel.source), "number"],
      ], levels)));
  return card("Which parameters matter", "share of the variance in time",
    rows.length ? html("div", { class: "body" }, rows)
      : empty("Too few trials to tell", "Tune it with a larger budget, such as --trials 100."));
}

function historyCard({ winners, source }) {
  const series = winners.filter((each) => each.history.length).map((each) =>
    ({ name: `${format.hardware(each.hardware)}, ${each.compiler}`, points: each.history }));
  return card("Winners over time", ["a point for each search or sweep · ", sourceMark(source)],
    series.length ? html("div", { class: "body" }, historyChart(series))
      : empty("No history", "Each search or sweep that confirms a winner adds a point."));
}

function winnersCard(kernel) {
  const winners = kernel.winners.toSorted((a, b) => (a.seconds ?? Infinity) - (b.seconds ?? Infinity));
  const names = [...new Set(winners.flatMap((each) => Object.keys(each.options)))].sort();
  const rows = [
    { label: "Time", cell: (each) => [time(each.seconds, each.source), marksOf(each)] },
    { label: "Tuned", cell: (each) => `${format.date(each.tuned)}, with ${each.compiler}` },
    ...names.map((name) => ({
      label: html("code", null, name),
      cell: (each) => (name in each.options ? String(each.options[name]) : faint("–")),
      differs: new Set(winners.map((each) => each.options[name])).size > 1,
    })),
  ];
  const columns = winners.map((each) => [
    html("a", { href: each.id !== kernel.id && pageUrl("kernel", { id: each.id }) }, format.hardware(each.hardware)),
    (row) => row.cell(each),
  ]);
  const note = winners.length > 1 ? "options that differ are marked" : "tune it on other hardware to compare";
  return card("Winners side by side", note, html("div", { class: "dense" },
    table([["", (row) => row.label, "tight"], ...columns], rows, (row) => ({ class: classes(row.differs && "marked") }))));
}

function sourceCard(id, signal) {
  const switches = html("div");
  const body = html("div");
  function render(source, which = "generated") {
    show(switches, switcher("segments", [["generated", "Generated"], ["stated", "As written"]], which,
      (other) => show(body, render(source, other))));
    return [
      !source.is_of_this_release &&
        html("div", { class: "notice" }, "Another release timed this winner. This is the code that this one generates."),
      html("pre", { class: "listing", tabindex: 0 }, source[which]),
    ];
  }
  live(body, "the source", render, { load: () => get("source", { id }), seconds: Infinity, signal });
  return card("Source", switches, body);
}

export function kernelPage(element, { id }, signal) {
  const source = sourceCard(id, signal);
  const refresh = live(element, "the kernel", render, { load: () => get("kernel", { id }), seconds: Infinity, signal });

  function render(kernel) {
    return html("div", { class: "stack" },
      heading([kernel.title, marksOf(kernel)], `${format.hardware(kernel.hardware)} · ${kernel.compiler} · ${kernel.short_id}`,
        !kernel.withdrawn && pinButton(kernel.id, kernel.pinned, refresh)),
      summary(kernel),
      html("div", { class: "columns" },
        curveCard("Best time against trials", kernel, kernel.source), importanceCard(kernel),
        historyCard(kernel), failuresCard(kernel)),
      winnersCard(kernel),
      source);
  }
}
