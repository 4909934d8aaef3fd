// Asks the server once a second, and decides which part of the page to show.

import { showCrawl } from "./crawl.js";
import { byId, setText } from "./dom.js";
import { count } from "./format.js";

const INTERVAL = 1000;
const TIMEOUT = 30_000;
const TOKEN = "scrapy-dist-token";
const main = document.querySelector("main");
let timer, toastTimer, shown;
let asked = 0;

// Never throws: a failure comes as `error`.
async function ask(path, crawl, body) {
  const token = sessionStorage.getItem(TOKEN);
  try {
    const response = await fetch(`api/${path}?${new URLSearchParams({ crawl })}`, {
      method: body ? "POST" : "GET",
      headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT),
    });
    return { ...(await response.json()), locked: response.status === 401 };
  } catch {
    return { error: "The dashboard does not answer. Is `scrapy dist web` still running?" };
  }
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const number = ++asked;
  const view = await ask("view", location.hash.slice(1));
  if (number !== asked) return;
  if (!view.locked) timer = setTimeout(refresh, INTERVAL);
  show(view);
}

function show(view) {
  const refused = view.locked && sessionStorage.getItem(TOKEN) ? "That is not the token." : "";
  const trouble = view.locked ? refused : (view.error ?? "");
  setText(byId("trouble"), trouble);
  byId("trouble").hidden = !trouble;
  byId("login").hidden = !view.locked;
  if (view.crawls) showChoice(view);

  // During an outage the last figures stay, dimmed.
  const stale = view.error && !view.locked && shown && (view.crawl ?? shown) === shown;
  main.classList.toggle("stale", Boolean(stale));
  const exists = view.report && view.report.state !== "new";
  if (!stale) shown = exists ? view.crawl : null;
  main.hidden = !shown;
  byId("empty").hidden = Boolean(shown || view.error);
  byId("state").hidden = byId("why").hidden = byId("pause").hidden = !exists;
  if (exists) showCrawl(view, (action, body) => act(view, action, body));
}

function showChoice({ crawls, crawl }) {
  // The server's choice becomes ours, or the page would move on when another crawl starts.
  if (crawl) history.replaceState(null, "", `#${crawl}`);
  const select = byId("crawls");
  if (select.listed !== JSON.stringify(crawls)) {
    select.listed = JSON.stringify(crawls);
    select.replaceChildren(...crawls.map(([id, title]) => new Option(title, id)));
  }
  if (select.value !== crawl) select.value = crawl;
  const title = select.selectedOptions[0]?.text;
  setText(byId("title"), title ?? "scrapy-dist");
  document.title = title ? `${title} · scrapy-dist` : "scrapy-dist";
  select.hidden = crawls.length < 2;
  byId("title").hidden = !select.hidden;
}

async function act({ crawl, report }, action, body) {
  const result = await ask(action, crawl, body);
  if (result.error) toast(result.error);
  else if (action === "retry") {
    const left = result.left ? ` Cannot be made again: ${count(result.left)}.` : "";
    const idle = result.queued && !report.workers ? " Start a worker to fetch them." : "";
    toast(`Queued again: ${count(result.queued)}.${left}${idle}`);
  }
  refresh();
}

function toast(text) {
  byId("toast").hidden = false;
  setText(byId("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), 6000);
}

byId("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN, byId("token").value.trim());
  byId("token").value = "";
  refresh();
};
byId("crawls").onchange = (event) => {
  asked++; // An answer that is under way would undo the choice.
  location.hash = event.target.value;
};
byId("range").onchange = window.onhashchange = document.onvisibilitychange = refresh;
refresh();
