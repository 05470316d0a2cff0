// The workers, their devices and their hardware classes.
import { get, status } from "./api.js";
import { loadChart } from "./charts.js";
import { html, show } from "./dom.js";
import * as format from "./format.js";
import { card, command, empty, facts, faint, figures, heading, live, pill, table } from "./widgets.js";

const LOAD_SECONDS = 120;

const isBusy = (device) => device.leases > 0;
const isUnwell = (device) => device.state === "quarantined" || device.state === "draining";

function noWorkers() {
  if (status.coordinator) {
    return empty("No worker is connected",
      "Start one on each machine whose devices you want to tune for.", command("worker"));
  }
  return empty("No worker is running", "This machine's worker starts with the first job. Tune something to see it.",
    "tuneyard tune examples/matmul.tc --size M=256,K=256,N=256");
}

function classCard({ id, fields, load }, devices) {
  const own = devices.filter((each) => each.class === id);
  const { backend, model, ...others } = fields;
  return card(format.hardware(`${backend}: ${model}`), format.counted(own.length, "device"),
    html("div", { class: "body" },
      html("div", { class: "spread" }, faint("Load, last 2 minutes"),
        faint(`${own.filter(isBusy).length} of ${own.length} busy`)),
      loadChart(load, LOAD_SECONDS),
      facts(...Object.entries(others).map(([name, value]) => (name.endsWith("_kib")
        ? [name.slice(0, -"_kib".length).toUpperCase(), format.bytes(1024 * value)] : [name.replaceAll("_", " "), value])))));
}

function deviceTable(devices) {
  return table([
    ["Worker", (each) => [each.worker, html("small", null, `release ${each.release}`)]],
    ["Device", (each) => [format.hardware(each.hardware), html("small", null, [`#${each.index}`, ...each.labels].join(" · "))]],
    ["Health", (each) => [pill(each.state), each.note && html("small", null, each.note)]],
    ["Leases", (each) => each.leases, "number"],
    ["Trials", (each) => each.trials.toLocaleString("en"), "number"],
    ["Tools", (each) => [each.compiler,
      html("small", null, each.libtorch ? `LibTorch ${each.libtorch}` : "no LibTorch, so kernels only")]],
  ], devices);
}

function render({ devices, classes }) {
  if (devices.length === 0) return noWorkers();
  const unwell = devices.filter(isUnwell).length;
  return [
    figures(
      ["Workers", new Set(devices.map((each) => each.worker)).size, "connected"],
      ["Devices", devices.length, `of ${format.counted(classes.length, "hardware class", "hardware classes")}`],
      ["Load", format.percent(devices.filter(isBusy).length / devices.length), "of the devices hold a trial"],
      ["Health", unwell ? `${unwell} out` : "Good", unwell ? "draining or in quarantine" : "all are in service"]),
    html("div", { class: "tiles" }, classes.map((each) => classCard(each, devices))),
    card("Devices", null, deviceTable(devices)),
  ];
}

export function fleetPage(element, parameters, signal) {
  const body = html("div", { class: "stack" });
  show(element, heading("Fleet", "The devices that check and time candidates."), body);
  live(body, "the fleet", render, { load: () => get("fleet"), seconds: 1, signal });
}
