// The parts that every page is made of.
import { poll, post, status } from "./api.js";
import { classes, html, show } from "./dom.js";
import * as format from "./format.js";

const SOURCES = {
  measured: "A worker timed this for this job.",
  cached: "A worker timed this earlier, and the cache has kept it.",
  predicted: "An estimate. Nothing was timed.",
  emulated: "Timed on an emulator, so it says nothing about a real device.",
};

const TONES = {
  good: ["idle", "done", "confirmed"],
  active: ["busy", "running", "pinned"],
  warning: ["waiting", "draining", "unconfirmed", "provisional"],
  bad: ["quarantined", "failed", "withdrawn"],
};

export function pill(word) {
  const tone = Object.keys(TONES).find((each) => TONES[each].includes(word));
  return html("span", { class: classes("pill", tone) }, word);
}

export function sourceMark(source) {
  return html("span", { class: `source ${source}`, title: SOURCES[source] }, source);
}

/** A time, with where it comes from. */
export function time(seconds, source) {
  if (seconds == null) return "–";
  return html("span", { class: "time" }, format.seconds(seconds), " ", sourceMark(source));
}

export function executor(name) {
  return html("span", { class: `executor ${name}` }, name);
}

export function faint(...children) {
  return html("span", { class: "faint" }, children);
}

export function heading(title, subtitle, ...actions) {
  return html("div", { class: "heading" },
    html("div", null, html("h1", null, title), subtitle && html("p", null, subtitle)),
    html("div", { class: "actions" }, actions));
}

export function card(title, note, ...children) {
  return html("section", { class: "card" },
    html("header", null, html("h2", null, title), note && html("div", { class: "faint" }, note)),
    children);
}

/** Each is a label, a value and perhaps a remark, or false. */
export function figures(...items) {
  return html("div", { class: "figures" }, items.filter(Boolean).map(([label, value, remark]) =>
    html("div", { class: "figure" }, faint(label), html("strong", null, value), faint(remark))));
}

/** Each is a term and its value, or false. */
export function facts(...items) {
  return html("dl", { class: "facts" }, items.filter(Boolean).map(([term, value]) =>
    [html("dt", null, term), html("dd", null, value)]));
}

/** A column is its title, a function from a row to its cell, and perhaps a class. */
export function table(columns, rows, attributesOf = () => null) {
  return html("div", { class: "scroller" }, html("table", null,
    html("thead", null, html("tr", null, columns.map(([title, , kind]) =>
      html("th", { class: kind, scope: "col" }, title)))),
    html("tbody", null, rows.map((row) => html("tr", attributesOf(row), columns.map(([, cell, kind]) =>
      html("td", { class: kind }, cell(row))))))));
}

export function meter(share, tone) {
  const width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
  return html("span", { class: classes("meter", tone) }, html("span", { style: { width } }));
}

/** A choice is a value, or a value and its label. */
export function select(name, choices, chosen, onChange, attributes) {
  const pairs = choices.map((each) => (Array.isArray(each) ? each : [each, String(each)]));
  const onchange = (event) => onChange(pairs[event.target.selectedIndex][0]);
  return html("select", { name, onchange, ...attributes }, pairs.map(([value, label]) =>
    html("option", { value: String(value), selected: value === chosen }, label)));
}

export function field(label, control) {
  return html("label", { class: "field" }, html("span", null, label), control);
}

/** Buttons of which one is pressed. A choice is a value and its label. */
export function switcher(kind, choices, chosen, onChange) {
  return html("div", { class: kind, role: "group" }, choices.map(([value, label]) =>
    html("button", { name: `${kind}-${value}`, "aria-pressed": String(value === chosen),
                     onclick: () => onChange(value) }, label)));
}

export function pager({ page, pages, total }, noun, onChange) {
  const button = (label, to) =>
    html("button", { name: label, disabled: to < 1 || to > pages, onclick: () => onChange(to) }, label);
  return html("footer", { class: "pager" }, faint(format.counted(total, noun)),
    pages > 1 && html("div", { class: "actions" },
      button("Previous", page - 1), faint(`Page ${page} of ${pages}`), button("Next", page + 1)));
}

export function toast(text, tone) {
  const element = html("div", { class: classes("toast", tone), onclick: () => element.remove() }, text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), tone === "bad" ? 12_000 : 5000);
}

/** A button for what changes something, and so is off in a read-only explorer. */
export function actionButton(label, act, attributes) {
  async function onclick({ currentTarget: button }) {
    button.disabled = true;
    try {
      await act();
    } catch (error) {
      toast(format.sentence(error.message), "bad");
    }
    button.disabled = false;
  }
  const locked = status.read_only && { disabled: true, title: "This explorer is read-only." };
  return html("button", { onclick, ...attributes, ...locked }, label);
}

export function pinButton(id, pinned, then) {
  const title = "A pinned winner is served whatever later searches and upgrades find.";
  return actionButton(pinned ? "Unpin" : "Pin", async () => {
    await post("pin", { id, pinned: !pinned });
    await then();
  }, { title });
}

/** Fills the place of what is not there. `command` is one that would help. */
export function empty(title, advice, command) {
  return html("div", { class: "state" }, html("h2", null, title), html("p", null, advice),
    command && html("code", null, command));
}

export function loading(what) {
  return html("div", { class: "state", role: "status" }, html("span", { class: "spinner" }),
    html("p", null, what));
}

export function failure(error) {
  const advice = error.isPassing ? "This page carries on by itself when that is mended."
    : ["Go back, or look in ", html("a", { href: "#/cache" }, "the cache"), "."];
  return empty(error.isPassing ? "Not available right now" : "This cannot be shown",
    [format.sentence(error.message), " ", advice]);
}

/** Keeps `element` showing what `render` makes of what is loaded. The options are `poll`'s. */
export function live(element, what, render, options) {
  show(element, loading(`Loading ${what}…`));
  return poll({
    onChange: (data) => show(element, render(data)),
    onError: (error) => show(element, failure(error)),
    ...options,
  });
}

/** `words`, addressed to the coordinator that this explorer shows. */
export function command(words) {
  return `tuneyard ${words}${status.coordinator && ` --coordinator ${status.coordinator}`}`;
}
