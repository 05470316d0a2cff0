// The graph of a model, with its search, its overlay and its open and closed modules.
import { html, show, svg } from "./dom.js";
import { drawArrow, drawBox, drawFrame } from "./drawing.js";
import * as format from "./format.js";
import { checkButton } from "./inspector.js";
import { layOut } from "./layout.js";
import { isGroup } from "./outline.js";
import { OVERLAYS } from "./overlays.js";
import { Viewport } from "./viewport.js";
import { empty, executor, faint, loading, switcher } from "./widgets.js";

/** The least scale at which a box can be read. */
const READABLE = 0.9;

const topOf = ({ x, y, width }) => [x + width / 2, y];

export class GraphView {
  #scene = svg("g");
  #canvas = svg("svg", { class: "canvas", tabindex: 0, "aria-label": "The model's graph" }, this.#scene);
  #viewport = new Viewport(this.#canvas, this.#scene);
  #veil = html("div", { class: "veil" });
  #hint = html("div", { class: "notice hint" });
  #overlays = html("div");
  #legend = html("div", { class: "legend" });
  #tally = faint();
  #elements = new Map(); // Of each item that is drawn.
  #items = new WeakMap(); // The other way.
  #matches = [];
  #placed = null;
  #layingOut = null;
  #turn = 0;
  #isArranging = false;
  #hasBeenFitted = false;

