// The state of a discovery source, in words.

import {show} from "./dom.js";
import {counted, joined, period} from "./format.js";

/** @typedef {import("./types.js").Discovery} Discovery */

/** @param {Discovery | null | undefined} discovery */
export const discoveryInTrouble = (discovery) => !!discovery && (discovery.state !== "ok" || discovery.skipped > 0);

/**
 * @param {HTMLElement} place
 * @param {Discovery | null | undefined} discovery
 */
export function showDiscovery(place, discovery) {
  if (!discovery) return show(place, "");
  const {target, state, age_seconds: age, restored, error, skipped, warning} = discovery;
  show(place, joined(
    target,
    state === "ok" ? `answered ${period(age)} ago` : `no answer for ${period(age)}`,
    error,
    restored && "serving from the state file",
    skipped > 0 && `${counted(skipped, "instance")} skipped`,
    warning,
  ), state === "failing" ? "bad" : discoveryInTrouble(discovery) ? "warn" : "");
}
