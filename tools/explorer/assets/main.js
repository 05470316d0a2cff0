// The frame around the pages: which one is shown, and whether the coordinator is there.
import { get, pageUrl, poll, status } from "./api.js";
import { cachePage } from "./cache.js";
import { html, show } from "./dom.js";
import { fleetPage } from "./fleet.js";
import { sentence } from "./format.js";
import { jobPage, jobsPage } from "./jobs.js";
import { kernelPage } from "./kernel.js";
import { modelPage } from "./model.js";
import { modelsPage } from "./models.js";
import { empty } from "./widgets.js";

// A page takes its element, its parameters, and a signal that aborts when it is left.
const PAGES = new Map([
  ["models", [modelsPage, "models"]],
  ["model", [modelPage, "models"]],
  ["fleet", [fleetPage, "fleet"]],
  ["jobs", [jobsPage, "jobs"]],
  ["job", [jobPage, "jobs"]],
  ["cache", [cachePage, "cache"]],
  ["kernel", [kernelPage, "cache"]],
]);

const byId = (id) => document.getElementById(id);
let visit = null;

function homeUrl() {
  if (status.opened) return pageUrl("model", { model: status.opened });
  return pageUrl(status.has_file ? "models" : "fleet");
}

function route() {
  if (location.hash.length <= "#/".length) history.replaceState(null, "", homeUrl());
  const [name, query] = location.hash.slice("#/".length).split("?");
  const [page, section] = PAGES.get(name) ?? [];
  visit?.abort();
  visit = new AbortController();
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.dataset.section === section ? "page" : null;
  const element = html("div", { class: `page ${page ? name : "missing"}-page` });
  show(byId("view"), element);
  if (page) page(element, Object.fromEntries(new URLSearchParams(query)), visit.signal);
  else show(element, empty("There is no such page", "Pick one from the bar above."));
}

function showLink(state, words, warning) {
  byId("link").className = `link ${state}`;
  show(byId("link"), words);
  byId("banner").hidden = !warning;
  show(byId("banner"), warning);
}

function showStatus(latest) {
  Object.assign(status, latest);
  byId("read-only").hidden = !status.read_only;
  byId("open-jobs").hidden = status.open_jobs === 0;
  show(byId("open-jobs"), status.open_jobs);
  const advice = status.coordinator
    ? ["Check that ", html("code", null, "tuneyard coordinator"), ` is running at ${status.coordinator}.`]
    : ["See ", html("code", null, "tuneyard doctor"), "."];
  showLink(status.link, status.coordinator || "local coordinator", status.link === "away" && [
    html("strong", null, "Disconnected. "), sentence(status.trouble), " ", advice, " Still trying."]);
  if (visit) return;
  addEventListener("hashchange", route);
  route();
}

function showSilence() {
  showLink("away", "disconnected", [html("strong", null, "The explorer has stopped. "), "Run ",
    html("code", null, "tuneyard explore"), " again, and open the new URL that it prints."]);
}

poll({ load: () => get("status"), seconds: 1, onChange: showStatus, onError: showSilence });
