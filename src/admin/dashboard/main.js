// Polls the gateway and hands each reading to the views.

import {Actions} from "./actions.js";
import {Unauthorized, getHistory, getStatus, getTop, hasToken, setToken} from "./api.js";
import {cacheView} from "./cache.js";
import {compressionView} from "./compression.js";
import {concurrencyView} from "./concurrency.js";
import {showCertificates} from "./certificates.js";
import {showConfig} from "./config.js";
import {byId, show} from "./dom.js";
import {readEvents} from "./event_log.js";
import {eventsView} from "./events.js";
import {explainView} from "./explain.js";
import {message} from "./format.js";
import {guardsView} from "./guards.js";
import {showHeader, showOutage, showSignedOut} from "./header.js";
import {showKubernetes} from "./kubernetes.js";
import {showMemory} from "./memory.js";
import {limitsView} from "./limits.js";
import {showOverview} from "./overview.js";
import {routesView} from "./routes.js";
import {scriptsView} from "./scripts.js";
import {closeTap} from "./tap.js";
import {topView} from "./top.js";
import {showTracing} from "./tracing.js";
import {upstreamsView} from "./upstreams.js";
import {usageView} from "./usage.js";

/** @typedef {import("./types.js").Reading} Reading */

const POLL_MS = 1000;

const dashboard = byId("dashboard");
const signIn = /** @type {HTMLFormElement} */ (byId("sign-in"));
const span = /** @type {HTMLSelectElement} */ (byId("minutes"));
const actions = new Actions(refresh);
const views = [
  showHeader, showConfig, showTracing, showKubernetes, showCertificates, showMemory, showOverview,
  upstreamsView(actions), guardsView(actions),
  routesView(), eventsView(), topView(), limitsView(), concurrencyView(), cacheView(actions), compressionView(),
  scriptsView(), usageView(actions), explainView(),
];

/** @param {unknown[]} errors */
function showPageErrors(errors) {
  const text = `The dashboard failed to draw part of this page, which may be out of date: ${message(errors[0])}`;
  show(byId("page-error"), errors.length ? text : "");
}

/** @param {Reading} reading */
function draw(reading) {
  signIn.hidden = true;
  dashboard.hidden = false;
  dashboard.classList.remove("stale");
  actions.noteReading();
  const errors = [];
  // One view's fault must not freeze the others.
  for (const view of views) {
    try {
      view(reading);
    } catch (error) {
      console.error(error);
      errors.push(error);
    }
  }
  showPageErrors(errors);
}

/** @param {Unauthorized} refusal */
function askForToken(refusal) {
  closeTap();
  dashboard.hidden = true;
  signIn.hidden = false;
  showSignedOut();
  show(byId("sign-in-error"), hasToken() ? refusal.message : "");
  signIn.token.focus();
}

/** @returns {Promise<Reading>} */
async function read() {
  const minutes = Number(span.value);
  const [status, history, events, top] = await Promise.all([getStatus(), getHistory(minutes), readEvents(), getTop()]);
  return {status, history, events, top, minutes};
}

let timer = 0;
// Tells the latest reading from slower, older ones.
let latest = 0;

/** @param {Reading | Error} result */
function take(result) {
  if (result instanceof Unauthorized) return askForToken(result);
  timer = window.setTimeout(refresh, POLL_MS);
  if (!(result instanceof Error)) return draw(result);
  dashboard.classList.add("stale");
  showOutage(result);
}

async function refresh() {
  clearTimeout(timer);
  // Nobody is looking at a hidden tab, and the gateway keeps what it misses.
  if (document.hidden || !signIn.hidden) return;
  const turn = ++latest;
  const result = await read().catch((/** @type {Error} */ error) => error);
  if (turn === latest) take(result);
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(signIn.token.value.trim());
  signIn.reset();
  signIn.hidden = true;
  refresh();
});
signIn.addEventListener("input", () => show(byId("sign-in-error"), ""));
span.addEventListener("change", refresh);
document.addEventListener("visibilitychange", refresh);
// The filter, the order and the pagers draw between readings.
window.addEventListener("error", (event) => showPageErrors([event.error || event.message]));
refresh();
