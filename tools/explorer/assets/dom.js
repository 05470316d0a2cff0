// Building elements. A string is always a text node, so nothing that is shown can be markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value === false || value == null) continue;
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (name === "style") Object.entries(value).forEach((each) => element.style.setProperty(...each));
    else element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of nodesOf(children)) element.append(child);
  return element;
}

/** Lists are flattened, and false, null and "" stand for nothing. */
function nodesOf(children) {
  return children.flat(Infinity).filter((each) => each !== false && each != null && each !== "");
}

/** An attribute such as `onclick` takes a function, and `style` an object. */
export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces the children. One that has a name passes on to its namesake the focus, and being open. */
export function show(element, ...children) {
  const named = (name) => element.querySelector(`[name="${CSS.escape(name)}"]`);
  const focused = element.contains(document.activeElement) && document.activeElement.getAttribute("name");
  const opened = [...element.querySelectorAll("details[open] > summary[name]")].map((each) => each.getAttribute("name"));
  element.replaceChildren();
  fill(element, null, children);
  for (const name of opened) named(name)?.parentNode.setAttribute("open", "");
  if (focused) named(focused)?.focus({ preventScroll: true });
}

/** Class names, without those that are false. */
export function classes(...names) {
  return names.filter(Boolean).join(" ");
}

/** Has the browser save `text` as a file. */
export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}
