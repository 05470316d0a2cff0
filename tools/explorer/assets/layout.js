// Has the server's Graphviz place what is visible of a graph.
import { post } from "./api.js";

export function sizeOf(item) {
  return item.value ? [220, 26] : [280, 60];
}

/**
 * Takes what `Outline.visible` gives. Gives the drawing's size, a rectangle for each box and frame,
 * and for each edge its two items, its path and its arrowhead.
 */
export async function layOut({ boxes, frames, edges }) {
  const frameNumbers = new Map(frames.map((each, i) => [each, i]));
  const frameOf = (item) => frameNumbers.get(item.parent) ?? -1;
  const placed = await post("layout", {
    boxes: boxes.map((each) => [...sizeOf(each), frameOf(each)]),
    frames: frames.map(frameOf),
    edges,
  });

  const numbers = (text) => text.split(",").map(Number);
  const [, , width, height] = numbers(placed.bb);
  // Graphviz counts upwards.
  const point = (text) => [numbers(text)[0], height - numbers(text)[1]];
  const rectangles = new Map();
  const items = new Map();
  for (const { _gvid, name, pos, bb } of placed.objects ?? []) {
    if (name.startsWith("cluster")) {
      const [left, bottom, right, top] = numbers(bb);
      rectangles.set(frames[name.slice("cluster".length)],
        { x: left, y: height - top, width: right - left, height: top - bottom });
      continue;
    }
    const item = boxes[name.slice(1)];
    const [[x, y], [across, down]] = [point(pos), sizeOf(item)];
    items.set(_gvid, item);
    rectangles.set(item, { x: x - across / 2, y: y - down / 2, width: across, height: down });
  }

  function arrow({ tail, head, pos }) {
    const [from, to] = [items.get(tail), items.get(head)];
    const middle = (item, share) => {
      const box = rectangles.get(item);
      return [box.x + box.width / 2, box.y + share * box.height];
    };
    // An edge that it could not route has no position.
    if (!pos) return { from, to, path: `M${middle(from, 1)}L${middle(to, 0)}`, tip: "" };
    const [end, first, ...rest] = pos.slice("e,".length).split(" ").map(point);
    const [x, y] = rest.at(-1);
    const [dx, dy] = [0.55 * (end[0] - x), 0.55 * (end[1] - y)];
    return { from, to, path: `M${first}C${rest.join(" ")}`, tip: `M${end}L${x - dy},${y + dx}L${x + dy},${y - dx}z` };
  }
  return { width, height, rectangles, arrows: (placed.edges ?? []).map(arrow) };
}
