// Reads figures out of the gateway's history.

import {period, rate} from "./format.js";

/** @typedef {import("./types.js").History} History */
/** @typedef {import("./types.js").Reading} Reading */

const NO_SERIES = {requests: [], failed: []};
const NO_REQUESTS = {requests: 0, failed: 0, fallbacks: 0, statuses: {}, errors: {}, p50: null, p90: null, p99: null};
const NO_CALLS = {requests: 0, failed: 0, retries: 0};
const NO_DECISIONS = {allowed: 0, delayed: 0, limited: 0, dry_run: 0};

/**
 * A name such as "constructor" must not find what every object inherits.
 * @type {<Value>(byName: Record<string, Value | undefined>, name: string) => Value | undefined}
 */
const own = (byName, name) => (Object.prototype.hasOwnProperty.call(byName, name) ? byName[name] : undefined);

/** @type {(history: History, route: string) => import("./types.js").Traffic} */
export const trafficOf = ({routes}, route) =>
  own(routes, route) || {...NO_REQUESTS, recent: NO_REQUESTS, series: NO_SERIES};

/** @type {(history: History, upstream: string) => import("./types.js").Calls} */
export const callsOf = ({upstreams}, upstream) =>
  own(upstreams, upstream) || {...NO_CALLS, recent: NO_CALLS, series: NO_SERIES};

/** @type {(history: History, limit: string) => import("./types.js").Decisions} */
export const decisionsOf = ({limits}, limit) => own(limits, limit) ||
  {...NO_DECISIONS, recent: NO_DECISIONS, series: {allowed: [], delayed: [], limited: [], dry_run: []}};

/**
 * The number of replies with a 4xx.
 * @param {import("./types.js").TrafficCounts} traffic
 */
export const refusedOf = ({statuses}) =>
  Object.entries(statuses).reduce((sum, [status, times]) => sum + (status.startsWith("4") ? times : 0), 0);

/** @type {(history: History, recentCount: number) => string} */
export const rateNow = (history, recentCount) => rate(recentCount / Math.max(1, history.recent_seconds));

/**
 * The sum of some series, as a rate for each point.
 * @param {History} history
 * @param {number[][]} series
 */
export function ratesOf({points}, ...series) {
  const counts = points.map((_, index) => series.reduce((sum, each) => sum + (each[index] || 0), 0));
  // The last point may be an instant wide. Alone, one request would make it a spike.
  const tail = Math.max(0, points.length - 2);
  const tailCount = counts.slice(tail).reduce((sum, each) => sum + each, 0);
  const tailSeconds = points.slice(tail).reduce((sum, point) => sum + point.seconds, 0);
  return points.map(({seconds}, index) =>
    (index < tail ? counts[index] / seconds : tailCount / Math.max(1, tailSeconds)));
}

/**
 * History is kept in steps, so a full span is only about as long as was asked for.
 * @param {Reading} reading
 */
export function spanOf({history, minutes}) {
  const step = Math.max(...history.points.map((point) => point.seconds));
  return period(history.seconds + step < minutes * 60 ? history.seconds : minutes * 60);
}

/** @param {Reading} reading */
export function spanCaption(reading) {
  const seconds = reading.history.recent_seconds;
  // Its length swings with the steps, and the caption should not.
  const recent = seconds < 10 ? seconds : 10 * Math.round(seconds / 10);
  return `Last ${spanOf(reading)}; \u201cnow\u201d is the last ${period(recent)}`;
}
