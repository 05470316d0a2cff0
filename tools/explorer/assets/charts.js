// Small charts, in SVG.
import { html, svg } from "./dom.js";
import * as format from "./format.js";

const WIDTH = 640;
const HEIGHT = 250;
const LEFT = 62;
const RIGHT = WIDTH - 16;
const TOP = 12;
const BOTTOM = HEIGHT - 40;

/** A round step that divides `span` into at most `most` parts. */
function stepFor(span, most) {
  const power = 10 ** Math.floor(Math.log10(span / most));
  return power * [1, 2, 5, 10].find((each) => span / (each * power) <= most);
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function logTicks(low, high) {
  if (high / low < 6) return multiples(stepFor(high - low, 5), low, high);
  const decades = multiples(1, Math.floor(Math.log10(low)), Math.log10(high));
  const ticks = decades.flatMap((each) => (high / low < 300 ? [1, 2, 5] : [1]).map((m) => m * 10 ** each));
  return ticks.filter((each) => each >= low && each <= high);
}

/** Axes with `times` upwards on a log scale. `draw` gets the functions that place a point. */
function plot({ label, times, range: [first, last], ticks, tickLabel }, draw) {
  const [least, most] = [times.reduce((a, b) => Math.min(a, b)), format.largest(times)];
  const margin = Math.max((most / least) ** 0.08, 1.1);
  const [low, high] = [least / margin, most * margin];
  const x = (value) => LEFT + 10 + ((RIGHT - LEFT - 20) * (value - first)) / (last - first);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * Math.log(value / low)) / Math.log(high / low);
  return svg("svg", { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    logTicks(low, high).map((each) => [
      svg("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y(each), y2: y(each) }),
      svg("text", { x: LEFT - 8, y: y(each) + 4, "text-anchor": "end" }, format.seconds(each))]),
    svg("line", { class: "axis", x1: LEFT, x2: RIGHT, y1: BOTTOM, y2: BOTTOM }),
    ticks.map((each) => svg("text", { x: x(each), y: BOTTOM + 17, "text-anchor": "middle" }, tickLabel(each))),
    svg("text", { x: (LEFT + RIGHT) / 2, y: HEIGHT - 5, "text-anchor": "middle" }, label),
    draw(x, y));
}

function legend(entries) {
  return html("div", { class: "legend" }, entries.map(([kind, label]) =>
    html("span", { class: `key ${kind}` }, label)));
}

/** `times` has one for each trial, or null for one that gave none. At least one has a time. */
export function searchChart(times) {
  const last = Math.max(times.length, 2);
  const axes = {
    label: "Trial",
    times: times.filter(Boolean),
    range: [1, last],
    ticks: multiples(Math.max(stepFor(last, 8), 1), 1, last),
    tickLabel: String,
  };
  const chart = plot(axes, (x, y) => {
    let best = Infinity;
    let path = "";
    const marks = times.map((seconds, i) => {
      const at = x(i + 1);
      if (!seconds) return svg("line", { class: "untimed", x1: at, x2: at, y1: BOTTOM - 7, y2: BOTTOM });
      if (seconds < best) path += path ? `H${at}V${y(seconds)}` : `M${at},${y(seconds)}`;
      best = Math.min(best, seconds);
      return svg("circle", { class: "trial", cx: at, cy: y(seconds), r: times.length > 300 ? 2 : 3 },
        svg("title", null, `Trial ${i + 1}: ${format.seconds(seconds)}`));
    });
    return [marks, svg("path", { class: "best", d: `${path}H${x(times.length)}` })];
  });
  return [chart, legend([["best", "Best so far"], ["trial", "A trial"], ["untimed", "Failed or cut off"]])];
}

/** Each series has a `name`, and `points` with `at` and `seconds`, of which there are some. */
export function historyChart(series) {
  const points = series.flatMap((each) => each.points);
  const start = points.reduce((a, b) => Math.min(a, b.at), Infinity);
  const span = format.largest(points.map((each) => each.at)) - start;
  const margin = Math.max(span / 12, 1000);
  const axes = {
    label: "When it was confirmed",
    times: points.map((each) => each.seconds),
    range: [start - margin, start + span + margin],
    ticks: span < 3000 ? [start] : [start, start + span / 2, start + span],
    tickLabel: span < 600_000 ? format.clock : format.date,
  };
  const colour = (i) => `series-${i % 5}`;
  const chart = plot(axes, (x, y) => series.map((each, i) => svg("g", { class: `series ${colour(i)}` },
    svg("polyline", { points: each.points.map(({ at, seconds }) => `${x(at)},${y(seconds)}`).join(" ") }),
    each.points.map(({ at, seconds }) => svg("circle", { cx: x(at), cy: y(seconds), r: 4 },
      svg("title", null, `${format.date(at)}: ${format.seconds(seconds)}`))))));
  return [chart, legend(series.map((each, i) => [colour(i), each.name]))];
}

/** The latest of `samples`, each from 0 to 1, as bars that grow from the right. */
export function loadChart(samples, slots) {
  return svg("svg", { class: "load", viewBox: `0 0 ${slots} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { d: `M${slots - samples.length},1${samples.map((each) => `V${1 - each}h1`).join("")}V1z` }));
}
