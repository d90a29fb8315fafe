// The breaker's part of an upstream's or a route's card.

import {forceBreaker} from "./api.js";
import {show} from "./dom.js";
import {count, counted, joined, period} from "./format.js";
import {spanOf} from "./history.js";

/** @typedef {import("./dom.js").Fields} Fields */
/** @typedef {import("./types.js").Breaker} Breaker */
/** @typedef {import("./types.js").Reading} Reading */

/** @type {import("./types.js").Force[]} */
const FORCES = ["auto", "open", "closed"];

/** @type {Record<Breaker["state"], import("./dom.js").Tone>} */
const TONES = {closed: "", half_open: "warn", open: "bad"};

/**
 * @param {Fields} fields
 * @param {"upstreams" | "routes"} owners
 * @param {string} name
 * @param {import("./actions.js").Actions} actions
 */
export function bindBreaker(fields, owners, name, actions) {
  const owner = owners === "routes" ? `route ${name}` : name;
  fields.force.setAttribute("aria-label", `Breaker of ${owner}`);
  for (const choice of FORCES) {
    actions.bind(fields[choice], () => ({
      what: `The change to the breaker of ${owner}`,
      async run() {
        if (choice !== "open" || confirm(`Refuse every call to ${owner}?`)) await forceBreaker(owners, name, choice);
      },
    }));
  }
}

/** @param {Breaker} breaker */
const isTripped = ({state, force}) => force === "auto" && state !== "closed";

/**
 * The last trip, if it still holds or began in the span.
 * @type {(breaker: Breaker, reading: Reading) => Breaker["last_trip"]}
 */
function tripToShow(breaker, {minutes}) {
  const trip = breaker.last_trip;
  return trip && (isTripped(breaker) || trip.seconds_ago <= minutes * 60) ? trip : null;
}

/** @type {(fields: Fields, breaker: Breaker, reading: Reading) => void} */
function showTrip(fields, breaker, reading) {
  const trip = tripToShow(breaker, reading);
  if (!trip) return show(fields.trip, `None in the last ${spanOf(reading)}`, "");
  const when = `${period(trip.seconds_ago)} ago${breaker.state === "closed" ? ", closed since" : ""}`;
  const why = joined(`${count(trip.failures)} of ${counted(trip.requests, "call")} failed`, trip.cause);
  const others = breaker.trips > 1 && `${count(breaker.trips)} trips since the start`;
  show(fields.trip, `${joined(when, others)}\n${why}`, isTripped(breaker) ? "bad" : "");
}

/** @param {Breaker} breaker */
function describeWindow({enabled, state, force, failures, requests}) {
  if (!enabled) return force === "auto" ? "Off" : "Off, but the force holds";
  if (force === "closed") return "Lets every call through";
  if (state !== "closed") return state === "open" ? "Refuses calls" : "Lets trials through";
  // It counts only its failure_statuses, so this can differ from the calls that failed.
  return `${count(failures)} of ${count(requests)} in its window count as failed`;
}

/** @type {(fields: Fields, breaker: Breaker, reading: Reading) => void} */
export function showBreaker(fields, breaker, reading) {
  const {enabled, state, force} = breaker;
  if (force !== "auto") show(fields.breaker, `Forced ${force}`, force === "open" ? "bad" : "warn");
  else show(fields.breaker, enabled ? `Breaker ${state.replace("_", "-")}` : "", TONES[state]);
  show(fields.window, describeWindow(breaker));
  showTrip(fields, breaker, reading);
  // A force outlasts `breaker: off`, and must still be released.
  fields.force.hidden = !enabled && force === "auto";
  for (const choice of FORCES) fields[choice].setAttribute("aria-pressed", String(choice === force));
}

/** @type {(breaker: Breaker, reading: Reading) => boolean} */
export const breakerInTrouble = (breaker, reading) =>
  breaker.state !== "closed" || breaker.force !== "auto" || tripToShow(breaker, reading) !== null;
