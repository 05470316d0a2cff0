// The form that overrides one operator, from the values that the server says are legal.
import { post, status } from "./api.js";
import { html, show } from "./dom.js";
import * as format from "./format.js";
import { faint, field, loading, select } from "./widgets.js";

const AUTOMATIC = ["", "automatic"];

/** It keeps itself current for as long as `refresh` is called after each change of the draft. */
export function overrideForm(workspace, operator) {
  const element = html("div", { class: "form" }, loading("Asking what is legal…"));
  const current = () => workspace.draft.overrides.get(operator.id) ?? {};
  const change = (changes) => workspace.edit((draft) => draft.override(operator.id, changes));
  let showsOptions = "options" in current();
  let turn = 0;

  function optionField({ name, values, usual }) {
    const { [name]: chosen = null, ...others } = current().options ?? {};
    const choices = [[null, `default (${usual})`], ...values];
    return field(name, select(`option-${name}`, choices, chosen,
      (value) => change({ options: value === null ? others : { ...others, [name]: value } })));
  }

  function optionFields(spaces) {
    if (spaces) {
      return spaces.map(({ device, options }) => [
        faint(`Mapping options of its kernel on ${device}. With any of them set, the rest are at their defaults.`),
        options.map(optionField)]);
    }
    return html("button", {
      onclick() {
        showsOptions = true;
        refresh();
      },
    }, "Set mapping options…");
  }

  function render({ executors, devices, spaces }, complaint) {
    const { executor = "", device = "", fusion_break = false } = current();
    const canGenerate = executors.includes("generated");
    return html("fieldset", { disabled: status.read_only },
      field("Executor", select("executor", [AUTOMATIC, ...executors], executor,
        (value) => change({ executor: value, ...(value === "torch" && { options: null }) }))),
      field("Device", select("device", [AUTOMATIC, ...devices], device, (value) => change({ device: value }))),
      html("label", { class: "check" },
        html("input", { type: "checkbox", name: "fusion_break", checked: fusion_break,
                        onchange: (event) => change({ fusion_break: event.target.checked }) }),
        "Fuse no later operator with it"),
      !canGenerate && faint("It has no lowering, so only LibTorch can run it."),
      complaint && html("div", { class: "notice bad" }, format.sentence(complaint.message)),
      canGenerate && executor !== "torch" && optionFields(spaces),
      workspace.draft.overrides.has(operator.id) && html("button", {
        onclick: () => workspace.edit((draft) => draft.overrides.delete(operator.id)),
      }, "Remove this override"));
  }

  async function refresh() {
    const own = ++turn;
    const ask = (with_options) => post("choices", { ...workspace.question, operator: operator.id, with_options });
    let content;
    try {
      content = render(await ask(showsOptions && current().executor !== "torch"));
    } catch (error) {
      // What keeps the options from being listed may be something that this form can undo.
      content = await ask(false).then((choices) => render(choices, error), () => faint(format.sentence(error.message)));
    }
    if (own === turn) show(element, content);
  }

  refresh();
  return { element, refresh };
}
