// Two runs of a model side by side: in all, and wherever their plans differ.
import { classes, html, show } from "./dom.js";
import { Draft, describeOverride } from "./draft.js";
import * as format from "./format.js";
import { operatorLink } from "./inspector.js";
import { sourceOf } from "./overlays.js";
import { card, empty, executor, failure, faint, field, figures, loading, select, table, time } from "./widgets.js";

const MOST_ROWS = 200;
const MOST_NAMED = 4;

export function runChoices(runs) {
  return runs.map((run) => [run.id, `${run.name} · ${new Draft(run.config).summary}`]);
}

/** The smallest sets of operators that are whole regions in both plans, with each plan's steps. */
function blocksOf(operators, both) {
  const seen = new Set();
  const blocks = [];
  for (const { id: first } of operators) {
    if (seen.has(first)) continue;
    const ids = new Set([first]);
    const steps = both.map(() => new Set());
    for (const id of ids) {
      seen.add(id);
      both.forEach((findings, side) => {
        const step = findings.steps.get(id);
        steps[side].add(step);
        step.operators.forEach((each) => ids.add(each));
      });
    }
    const sides = steps.map((each) => [...each]).map((own) => ({
      steps: own,
      seconds: format.sum(own.map((each) => each.seconds)),
      way: JSON.stringify(own.map((each) => [each.operators, each.kind, each.device, each.options])),
    }));
    blocks.push({ ids: [...ids], sides, differs: sides[0].way !== sides[1].way });
  }
  const change = ({ sides }) => Math.abs(sides[1].seconds - sides[0].seconds);
  return blocks.sort((a, b) => b.differs - a.differs || change(b) - change(a));
}

function verdict(before, after) {
  const words = format.speedup(after, before);
  return html("span", { class: classes("change", words !== "as fast" && (after < before ? "better" : "worse")) }, words);
}

function wayOf({ steps }) {
  const kinds = [...new Set(steps.map((each) => each.kind))];
  const devices = [...new Set(steps.map((each) => each.device))];
  return [kinds.map((each) => [executor(each), "\u2003"]), 
    html("small", null, `${format.counted(steps.length, "region")} on ${devices.join(", ")}`)];
}

function configCard(runs) {
  const drafts = runs.map((each) => new Draft(each.config));
  const keys = (of) => [...new Set(drafts.flatMap(of))];
  const rows = [
    ["hardware", runs.map((each) => format.hardware(each.hardware))],
    ...keys((each) => Object.keys(each.fields)).filter((name) => name !== "machine")
      .map((name) => [name, drafts.map((each) => JSON.stringify(each.fields[name])?.replaceAll('"', ""))]),
    ...keys((each) => [...each.overrides.keys()])
      .map((id) => [id, drafts.map((each) => describeOverride(each.overrides.get(id)))]),
  ].filter(([, [a, b]]) => a !== b);
  if (rows.length === 0) return null;
  return card("What was asked differently", null, table([
    ["Setting or operator", ([name]) => name],
    ...runs.map((run, side) => [run.name, ([, values]) => values[side] || faint("automatic")]),
  ], rows));
}

function comparison(workspace, runs, both) {
  const blocks = blocksOf(workspace.outline.operators, both);
  const peak = ({ report }) => format.bytes(format.sum(report.devices.map((each) => each.peak_bytes)));
  const sides = runs.flatMap((run, side) => [
    [run.name, (block) => wayOf(block.sides[side])],
    ["Time", ({ sides: { [side]: own } }) => time(own.seconds, sourceOf(own.steps)), "number"],
  ]);
  const namesOf = ({ ids }) => [ids.slice(0, MOST_NAMED).map((id) => html("div", null, operatorLink(workspace, id))),
    ids.length > MOST_NAMED && faint(`and ${ids.length - MOST_NAMED} more`)];
  const isGuess = runs.some((each) => each.source === "predicted" || each.source === "emulated");
  const differing = blocks.filter((each) => each.differs).length;
  return [
    figures(
      ...runs.map((run, side) => [run.name, time(run.seconds, run.source),
        `${format.counted(run.regions, "region")}, ${peak(both[side])} at the peak`]),
      [`${runs[1].name} against ${runs[0].name.toLowerCase()}`, verdict(runs[0].seconds, runs[1].seconds),
        isGuess ? "not a measurement" : "timed apart, so a small change may be noise"]),
    configCard(runs),
    card("Regions", [`${differing} of ${blocks.length} run differently, and are marked`,
      blocks.length > MOST_ROWS && `; the first ${MOST_ROWS} are shown`],
      table([["Operators", namesOf], ...sides, ["Change", ({ sides: [a, b] }) => verdict(a.seconds, b.seconds), "number"]],
        blocks.slice(0, MOST_ROWS), (block) => ({ class: classes(block.differs && "marked") }))),
  ];
}

/** It starts with the run `first`, or else the one before, against the run that is shown. */
export function compareView(workspace, first) {
  const { runs, run: shown } = workspace;
  if (!runs || runs.length < 2)
    return empty("Nothing to compare yet", "Execute the model, change a policy or override an operator, and execute it again.");
  const position = runs.findIndex((each) => each.id === shown.id);
  const ids = [first ?? runs[position === 0 ? 1 : position - 1].id, shown.id];
  const body = html("div", { class: "stack" });
  let turn = 0;

  async function load() {
    const own = ++turn;
    const pair = ids.map((id) => runs.find((each) => each.id === id));
    show(body, loading("Loading both plans…"));
    const content = await Promise.all(pair.map((each) => workspace.findingsOf(each)))
      .then((both) => comparison(workspace, pair, both), failure);
    if (own === turn) show(body, content);
  }

  const picker = (label, side) => field(label, select(`side-${side}`, runChoices(runs), ids[side], (id) => {
    ids[side] = id;
    load();
  }));
  load();
  return html("div", { class: "stack" }, html("div", { class: "controls" }, picker("Before", 0), picker("After", 1)), body);
}
