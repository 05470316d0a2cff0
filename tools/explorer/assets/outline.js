// A model as a tree of modules and operators, and what is to be seen of it with some modules open.

/** A module with more children than this gets them in ranges, so that opening it stays quick. */
const MOST_CHILDREN = 64;
const RANGE = 50;
/** A graph starts with as many levels of modules open as keep it within this many boxes. */
const FIRST_BOXES = 80;

function group(name, kind, children = []) {
  return { kind, name, children, byName: new Map() };
}

export const isGroup = (item) => item.children !== undefined;

/** Drops modules that have one child, and splits those that have too many. */
function tidy(item) {
  if (!isGroup(item)) return item;
  item.children = item.children.map(tidy);
  if (item.children.length === 1 && item.kind === "module") return item.children[0];
  while (item.children.length > MOST_CHILDREN) {
    const ranges = [];
    for (let i = 0; i < item.children.length; i += RANGE) {
      const part = item.children.slice(i, i + RANGE);
      const ends = [part[0].ends?.[0] ?? part[0].name, part.at(-1).ends?.[1] ?? part.at(-1).name];
      ranges.push(part.length > 1 ? { ...group(ends.join(" … "), "range", part), ends } : part[0]);
    }
    item.children = ranges;
  }
  return item;
}

function link(item, parent) {
  item.parent = parent;
  item.operators = isGroup(item) ? item.children.flatMap((each) => link(each, item)) : [item];
  return item.operators;
}

export class Outline {
  /** `model` is the server's document. */
  constructor(model) {
    const values = model.values.map(([name, type, bytes, root, isWeight]) => ({ name, type, bytes, root, isWeight }));
    this.values = values;
    this.operators = model.operators.map(([id, op, inputs, outputs]) => {
      const cut = id.lastIndexOf("/");
      const path = id.slice(0, Math.max(cut, 0));
      return {
        kind: "operator", id, op, path, name: path || id, label: id.slice(cut + 1),
        inputs: inputs.map((each) => values[each]),
        outputs: outputs.filter((each) => each >= 0).map((each) => values[each]),
      };
    });
    this.byId = new Map(this.operators.map((each) => [each.id, each]));
    this.inputs = model.inputs.map((id) => ({ kind: "input", value: values[id] }));
    this.outputs = model.outputs.map((id) => ({ kind: "output", value: values[id] }));
    this.root = this.#tree();
    this.edges = this.#edges();
    this.groups = [];
    for (let level = this.root.children.filter(isGroup); level.length; ) {
      this.groups.push(level);
      level = level.flatMap((each) => each.children.filter(isGroup));
    }
    this.#openFirstLevels();
  }

  #tree() {
    const root = group("", "root");
    for (const operator of this.operators) {
      let parent = root;
      for (const part of operator.path ? operator.path.split(".") : []) {
        if (!parent.byName.has(part)) {
          parent.byName.set(part, group(parent === root ? part : `${parent.name}.${part}`, "module"));
          parent.children.push(parent.byName.get(part));
        }
        parent = parent.byName.get(part);
      }
      parent.children.push(operator);
    }
    link(tidy(root), null);
    root.isOpen = true;
    return root;
  }

  #edges() {
    const makers = new Map(this.inputs.map((each) => [each.value.root, each]));
    for (const operator of this.operators) operator.outputs.forEach((each) => makers.set(each.root, operator));
    const into = (to, values) => values.filter((each) => makers.has(each.root)).map((each) => [makers.get(each.root), to]);
    return [
      ...this.operators.flatMap((each) => into(each, each.inputs)),
      ...this.outputs.flatMap((each) => into(each, [each.value])),
    ];
  }

  #openFirstLevels() {
    let boxes = this.root.children.length;
    for (const [depth, level] of this.groups.entries()) {
      const after = level.reduce((sum, each) => sum + each.children.length - 1, boxes);
      // A model that is all in one module would otherwise be a single box.
      if (after > FIRST_BOXES && !(depth === 0 && level.length === 1)) break;
      level.forEach((each) => (each.isOpen = true));
      boxes = after;
    }
  }

  openAll(isOpen) {
    this.groups.flat().forEach((each) => (each.isOpen = isOpen));
  }

  /** Opens what hides `item`, and returns whether anything did. */
  reveal(item) {
    const wasHidden = this.boxOf(item) !== item;
    for (let each = item.parent; each; each = each.parent) each.isOpen = true;
    return wasHidden;
  }

  /** `item`, or the closed module that stands for it. */
  boxOf(item) {
    let box = item;
    for (let each = item.parent; each; each = each.parent) if (!each.isOpen) box = each;
    return box;
  }

  /** The boxes, the open modules around them (outer ones first), and the edges between boxes. */
  visible() {
    const boxes = [...this.inputs];
    const frames = [];
    const visit = (item) => {
      if (!item.isOpen) return boxes.push(item);
      frames.push(item);
      return item.children.forEach(visit);
    };
    this.root.children.forEach(visit);
    boxes.push(...this.outputs);
    const numbers = new Map(boxes.map((each, i) => [each, i]));
    const edges = new Map();
    for (const ends of this.edges) {
      const [from, to] = ends.map((each) => numbers.get(this.boxOf(each)));
      if (from !== to) edges.set(from * boxes.length + to, [from, to]);
    }
    return { boxes, frames, edges: [...edges.values()] };
  }

  /** The operators whose id or name has every word of `text`. */
  search(text) {
    const words = text.toLowerCase().split(" ").filter(Boolean);
    if (words.length === 0) return [];
    return this.operators.filter((each) => words.every((word) => `${each.id} ${each.op}`.toLowerCase().includes(word)));
  }
}
