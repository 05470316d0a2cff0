// The bar that executes a model, and the strip that says how that is going.
import { pageUrl, post } from "./api.js";
import { download, html, show } from "./dom.js";
import * as format from "./format.js";
import { progressOf } from "./jobs.js";
import { actionButton, faint, field, select } from "./widgets.js";
import { isUnderWay } from "./workspace.js";

const LEVELS = [[0, "0 · estimate only"], [1, "1 · quick"], [2, "2"], [3, "3 · usual"], [4, "4"], [5, "5 · thorough"]];

export function downloadButton(draftOf, label, attributes) {
  const title = "A file for tuneyard.CompileConfig(**json.load(file))";
  return html("button", { title, onclick: () => download("overrides.json", draftOf().text), ...attributes }, label);
}

export function controls(workspace) {
  const element = html("div", { class: "controls" });
  const strip = html("div", { class: "strip", "aria-live": "polite" });
  let refusal = null;
  let shown;

  async function execute() {
    refusal = null;
    await workspace.execute().catch((error) => (refusal = error));
    showStrip();
  }

  function showControls() {
    const { model, draft, order, hardware } = workspace;
    // An open list would close if it were made anew.
    const essence = JSON.stringify([draft.fields, order.hardware, hardware]);
    if (essence === shown) return;
    shown = essence;
    const choice = (name, choices) => select(name, choices, draft.fields[name],
      (value) => workspace.edit((edited) => (edited.fields[name] = value)));
    const offered = hardware.length ? hardware.map(({ id, name }) => [id, format.hardware(name)]) : [["", "none with LibTorch"]];
    show(element,
      field("Policy", choice("policy", model.policies)),
      field("Objective", choice("objective", model.objectives)),
      field("Hardware", select("hardware", offered, order.hardware, (id) => workspace.setHardware(id))),
      field("Level", select("level", LEVELS, order.level, (level) => (order.level = level))),
      html("label", { class: "check", title: "Spend the budget anew, even if the cache has a plan for this config." },
        html("input", { type: "checkbox", checked: order.retune, onchange: (event) => (order.retune = event.target.checked) }),
        "Measure anew"),
      actionButton("Execute", execute, { class: "primary", name: "execute" }));
  }

  function progressRow({ number, hardware, job, note, standing }) {
    return html("div", { class: "notice active" }, html("span", { class: "spinner" }),
      html("span", null, html("strong", null, `Executing on ${format.hardware(hardware)}: `),
        note ? `waiting, since ${note}` : standing ? progressOf(standing) : "starting"),
      html("span", { class: "gap" }),
      job > 0 && html("a", { href: pageUrl("job", { number: job }) }, `Job ${job}`),
      actionButton("Cancel", () => post("stop", { number }), { name: `stop-${number}` }));
  }

  function outcomeRow({ state, error, was_cached, run }) {
    if (state === "failed")
      return html("div", { class: "notice bad" }, html("span", null, html("strong", null, "The run failed. "), format.sentence(error)));
    if (state === "cancelled") return html("div", { class: "notice" }, "The run was cancelled. Its trials are kept for the next.");
    return was_cached && run === workspace.run?.id && !workspace.isEdited && html("div", { class: "notice" },
      workspace.run.pinned ? "This config has a pinned plan, so nothing was measured. Unpin it to plan again."
        : "The cache had a plan for this config, so nothing was measured. Tick “Measure anew” to time it again.");
  }

  function editedRow() {
    return html("div", { class: "notice" },
      html("span", null, html("strong", null, "Not executed yet: "), workspace.draft.summary, ". ",
        faint("Execute to see what it changes.")),
      html("span", { class: "gap" }),
      downloadButton(() => workspace.draft, "Download overrides"),
      html("button", { onclick: () => workspace.resetDraft() }, "Discard"));
  }

  function showStrip() {
    const open = workspace.executions.filter(isUnderWay);
    const latest = workspace.executions.at(-1);
    show(strip,
      refusal && html("div", { class: "notice bad", role: "alert" },
        html("span", null, html("strong", null, "Refused. "), format.sentence(refusal.message))),
      open.map(progressRow),
      !refusal && latest && outcomeRow(latest),
      open.length === 0 && workspace.isEdited && editedRow());
  }

  workspace.on(["draft"], () => (refusal = null));
  workspace.on(["runs", "draft"], () => {
    showControls();
    showStrip();
  });
  showControls();
  return { element, strip };
}
