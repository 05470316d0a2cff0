// The state of a model's page, which its parts share: the runs, the one that is shown, the config
// that is being edited, and what is selected.
import { get, poll, post } from "./api.js";
import { Draft } from "./draft.js";
import { Outline } from "./outline.js";
import { Findings } from "./overlays.js";

export const isUnderWay = (execution) => execution.state === "waiting" || execution.state === "running";

/** By model, so that they outlast a look at another page. */
const drafts = new Map();
const orders = new Map();

/** It announces "runs", "report", "draft", "overlay", "selection" and "reveal". */
export class Workspace extends EventTarget {
  runs = null; // Until they have been loaded.
  lacksStored = false; // The coordinator is away, and with it the cache's runs.
  executions = [];
  hardware = [];
  run = null;
  findings = null;
  /** Why the runs or the shown run's report could not be had. */
  trouble = null;
  /** The run that is being checked on this machine, if one is. */
  checking = null;
  selected = null;
  overlay = "time";
  #reports = new Map();
  #awaited = new Set(); // Executions whose runs are to be shown when they end.

  /** `winner` is the id of the cache entry to show first, if any. */
  constructor(model, winner, signal) {
    super();
    this.model = model;
    this.outline = new Outline(model);
    this.draft = drafts.get(model.id) ?? new Draft();
    if (!orders.has(model.id)) orders.set(model.id, { hardware: "", level: 1, retune: false });
    this.order = orders.get(model.id);
    this.refresh = poll({
      load: () => get("runs", { model: model.id }),
      seconds: ({ executions }) => (executions.some(isUnderWay) ? 0.5 : 3),
      signal,
      onChange: (latest) => this.#take(latest, winner),
      onError: (error) => {
        this.trouble = error;
        this.#announce("report");
      },
    });
  }

  on(names, listener) {
    for (const name of names) this.addEventListener(name, listener);
  }

  #announce(name) {
    this.dispatchEvent(new Event(name));
  }

  #take({ runs, executions, hardware, lacks_stored }, winner) {
    const isFirst = !this.runs;
    Object.assign(this, { executions, hardware, lacksStored: lacks_stored });
    // What has been seen stays while the coordinator is away.
    if (!lacks_stored || !this.runs) this.runs = runs.map((each, i) => ({ ...each, name: `Run ${i + 1}` }));
    const withId = (id) => this.runs.find((each) => each.id === id);
    let next = withId(this.run?.id) ?? this.runs.find((each) => each.winner === winner) ?? this.runs.at(-1);
    for (const each of executions) {
      if (isUnderWay(each)) this.#awaited.add(each.number);
      else if (this.#awaited.delete(each.number)) next = withId(each.run) ?? next;
    }
    if (!hardware.some((each) => each.id === this.order.hardware))
      this.order.hardware = (hardware.find((each) => each.id === next?.class) ?? hardware[0])?.id ?? "";
    if (!isFirst && next?.id === this.run?.id && !this.trouble) {
      this.run = next;
      this.#announce("runs");
    } else {
      this.showRun(next, isFirst ? drafts.has(this.model.id) : this.isEdited);
    }
  }

  /** Whether the draft differs from the config of the run that is shown. */
  get isEdited() {
    return !this.draft.equals(this.run?.config);
  }

  /** The draft becomes that run's config, unless it has been edited. */
  async showRun(run, keepsDraft = this.isEdited) {
    Object.assign(this, { run, findings: null, trouble: null });
    if (!keepsDraft || !this.isEdited) this.resetDraft();
    this.#announce("runs");
    this.#announce("report");
    if (!run) return;
    const findings = await this.findingsOf(run).catch((error) => error);
    if (this.run?.id !== run.id) return;
    this[findings instanceof Error ? "trouble" : "findings"] = findings;
    this.#announce("report");
  }

  async findingsOf({ id }) {
    if (!this.#reports.has(id))
      this.#reports.set(id, new Findings(await get("run", { model: this.model.id, run: id })));
    return this.#reports.get(id);
  }

  /** `change` gets the draft. */
  edit(change) {
    change(this.draft);
    drafts.set(this.model.id, this.draft);
    this.#announce("draft");
  }

  resetDraft() {
    drafts.delete(this.model.id);
    this.draft = new Draft(this.run?.config);
    if (this.hardware.some((each) => each.id === this.run?.class)) this.order.hardware = this.run.class;
    this.#announce("draft");
  }

  setHardware(id) {
    this.order.hardware = id;
    // A run's own set of devices does not carry over to another class.
    this.edit((draft) => delete draft.fields.machine);
  }

  setOverlay(name) {
    this.overlay = name;
    this.#announce("overlay");
  }

  /** With `reveals`, the graph is also shown, and goes there. */
  select(operator, reveals) {
    this.selected = operator;
    this.#announce("selection");
    if (reveals) this.#announce("reveal");
  }

  /** What the server needs to know what is legal. */
  get question() {
    return { model: this.model.id, config: this.draft.config, hardware: this.order.hardware };
  }

  async execute() {
    this.#awaited.add((await post("execute", { ...this.question, ...this.order })).number);
    await this.refresh();
  }

  async check() {
    const { id } = this.run;
    this.checking = id;
    this.#announce("report");
    try {
      this.#reports.set(id, new Findings(await post("check", { model: this.model.id, run: id })));
      if (this.run?.id === id) this.findings = this.#reports.get(id);
    } finally {
      this.checking = null;
      this.#announce("report");
    }
  }
}
