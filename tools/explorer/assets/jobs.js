// The list of jobs, and one job with its log.
import { get, pageUrl, post } from "./api.js";
import { classes, html, show } from "./dom.js";
import * as format from "./format.js";
import { curveCard, failuresCard } from "./search.js";
import {
  actionButton, card, command, empty, faint, figures, heading, live, pager, pill, table, time,
} from "./widgets.js";

const isOpen = (job) => job.state === "waiting" || job.state === "running";

/** A standing in words. */
export function progressOf({ trials, failures, best_seconds, source, seconds_left, confirming }) {
  return [
    format.counted(trials, "trial"),
    failures > 0 && `, ${failures} failed or cut off`,
    best_seconds && [", best ", time(best_seconds, source)],
    confirming ? ", confirming" : seconds_left != null && `, up to ${format.duration(seconds_left)} left`,
  ];
}

function progressCell(job) {
  return [
    job.standings.length ? job.standings.map((each) => html("div", null, progressOf(each)))
      : format.counted(job.trials, "trial"),
    job.note && html("small", null, job.note),
  ];
}

function cancelButton(job, then) {
  return isOpen(job) && actionButton("Cancel", async () => {
    await post("cancel", { number: job.number });
    await then();
  }, { name: `cancel-${job.number}`, title: "Ends the job. Its trials and its best so far are kept." });
}

export function jobsPage(element, { page = 1 }, signal) {
  const body = html("div");
  show(element, heading("Jobs", "Those under way, and the latest that have ended."), body);
  const refresh = live(body, "the jobs", render, { load: () => get("jobs", { page }), seconds: 1, signal });

  function render(listing) {
    if (listing.total === 0) {
      return empty("No jobs yet", "Tune a kernel, or execute a model, and watch it here.",
        command("tune examples/matmul.tc --size M=256,K=256,N=256"));
    }
    return html("section", { class: "card" }, table([
      ["Job", (job) => job.number, "number"],
      ["Workload", (job) => [html("a", { href: pageUrl("job", { number: job.number }) }, format.title(job.title)),
        html("small", null, format.hardware(job.hardware))], "wide"],
      ["State", (job) => pill(job.state)],
      ["Progress", progressCell],
      ["Submitted", (job) => [format.date(job.submitted),
        html("small", null, `by ${job.owner}`, job.priority !== 0 && `, priority ${job.priority}`)], "tight"],
      ["", (job) => cancelButton(job, refresh), "number"],
    ], listing.items), pager(listing, "job", (to) => (location.hash = pageUrl("jobs", { page: to }))));
  }
}

function searchSection(job, search) {
  const standing = job.standings.find((each) => each.hardware === search.hardware);
  const href = job.is_model ? pageUrl("model", { model: search.workload })
    : pageUrl("kernel", { id: search.winner });
  const best = standing?.best_seconds ? time(standing.best_seconds, standing.source)
    : time(search.seconds, search.source);
  return [
    html("h2", { class: "section" }, format.hardware(search.hardware)),
    figures(
      [standing ? "Best so far" : "Winner", best, !isOpen(job) && search.seconds &&
        html("a", { href }, job.is_model ? "Open the model" : "Open the kernel")],
      ["Trials", standing?.trials ?? (job.is_model ? job.trials : search.times.length),
        standing?.confirming && "confirming the finalists"],
      standing ? ["Time left", standing.seconds_left == null ? "–" : format.duration(standing.seconds_left), "at most"]
        : job.ended && ["Took", format.duration((job.ended - job.submitted) / 1000)]),
    !job.is_model && html("div", { class: "columns" },
      curveCard("Best time against trials", search, search.trial_source), failuresCard(search)),
  ];
}

export function jobPage(element, { number }, signal) {
  let log = null;
  const refresh = live(element, "the job", render, {
    load: () => get("job", { number }),
    seconds: (job) => (isOpen(job) ? 1 : Infinity),
    signal,
  });

  /** It follows its end, unless the reader has scrolled up. */
  function logOf(lines) {
    const isAtEnd = !log || log.scrollTop + log.clientHeight >= log.scrollHeight - 8;
    const top = log?.scrollTop;
    log = html("div", { class: "log", role: "log", tabindex: 0 }, lines.map(({ at, text, aside, is_fault }) =>
      html("div", { class: classes(is_fault && "fault") }, faint(format.clock(at)), 
        html("span", null, text, aside && html("small", null, aside)))));
    queueMicrotask(() => (log.scrollTop = isAtEnd ? log.scrollHeight : top));
    return log;
  }

  function render(job) {
    return html("div", { class: "stack" },
      heading([format.title(job.title), " ", pill(job.state)],
        `Job ${job.number}, submitted by ${job.owner} on ${format.date(job.submitted)}`, cancelButton(job, refresh)),
      job.note && html("div", { class: classes("notice", job.state === "failed" && "bad") }, format.sentence(job.note)),
      job.searches.map((each) => searchSection(job, each)),
      card("Log", null, logOf(job.log)));
  }
}
