// The cache browser.
import { get, pageUrl } from "./api.js";
import { html, show } from "./dom.js";
import * as format from "./format.js";
import { command, empty, heading, live, pager, pill, pinButton, switcher, table, time } from "./widgets.js";

const TYPING_MILLISECONDS = 150;

export function marksOf(winner) {
  const marks = [
    winner.pinned && "pinned",
    winner.provisional && "provisional",
    winner.withdrawn ? "withdrawn" : !winner.confirmed && !winner.provisional && "unconfirmed",
    winner.cold && "cold caches",
  ];
  return marks.filter(Boolean).map((each) => [" ", pill(each)]);
}

function titleCell(winner) {
  const href = winner.is_model ? pageUrl("model", { model: winner.workload, winner: winner.id })
    : pageUrl("kernel", { id: winner.id });
  return [html("a", { href }, format.title(winner.title)), marksOf(winner),
    html("small", null, winner.is_model ? "model" : "kernel", ` · ${winner.short_id}`)];
}

export function cachePage(element, parameters, signal) {
  const query = { search: "", kind: "", page: 1, ...parameters };
  const kinds = html("div");
  const body = html("div");
  let typing;
  const box = html("input", {
    type: "search",
    value: query.search,
    placeholder: "Search by name, size, hardware or id",
    "aria-label": "Search the cache",
    oninput() {
      clearTimeout(typing);
      typing = setTimeout(() => signal.aborted || change({ search: box.value, page: 1 }), TYPING_MILLISECONDS);
    },
  });
  show(element, heading("Cache", "Every winner that has been found, the newest first.", box, kinds), body);
  showKinds();
  const refresh = live(body, "the cache", render, { load: () => get("cache", query), seconds: 5, signal });

  function showKinds() {
    show(kinds, switcher("segments", [["", "All"], ["kernels", "Kernels"], ["models", "Models"]], query.kind,
      (kind) => change({ kind, page: 1 })));
  }

  function change(changes) {
    history.replaceState(null, "", pageUrl("cache", Object.assign(query, changes)));
    showKinds();
    refresh();
  }

  function render(listing) {
    if (listing.stored === 0) {
      return empty("The cache is empty", "Each kernel or model that you tune leaves its winner here.",
        command("tune examples/matmul.tc --size M=256,K=256,N=256"));
    }
    if (listing.total === 0)
      return empty("Nothing matches", `Try fewer words; the cache has ${format.counted(listing.stored, "winner")}.`);
    return html("section", { class: "card" }, table([
      ["Workload", titleCell, "wide"],
      ["Time", (each) => time(each.seconds, each.source), "number"],
      ["Hardware", (each) => [format.hardware(each.hardware), html("small", null, each.compiler)]],
      ["Tuned", (each) => format.date(each.tuned), "tight"],
      ["", (each) => !each.withdrawn && pinButton(each.id, each.pinned, refresh), "number"],
    ], listing.items), pager(listing, "winner", (page) => change({ page })));
  }
}
