// The page's top bar, and the notice that says why there are no fresh figures.

import {NoAnswer} from "./api.js";
import {byId, show} from "./dom.js";
import {message} from "./format.js";

const BADGES = ["redis", "introspection", "tracing", "kubernetes", "certificates", "memory"];

/** @type {Date | null} */
let lastReading = null;

/** @param {import("./types.js").Reading} reading */
export function showHeader({status: {version, draining, redis, introspection}}) {
  lastReading = new Date();
  show(byId("poll-error"), "");
  show(byId("version"), version);
  show(byId("liveness"), draining ? "Draining" : "Live", draining ? "warn" : "good");
  if (redis) show(byId("redis"), redis.up ? "Redis up" : "Redis down", redis.up ? "good" : "bad");
  else show(byId("redis"), "");
  const failing = introspection.filter((each) => each.failing).map(({server}) => server);
  show(byId("introspection"), failing.length ? `Introspection fails at ${failing.join(", ")}` : "");
}

/** @param {unknown} error */
export function showOutage(error) {
  const silent = error instanceof NoAnswer;
  const what = silent ? message(error) : `Cannot read the gateway's figures (${message(error)}).`;
  const age = lastReading ? ` The figures below are from ${lastReading.toLocaleTimeString()}.` : "";
  show(byId("poll-error"), `${what} Still trying.${age}`);
  show(byId("liveness"), silent ? "No answer" : "No data", "bad");
  for (const id of BADGES) show(byId(id), "");
}

export function showSignedOut() {
  lastReading = null;
  for (const id of ["poll-error", "page-error", "action-error", ...BADGES]) show(byId(id), "");
  show(byId("liveness"), "Signed out", "");
}
