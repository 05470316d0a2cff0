// The shapes of a graph: boxes for operators and closed modules, frames for open ones, and arrows.
import { classes, svg } from "./dom.js";
import * as format from "./format.js";
import { isGroup } from "./outline.js";

const PADDING = 14;

/** The end of a path says more than its start. */
function clipped(text, length, keepsEnd) {
  if (text.length <= length) return text;
  return keepsEnd ? `…${text.slice(1 - length)}` : `${text.slice(0, length - 1)}…`;
}

function line(kind, x, y, text, anchor) {
  return text && svg("text", { class: kind, x, y, "text-anchor": anchor }, text);
}

function shapeOf(value) {
  return value.type.replace(/\((.*)\)/, (all, sizes) => ` ${sizes.replaceAll(",", "×")}`);
}

function terminal(item, { width, height }) {
  const name = item.kind === "input" ? item.value.name || "input" : "output";
  return [
    svg("rect", { width, height, rx: height / 2 }),
    line("plain", width / 2, 17, clipped(`${clipped(name, 12)} · ${shapeOf(item.value)}`, 35), "middle"),
  ];
}

function operatorLines(operator, step) {
  const output = operator.outputs[0];
  return {
    title: clipped(operator.label, 22),
    path: clipped(operator.path, 24, true),
    shape: output && clipped(shapeOf(output), 22),
    place: step && `R${step.region} · ${step.kind} · ${step.device}`,
  };
}

function groupLines(group, steps) {
  const devices = [...new Set(steps.map((each) => each.device))];
  return {
    title: `▸ ${clipped(group.name, 22, true)}`,
    path: format.counted(group.operators.length, "operator"),
    shape: [...new Set(steps.map((each) => each.kind))].sort().join(" + "),
    place: steps.length > 0 && clipped(`${format.counted(steps.length, "region")} · ${devices.join(", ")}`, 24),
  };
}

/** `look` has the box's `steps`, its overlay's `reading` and `heat`, and whether it `isOverridden`. */
export function drawBox(item, rectangle, look) {
  const { x, y, width, height } = rectangle;
  const transform = `translate(${x} ${y})`;
  if (item.value) return svg("g", { class: "terminal", transform }, terminal(item, rectangle));
  const { steps, reading, heat, isOverridden } = look;
  const lines = isGroup(item) ? groupLines(item, steps) : operatorLines(item, steps[0]);
  const kinds = new Set(steps.map((each) => each.kind));
  const name = isGroup(item) ? item.name : item.id;
  const right = width - PADDING + 3;
  return svg("g", {
    class: classes("box", isGroup(item) ? "closed" : "operator", kinds.size === 1 && [...kinds][0], reading?.isFault && "fault"),
    transform, tabindex: 0, role: "button", "aria-label": name,
  },
    svg("title", null, name, isGroup(item) && ": click to open", isOverridden && " (overridden)"),
    isGroup(item) && svg("rect", { class: "behind", x: 4, y: 4, width, height, rx: 7 }),
    svg("rect", { class: "face", width, height, rx: 7 }),
    heat > 0 && svg("rect", { class: "heat", width, height, rx: 7, "fill-opacity": (0.06 + 0.4 * heat).toFixed(2) }),
    svg("rect", { class: "stripe", x: 4, y: 8, width: 3, height: height - 16, rx: 1.5 }),
    line("title", PADDING, 19, lines.title), line("metric", right, 19, reading?.text, "end"),
    line("plain", PADDING, 35, lines.path), line("plain note", right, 35, reading?.note, "end"),
    line("plain", PADDING, 50, lines.shape), line("place", right, 50, lines.place, "end"),
    isOverridden && svg("circle", { class: "override", cx: width - 2, cy: 2, r: 5.5 }));
}

export function drawFrame(group, { x, y, width, height }) {
  return svg("g", { class: "frame", transform: `translate(${x} ${y})` },
    svg("rect", { class: "face", width, height, rx: 10 }),
    svg("g", { class: "handle", tabindex: 0, role: "button", "aria-label": group.name },
      svg("title", null, `${group.name}: click to close`),
      svg("rect", { width, height: 24, rx: 10 }),
      line("plain", 10, 17, `▾ ${clipped(group.name, Math.floor(width / 7), true)}`)));
}

/** `kind` is the executor of the region that has both of its ends, if one does. */
export function drawArrow({ path, tip }, kind) {
  return svg("g", { class: classes("arrow", kind && `fused ${kind}`) },
    svg("path", { class: "shaft", d: path }), svg("path", { class: "tip", d: tip }));
}
