// A model's page: the bar that executes it, and the tabs that show what came of that.
import { get } from "./api.js";
import { compareView, runChoices } from "./compare.js";
import { controls } from "./controls.js";
import { html, show } from "./dom.js";
import * as format from "./format.js";
import { GraphView } from "./graph.js";
import { inspector } from "./inspector.js";
import { runsView, timelineView } from "./runs.js";
import { live, select, switcher } from "./widgets.js";
import { Workspace } from "./workspace.js";

function titleOf({ model, outline }) {
  const inputs = outline.inputs.map((each) => each.value.type).join(", ");
  const about = [format.counted(outline.operators.length, "operator"), inputs].filter(Boolean).join(" · ");
  const title = model.folded > 0 && `${model.folded} more run once, on the weights, and are not drawn`;
  return html("div", { class: "name" }, html("h1", null, model.name), html("p", { title }, about));
}

function render(workspace) {
  const graph = new GraphView(workspace);
  const graphPane = html("div", { class: "split" }, graph.element, inspector(workspace));
  const bar = html("div", { class: "tab-bar" });
  const pane = html("div", { class: "pane" });
  const padded = (content) => html("div", { class: "padded" }, content);
  const views = {
    graph: () => graphPane,
    timeline: () => timelineView(workspace),
    runs: () => padded(runsView(workspace, openRun, (run) => open("compare", run.id))),
    compare: (first) => padded(compareView(workspace, first)),
  };
  let tab = "graph";
  let shownRuns;

  function openRun(run) {
    open("graph");
    workspace.showRun(run);
  }

  function showBar() {
    const { runs, run } = workspace;
    const count = runs?.length > 0 && html("span", { class: "count" }, runs.length);
    show(bar,
      switcher("tabs", [["graph", "Graph"], ["timeline", "Timeline"], ["runs", ["Runs ", count]], ["compare", "Compare"]], tab, open),
      run && select("run", runChoices(runs), run.id, (id) => workspace.showRun(runs.find((each) => each.id === id)),
        { "aria-label": "The run that is shown" }));
  }

  function open(name, detail) {
    tab = name;
    showBar();
    const view = views[tab](detail);
    if (view.parentNode !== pane) show(pane, view);
    // It needs its size, which it has once it is on the page.
    if (tab === "graph") queueMicrotask(() => graph.appear());
  }

  workspace.on(["runs"], () => {
    // Most news is of progress, which must not disturb a list that is open.
    const essence = JSON.stringify([workspace.runs, workspace.run?.id]);
    if (essence !== shownRuns) open(tab);
    shownRuns = essence;
  });
  workspace.on(["report"], () => tab === "timeline" && open(tab));
  workspace.on(["reveal"], () => {
    open("graph");
    graph.reveal(workspace.selected);
  });
  open(tab);
  const { element, strip } = controls(workspace);
  return [html("div", { class: "model-head" }, titleOf(workspace), element), strip, bar, pane];
}

export function modelPage(element, { model, winner }, signal) {
  live(element, "the model", (loaded) => render(new Workspace(loaded, winner, signal)),
    { load: () => get("model", { model }), seconds: Infinity, signal });
}
