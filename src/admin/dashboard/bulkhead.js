// The bulkhead's part of an upstream's or a route's card.

import {show} from "./dom.js";
import {joined} from "./format.js";

/** @typedef {import("./dom.js").Fields} Fields */
/** @typedef {import("./types.js").Bulkhead} Bulkhead */

/** @type {(fields: Fields, bulkhead: Bulkhead) => void} */
export function showBulkhead(fields, {enabled, active, queued, limit, threads}) {
  const pool = threads > 0 && `threads: ${threads}`;
  const use = joined(`${active} of ${limit} slots`, queued > 0 && `${queued} queued`, pool);
  show(fields.bulkhead, enabled ? use : "Off");
  fields.slots.hidden = !enabled;
  fields.slots.dataset.tone = active >= limit ? "bad" : "";
  fields.slots.setAttribute("value", String(active / (limit || 1)));
  fields.slots.setAttribute("aria-label", use);
}

/** @param {Bulkhead} bulkhead */
export const isFull = ({enabled, active, limit}) => enabled && active >= limit;
