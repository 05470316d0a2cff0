// Panning and zooming a drawing, with the mouse, a touchpad or the keyboard.

const SCALES = [0.01, 2.5];
const DRAG_PIXELS = 4;
const KEY_PIXELS = 80;

export class Viewport {
  x = 0;
  y = 0;
  scale = 1;

  /** `scene` is the group that moves within the element `canvas`. */
  constructor(canvas, scene) {
    this.canvas = canvas;
    this.scene = scene;
    canvas.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => this.#onPress(event));
    canvas.addEventListener("keydown", (event) => this.#onKey(event));
  }

  get size() {
    return this.canvas.getBoundingClientRect();
  }

  /** Puts the drawing's point at the canvas's point `at`. */
  pin([x, y], at, scale = this.scale) {
    this.scale = Math.min(Math.max(scale, SCALES[0]), SCALES[1]);
    this.x = at[0] - x * this.scale;
    this.y = at[1] - y * this.scale;
    this.pan(0, 0);
  }

  /** Where the drawing's point is on the canvas. */
  project([x, y]) {
    return [this.x + x * this.scale, this.y + y * this.scale];
  }

  pan(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.scene.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
    // Text that is too small to read is most of the cost of drawing.
    this.scene.classList.toggle("far", this.scale < 0.3);
  }

  zoom(factor, at = [this.size.width / 2, this.size.height / 2]) {
    this.pin([(at[0] - this.x) / this.scale, (at[1] - this.y) / this.scale], at, this.scale * factor);
  }

  /** Shows a drawing of that size: all of it, unless that is below `least`, and else its top. */
  fit(width, height, least = 0) {
    const margin = 20;
    const room = this.size;
    const whole = Math.min((room.width - 2 * margin) / width, (room.height - 2 * margin) / height, 1);
    if (whole >= least) this.pin([width / 2, height / 2], [room.width / 2, room.height / 2], whole);
    else this.pin([width / 2, 0], [room.width / 2, margin], least);
  }

  #onWheel(event) {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (!event.ctrlKey && !event.metaKey) return this.pan(-unit * event.deltaX, -unit * event.deltaY);
    const steps = Math.min(Math.max(unit * event.deltaY, -25), 25);
    return this.zoom(Math.exp(-steps / 100), [event.clientX - this.size.left, event.clientY - this.size.top]);
  }

  #onPress(press) {
    if (press.button !== 0) return;
    const drag = new AbortController();
    let last = press;
    addEventListener("pointermove", (event) => {
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (last === press && Math.hypot(dx, dy) < DRAG_PIXELS) return;
      // From here on, the click that ends the drag goes to no box.
      this.canvas.setPointerCapture(press.pointerId);
      this.wasDragged = true;
      this.pan(dx, dy);
      last = event;
    }, { signal: drag.signal });
    this.wasDragged = false;
    for (const name of ["pointerup", "pointercancel"])
      addEventListener(name, () => drag.abort(), { signal: drag.signal });
  }

  #onKey(event) {
    const moves = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
    const zooms = { "+": 1.25, "=": 1.25, "-": 0.8 };
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in moves) this.pan(...moves[event.key].map((each) => each * KEY_PIXELS));
    else if (event.key in zooms) this.zoom(zooms[event.key]);
    else return;
    event.preventDefault();
  }
}
