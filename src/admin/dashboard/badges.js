// What went wrong with some requests, as badges.

import {element} from "./dom.js";
import {count} from "./format.js";

/** @typedef {import("./types.js").TrafficCounts} TrafficCounts */

const CLIENT_REASONS = new Set([
  "bad_request", "client_timeout", "client_closed", "body_too_large", "header_too_large",
  "unauthorized", "forbidden", "no_route", "rate_limited", "concurrency_limited",
]);

/** @type {(label: string, times: number, tone: import("./dom.js").Tone) => HTMLElement} */
function badge(label, times, tone) {
  const made = element("span", `${label} \u00d7 ${count(times)}`, tone);
  made.className = "badge";
  return made;
}

/** @param {Record<string, number>} counts */
const commonestFirst = (counts) => Object.entries(counts).sort((a, b) => b[1] - a[1]);

/** @type {(traffic: TrafficCounts, firstDigit: "4" | "5") => HTMLElement[]} */
export const statusBadges = ({statuses}, firstDigit) => commonestFirst(statuses)
  .filter(([status]) => status.startsWith(firstDigit))
  .map(([status, times]) => badge(status, times, firstDigit === "4" ? "warn" : "bad"));

/**
 * A status may come from an upstream. A reason is the gateway's own.
 * @param {TrafficCounts} traffic
 */
export const errorBadges = (traffic) => [
  ...statusBadges(traffic, "5"),
  ...statusBadges(traffic, "4"),
  ...commonestFirst(traffic.errors)
    .map(([reason, times]) => badge(reason, times, CLIENT_REASONS.has(reason) ? "warn" : "bad")),
  ...(traffic.fallbacks ? [badge("fallback", traffic.fallbacks, "")] : []),
];
