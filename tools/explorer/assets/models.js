// The models that can be opened: the explorer's own file, and those in the cache.
import { get, pageUrl } from "./api.js";
import { html, show } from "./dom.js";
import * as format from "./format.js";
import { command, empty, heading, live, table } from "./widgets.js";

function render({ models }) {
  if (models.length === 0) {
    return empty("No models yet",
      "Open a file of torch.export.save, or an artifact. Any model that is compiled with this cache appears here too.",
      command("explore model.pt2"));
  }
  return html("section", { class: "card" }, table([
    ["Model", (each) => [html("a", { href: pageUrl("model", { model: each.id }) }, each.name),
      html("small", null, each.file ?? "from the cache")], "wide"],
    ["Inputs", (each) => each.inputs],
    ["Cached runs", (each) => each.runs, "number"],
    ["Latest", (each) => (each.tuned ? format.date(each.tuned) : "–"), "tight"],
  ], models));
}

export function modelsPage(element, parameters, signal) {
  const body = html("div");
  show(element, heading("Models", "Open one to see its plan, change a choice and run it again."), body);
  live(body, "the models", render, { load: () => get("models"), seconds: 5, signal });
}
