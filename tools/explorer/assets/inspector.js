// The panel beside the graph: the plan as a whole, or the operator that is selected.
import { pageUrl, status } from "./api.js";
import { html, show } from "./dom.js";
import { describeOverride } from "./draft.js";
import * as format from "./format.js";
import { overrideForm } from "./overrides.js";
import { actionButton, empty, executor, facts, failure, faint, loading, meter, time } from "./widgets.js";

const MOST_REGIONS = 6;

function part(title, ...children) {
  return html("section", null, html("h3", null, title), children);
}

export function operatorLink(workspace, id, label = id) {
  const operator = workspace.outline.byId.get(id);
  if (!operator) return label;
  return html("button", { class: "quiet", onclick: () => workspace.select(operator, true) }, label);
}

/** The button that runs the shown plan on this machine, or the news that it is running. */
export function checkButton(workspace) {
  if (workspace.checking) return faint(html("span", { class: "spinner" }), " Running it beside LibTorch…");
  return actionButton("Check on this machine", () => workspace.check());
}

/** What stands in for a report, if there is none. */
export function withoutReport({ runs, run, findings, trouble, lacksStored }) {
  if (findings) return null;
  if (trouble) return failure(trouble);
  if (!runs || run) return loading("Loading the plan…");
  if (lacksStored) return empty("The coordinator is away", "This model's runs appear when it is back.");
  return empty("No runs yet", status.read_only ? "This explorer is read-only. Runs appear here once the model has been compiled or tuned."
    : "Execute plans this model and times it; the result appears here. To override an operator, click it in the graph.");
}

function errorPart(workspace) {
  const deviations = workspace.findings.report.deviations;
  if (!deviations) {
    return part("Numerical error",
      html("p", { class: "faint" }, "Runs this plan beside LibTorch alone, on made-up inputs and weights, and compares what each region writes."),
      checkButton(workspace));
  }
  const faults = deviations.filter((each) => each.fault).length;
  return part("Numerical error", facts(
    ["Worst, relative", format.error(format.largest(deviations.map((each) => each.relative ?? Infinity)))],
    ["Out of tolerance", `${faults} of ${format.counted(deviations.length, "value")}`]));
}

function planParts(workspace) {
  const { run, findings: { report, regions } } = workspace;
  const total = format.sum(report.steps.map((each) => each.seconds));
  const slowest = regions.toSorted((a, b) => b.seconds - a.seconds).slice(0, MOST_REGIONS);
  return [
    part(`${run.name}: ${report.plan}`,
      html("div", { class: "headline" }, time(report.seconds, report.source)),
      facts(
        run.library_seconds && ["LibTorch alone", time(run.library_seconds, report.source)],
        ["Regions", regions.length],
        ["Generated", `${report.lowered} of ${format.counted(report.operators, "operator")}`])),
    part("Slowest regions", slowest.map((step) => html("div", { class: `ranked ${step.kind}` },
      html("div", { class: "spread" }, operatorLink(workspace, step.operators[0]), time(step.seconds, step.source)),
      meter(step.seconds / total)))),
    part("Devices", report.devices.map((each) => html("p", null, html("strong", null, each.name), " ",
      each.used ? `${format.bytes(each.peak_bytes)} at its peak, with ${format.bytes(each.weight_bytes)} of weights`
        : `is unused: ${each.excluded}`,
      html("small", null, format.hardware(each.hardware))))),
    errorPart(workspace),
    report.runners_up.length > 0 && part("Runners-up", report.runners_up.map((each) =>
      html("div", { class: "ranked" }, html("div", { class: "spread" }, each.plan, time(each.seconds, each.source)),
        html("small", null, each.reason)))),
  ];
}

function overridesPart(workspace) {
  const overrides = [...workspace.draft.overrides];
  return overrides.length > 0 && part("Overrides", overrides.map(([id, override]) =>
    html("div", { class: "spread" }, operatorLink(workspace, id), faint(describeOverride(override)),
      !workspace.outline.byId.has(id) &&
        html("button", { onclick: () => workspace.edit((draft) => draft.overrides.delete(id)) }, "Remove"))));
}

function regionPart(workspace, operator) {
  const step = workspace.findings?.stepOf(operator);
  if (!step) return null;
  const mates = step.operators.filter((id) => id !== operator.id);
  const deviations = workspace.findings.deviationsOf(operator);
  const options = describeOverride({ options: step.options });
  return part(`Region ${step.region}, in ${workspace.run.name.toLowerCase()}`,
    facts(
      ["Time", time(step.seconds, step.source)],
      ["Runs as", [executor(step.kind), ` on ${step.device}`]],
      format.printer(step.options) && ["Printer", format.printer(step.options)],
      mates.length > 0 && ["Together with", mates.map((id) => html("div", null, operatorLink(workspace, id)))],
      ...deviations.map((each) => ["Error", `${format.error(each.absolute)} absolute, ${format.error(each.relative)} relative`]),
      step.winner && ["Kernel", html("a", { href: pageUrl("kernel", { id: step.winner }) }, "Its search and its code")]),
    deviations.map((each) => each.fault && html("div", { class: "notice bad" }, format.sentence(each.fault))),
    step.source_text && html("details", null, html("summary", { name: "definition" }, "Definition and options"),
      html("pre", null, step.source_text.trim(), "\n\n", options || "the default options")));
}

function tensorsPart({ inputs, outputs }) {
  const row = (role) => (value) => [value.isWeight ? "Weight" : role, [value.type, " ", faint(format.bytes(value.bytes))]];
  return part("Tensors", facts(...inputs.map(row("Input")), ...outputs.map(row("Result"))));
}

export function inspector(workspace) {
  const element = html("aside", { class: "inspector" });
  const [before, after] = [html("div"), html("div")];
  let form = null;

  function fill() {
    const operator = workspace.selected;
    if (!operator) {
      show(before, withoutReport(workspace) ?? planParts(workspace));
      show(after, overridesPart(workspace));
      return;
    }
    show(before,
      html("header", null,
        html("div", null, html("h2", null, operator.id), faint(operator.op)),
        html("button", { class: "quiet", onclick: () => workspace.select(null) }, "Close")),
      regionPart(workspace, operator));
    show(after, tensorsPart(operator));
  }

  // The form stays while the rest changes, since the user may be in the middle of it.
  function rebuild() {
    form = workspace.selected && overrideForm(workspace, workspace.selected);
    show(element, before, form && part("Override", form.element), after);
    fill();
  }

  workspace.on(["selection"], rebuild);
  workspace.on(["report", "draft"], fill);
  workspace.on(["draft"], () => form?.refresh());
  rebuild();
  return element;
}
