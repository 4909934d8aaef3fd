// Shows one crawl. `act(action, arguments)` is what its buttons call.

import { Chart } from "./chart.js";
import { byId, fill, fillRows, setText } from "./dom.js";
import { bytes, clock, count, duration, rate } from "./format.js";

const charts = {
  pages: new Chart(byId("chart-pages"), rate),
  items: new Chart(byId("chart-items"), rate),
  backlog: new Chart(byId("chart-backlog"), count),
};

export function showCrawl(view, act) {
  const { report } = view;
  showHeader(report, act);
  showFigures(view);
  showCharts(view);
  showTable("workers", count(report.workers), report.fleet.map(workerRow));
  const hosts = view.hosts.map((host) => hostRow(host, report, act));
  const which = view.hosts_sampled ? "from a sample of" : "busiest of";
  showTable("hosts", share(hosts.length, which, report.hosts), hosts);
  showFailures(view, act);
}

function showHeader(report, act) {
  byId("state").className = `badge ${report.state}`;
  setText(byId("state"), report.state);
  setText(byId("why"), describe(report));
  const button = byId("pause");
  setText(button, report.paused ? "Resume" : "Pause");
  button.hidden = Boolean(report.reason);
  button.onclick = () => act(report.paused ? "resume" : "pause", {});
}

function describe({ state, reason, health, ended, bottleneck }) {
  if (reason) {
    const why = state === "closed" ? ` (${reason})` : "";
    return `Ended ${clock(new Date(ended))}${why}. The result is ${health}.`;
  }
  if (state === "running") return bottleneck ? `Bottleneck: ${bottleneck}` : "";
  return bottleneck ? bottleneck[0].toUpperCase() + bottleneck.slice(1) : "";
}

function showFigures({ report, pages, items }) {
  const failed = report.failed + report.failed_dropped;
  fill(byId("figures"), {
    pages: count(pages),
    items: count(items),
    inFlight: count(report.in_flight),
    failed: { text: count(failed), className: failed ? "bad" : "" },
    seen: count(report.seen),
    seeds: count(report.seeds),
    memory: bytes(report.memory.crawl),
    left: duration(report.seconds_left),
  });
  // While the crawl goes on, failures have their figure and their table.
  byId("damage").hidden = !report.damage.length || report.workers > 0;
  setText(byId("damage"), report.damage.join(" "));
}

function showCharts({ report, charts: ranges }) {
  const columns = ranges[byId("range").value];
  charts.pages.draw(report.pages_per_second, columns.time, columns.pages);
  charts.items.draw(report.items_per_second, columns.time, columns.items);
  charts.backlog.draw(report.queued, columns.time, columns.backlog);
}

function showFailures({ report, failures }, act) {
  const dropped = report.failed_dropped ? `, and ${count(report.failed_dropped)} not kept` : "";
  const rows = failures.map((failure) => failureRow(failure, act));
  showTable("failures", share(rows.length, "newest of", report.failed) + dropped, rows);
  const retryAll = () =>
    confirm(`Queue all ${count(report.failed)} failed requests again?`) && act("retry", {});
  fill(byId("failures"), { retryAll: { hidden: !rows.length, onclick: retryAll } });
}

const share = (shown, which, total) => (shown < total ? `${shown} ${which} ${count(total)}` : count(shown));

function showTable(id, total, rows) {
  const section = byId(id);
  fill(section, { total });
  fillRows(section.querySelector("tbody"), section.querySelector("template"), rows);
}

const workerRow = (worker) => ({
  key: `${worker.name} ${worker.alive}`,
  name: worker.name,
  state: worker.alive ? "" : "silent",
  url: { text: worker.oldest_url ?? "", title: worker.oldest_url ?? "" },
  age: duration(worker.oldest_age),
  inFlight: count(worker.in_flight),
  heartbeat: `${Math.round(worker.heartbeat_age)} s ago`,
});

function hostRow(host, report, act) {
  const held = host.state === "paused" || host.state === "resting";
  return {
    key: host.masked ? Symbol() : host.name,
    name: host.name,
    state: {
      text: held ? host.state : host.limited ? "limited" : "",
      className: held ? "badge paused" : "badge",
    },
    queued: count(host.queued),
    active: `${count(host.active)} / ${count(host.concurrency)}`,
    delay: host.delay ? duration(host.delay) : "–",
    pause: {
      text: host.paused ? "Resume" : "Pause",
      disabled: host.masked || Boolean(report.reason),
      onclick: () => act(host.paused ? "resume" : "pause", { host: host.name }),
    },
  };
}

const failureRow = (failure, act) => ({
  key: failure.id,
  url: failure.url,
  error: failure.error,
  reason: failure.reason.replaceAll("_", " "),
  time: clock(new Date(failure.time)),
  retry: {
    disabled: !failure.retryable,
    title: failure.retryable ? "" : "Nothing that is stored can make this request again",
    onclick: () => act("retry", { id: failure.id }),
  },
});