  constructor(workspace) {
    this.workspace = workspace;
    this.outline = workspace.outline;
    this.#canvas.addEventListener("click", (event) => this.#viewport.wasDragged || this.#press(event.target));
    this.#canvas.addEventListener("keydown", (event) => event.key === "Enter" && this.#press(event.target));
    this.element = html("div", { class: "graph" }, this.#tools(),
      html("div", { class: "stage" }, this.#canvas, this.#veil, this.#hint, this.#zoomButtons()), this.#legend);
    workspace.on(["report", "overlay", "draft"], () => this.#draw());
    workspace.on(["selection"], () => this.#mark());
    this.#draw();
  }

  /** Call it whenever the element has been put on the page. */
  appear() {
    if (this.#turn === 0) this.#arrange();
    else if (!this.#hasBeenFitted) this.#fit(READABLE);
  }

  #fit(least) {
    this.#hasBeenFitted = this.#placed !== null && this.element.isConnected;
    if (this.#hasBeenFitted) this.#viewport.fit(this.#placed.width, this.#placed.height, least);
  }

  #tools() {
    const search = html("input", {
      type: "search", placeholder: "Find an operator", "aria-label": "Find an operator",
      oninput: () => this.#search(search.value),
      onkeydown: (event) => event.key === "Enter" && this.#goToMatch(event.shiftKey ? -1 : 1),
    });
    const openAll = (label, isOpen) => html("button", {
      disabled: this.outline.groups.length === 0,
      onclick: () => {
        this.outline.openAll(isOpen);
        this.#arrange();
      },
    }, label);
    return html("div", { class: "tools" }, search, this.#tally, html("span", { class: "gap" }), this.#overlays,
      openAll("Expand all", true), openAll("Collapse all", false));
  }

  #zoomButtons() {
    const button = (label, title, onclick) => html("button", { title, "aria-label": title, onclick }, label);
    return html("div", { class: "segments zoom" },
      button("−", "Zoom out", () => this.#viewport.zoom(0.8)),
      button("+", "Zoom in", () => this.#viewport.zoom(1.25)),
      button("Fit", "Fit the whole graph", () => this.#fit(0)));
  }

  #press(target) {
    const item = this.#items.get(target.closest("[role=button]"));
    if (!item || !isGroup(item)) return this.workspace.select(item ?? null);
    item.isOpen = !item.isOpen;
    const at = this.#viewport.project(topOf(this.#placed.rectangles.get(item)));
    return this.#arrange(() => {
      this.#viewport.pin(topOf(this.#placed.rectangles.get(item)), at);
      this.#elements.get(item).focus({ preventScroll: true });
    });
  }

  #search(text) {
    this.#matches = this.outline.search(text);
    const count = this.#matches.length;
    show(this.#tally, text.trim() && (count ? `${format.counted(count, "match", "matches")}; press Enter` : "no match"));
    this.#mark();
  }

  #goToMatch(step) {
    const count = this.#matches.length;
    if (count === 0) return;
    const current = this.#matches.indexOf(this.workspace.selected);
    const next = current < 0 ? 0 : (current + step + count) % count;
    show(this.#tally, `${next + 1} of ${count}`);
    this.workspace.select(this.#matches[next], true);
  }

  /** Opens what hides an operator, and goes there. */
  reveal(item) {
    const centre = () => {
      const { width, height } = this.#viewport.size;
      this.#viewport.pin(topOf(this.#placed.rectangles.get(item)), [width / 2, height / 2 - 30],
        Math.max(this.#viewport.scale, READABLE));
      this.#hasBeenFitted = true;
    };
    if (this.outline.reveal(item) || !this.#placed || this.#isArranging) this.#arrange(centre);
    else centre();
  }

  /** Lays out what is visible now, and then has `position` move the viewport. */
  async #arrange(position = () => this.#fit(READABLE)) {
    const turn = ++this.#turn;
    const visible = this.outline.visible();
    this.#isArranging = true;
    show(this.#veil, loading(`Laying out ${format.counted(visible.boxes.length, "box", "boxes")}…`));
    // One at a time, since each holds a connection and a process.
    await this.#layingOut;
    if (turn !== this.#turn) return;
    this.#layingOut = layOut(visible).catch((error) => error);
    const placed = await this.#layingOut;
    if (turn !== this.#turn) return;
    this.#isArranging = false;
    const hasFailed = placed instanceof Error;
    this.#placed = hasFailed ? null : { ...visible, ...placed };
    show(this.#veil, hasFailed && empty("The graph cannot be drawn", [format.sentence(placed.message), " ",
      html("button", { class: "quiet", onclick: () => this.#arrange() }, "Try again")]));
    this.#draw();
    if (!hasFailed) position();
  }

  #draw() {
    const { findings, draft, overlay: name } = this.workspace;
    const { boxes = [], frames = [], arrows = [], rectangles } = this.#placed ?? {};
    const overlay = OVERLAYS[name];
    const readings = boxes.map((each) => each.operators && overlay.read(each.operators, findings));
    const most = format.largest(readings.map((each) => each?.amount ?? 0));
    const stepsOf = (item) => [...new Set(item.operators?.map((each) => findings?.stepOf(each)))].filter(Boolean);
    const remember = (item, element) => {
      const button = element.querySelector(".handle") ?? element;
      this.#elements.set(item, button);
      if (!item.value) this.#items.set(button, item);
      return element;
    };
    const sharedKind = ({ from, to }) =>
      from.id && to.id && findings?.stepOf(from) === findings?.stepOf(to) && findings?.stepOf(to)?.kind;

    this.#elements.clear();
    show(this.#scene,
      frames.map((each) => remember(each, drawFrame(each, rectangles.get(each)))),
      arrows.map((each) => drawArrow(each, sharedKind(each))),
      boxes.map((each, i) => remember(each, drawBox(each, rectangles.get(each), {
        steps: stepsOf(each),
        reading: readings[i],
        heat: readings[i] ? overlay.heat(readings[i].amount, most) : 0,
        isOverridden: each.operators?.some(({ id }) => draft.overrides.has(id)),
      }))));
    this.#mark();
    this.#showLegend(readings.some(Boolean) && overlay.ends(most));
  }

  #showLegend(ends) {
    const choices = Object.entries(OVERLAYS).map(([name, { label }]) => [name, label]);
    show(this.#overlays, switcher("segments", choices, this.workspace.overlay, (name) => this.workspace.setOverlay(name)));
    const { overlay, findings } = this.workspace;
    show(this.#hint, overlay === "error" && findings && !findings.deviations &&
      ["This plan has not been compared with LibTorch here.", checkButton(this.workspace)]);
    show(this.#legend,
      ends && html("span", { class: "scale" }, ends[0], html("i"), ends[1]),
      executor("generated"), executor("torch"),
      html("span", { class: "key fused" }, "fused"), html("span", { class: "key override" }, "overridden"),
      html("span", { class: "gap" }), "Drag or scroll to pan, Ctrl + scroll to zoom");
  }

  #mark() {
    const { selected, findings } = this.workspace;
    const boxesOf = (operators) => new Set(operators.map((each) => this.outline.boxOf(each)));
    const step = selected && findings?.stepOf(selected);
    const marks = {
      selected: boxesOf(selected ? [selected] : []),
      mate: boxesOf(step?.operators.map((id) => this.outline.byId.get(id)) ?? []),
      match: boxesOf(this.#matches),
    };
    for (const [item, element] of this.#elements) {
      for (const [name, items] of Object.entries(marks)) element.classList.toggle(name, items.has(item));
    }
  }
}
