// Talking to the server. URLs are relative, so each carries the token that the page's own has.

/** `status` is HTTP's, or 0 if the server did not answer. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether asking again could help. */
  get isPassing() {
    return this.status === 0 || this.status === 503;
  }
}

/** What the server last said of itself and its coordinator. */
export const status = { read_only: false, coordinator: "" };

export function withQuery(path, parameters = {}) {
  const stated = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return stated.length ? `${path}?${new URLSearchParams(stated)}` : path;
}

export function pageUrl(page, parameters) {
  return withQuery(`#/${page}`, parameters);
}

async function ask(url, options) {
  let response, text;
  try {
    response = await fetch(url, options);
    text = await response.text();
  } catch {
    throw new Refusal(0, "the explorer does not answer");
  }
  if (!response.ok) throw new Refusal(response.status, text || response.statusText);
  return JSON.parse(text);
}

export function get(name, parameters) {
  return ask(withQuery(`api/${name}`, parameters));
}

export function post(name, body) {
  const headers = { "Content-Type": "application/json" };
  return ask(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body) });
}

/**
 * Calls `load` now and then every `seconds`, until `signal` aborts, and `onChange` whenever what it
 * gives has changed. `seconds` may be a function of that. It pauses while the tab is hidden, and
 * after a refusal that is final. Returns a function that loads again at once.
 */
export function poll({ load, seconds, signal, onChange, onError }) {
  let timer, previous;
  let turn = 0;
  async function step() {
    clearTimeout(timer);
    const own = ++turn;
    const isCurrent = () => own === turn && !signal?.aborted;
    let wait = 1;
    try {
      if (!document.hidden || previous === undefined) {
        const data = await load();
        if (!isCurrent()) return;
        wait = typeof seconds === "function" ? seconds(data) : seconds;
        const text = JSON.stringify(data);
        // A button that is replaced while it is pressed loses its click.
        if (document.querySelector("main :is(a, button, summary):active")) {
          wait = 0.1;
        } else if (text !== previous) {
          previous = text;
          onChange(data);
        }
      }
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (!isCurrent()) return;
      if (previous !== error.message) onError(error);
      previous = error.message;
      if (!error.isPassing) return;
    }
    if (wait !== Infinity) timer = setTimeout(step, 1000 * wait);
  }
  signal?.addEventListener("abort", () => clearTimeout(timer));
  step();
  return step;
}
