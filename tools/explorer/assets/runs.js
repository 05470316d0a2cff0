// The runs of a model as a list, and the timeline of one.
import { withQuery } from "./api.js";
import { downloadButton } from "./controls.js";
import { classes, html } from "./dom.js";
import { Draft } from "./draft.js";
import * as format from "./format.js";
import { checkButton, withoutReport } from "./inspector.js";
import { faint, meter, pill, pinButton, table, time } from "./widgets.js";

const ORIGINS = { tuned: "executed here", cached: "from the cache", artifact: "from the artifact", default: "estimated here" };

/** `onOpen` and `onCompare` get a run. */
export function runsView(workspace, onOpen, onCompare) {
  const { runs, run: shown } = workspace;
  if (!runs?.length) return withoutReport(workspace);
  const slowest = format.largest(runs.map((each) => each.seconds));
  const actions = (run) => html("div", { class: "actions" },
    run.id !== shown.id && html("button", { title: `With ${shown.name.toLowerCase()}`, onclick: () => onCompare(run) }, "Compare"),
    downloadButton(() => new Draft(run.config), "Download overrides"),
    run.winner && pinButton(run.winner, run.pinned, workspace.refresh));
  return html("div", { class: "stack" },
    html("section", { class: "card" }, table([
      ["Run", (run) => [html("button", { class: "quiet", onclick: () => onOpen(run) }, run.name),
        run.pinned && [" ", pill("pinned")],
        html("small", null, run.at && `${format.date(run.at)}, `, ORIGINS[run.origin])], "tight"],
      ["Config", (run) => [new Draft(run.config).summary, html("small", null, format.hardware(run.hardware))]],
      ["Plan", (run) => [run.plan, html("small", null, format.counted(run.regions, "region"))]],
      ["Time", (run) => [time(run.seconds, run.source), meter(run.seconds / slowest)], "number"],
      ["", actions, "number"],
    ], runs.toReversed(), (run) => ({ class: classes(run.id === shown.id && "marked") }))),
    faint("The cache keeps the latest plan for each config. A pin holds it there, for every compile call with that config."));
}

export function timelineView(workspace) {
  const { model, run, findings } = workspace;
  if (!findings) return withoutReport(workspace);
  const isObserved = Boolean(findings.deviations);
  const url = (name) => withQuery(`api/${name}`, { model: model.id, run: run.id, observed: Number(isObserved) });
  return html("div", { class: "timeline" },
    html("div", { class: "tools" },
      faint(isObserved ? "A call on this machine, with made-up inputs and weights."
        : "The simulation of this plan. Check it on this machine to see a real call."),
      html("span", { class: "gap" }),
      !isObserved && checkButton(workspace),
      html("a", { class: "button", href: url("trace"), download: "trace.json" }, "Download trace")),
    html("iframe", { src: url("timeline"), title: "Timeline", sandbox: true }));
}
