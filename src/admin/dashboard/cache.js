// The response cache: what it holds, and how each route's requests fared.

import {purgeRoute} from "./api.js";
import {byId, fieldsOf, fromTemplate, show} from "./dom.js";
import {placeOf} from "./files.js";
import {count, counted, joined, percent, size} from "./format.js";
import {pagedList} from "./list.js";

/** @typedef {import("./actions.js").Actions} Actions */
/** @typedef {import("./types.js").CacheCounts} CacheCounts */
/** @typedef {{name: string, place: string, requests: CacheCounts}} Row */

/** @param {CacheCounts} counts */
const hitsOf = ({hit, stale, collapsed}) => hit + stale + collapsed;

/** @param {CacheCounts} counts */
const lookupsOf = (counts) => hitsOf(counts) + counts.revalidated + counts.miss;

/**
 * @param {string} name
 * @param {Actions} actions
 * @param {HTMLElement} outcome Says what the last purge did.
 */
function routeRow(name, actions, outcome) {
  const fields = fromTemplate("cached-route");
  show(fields.name, name);
  fields.purge.setAttribute("aria-label", `Purge ${name}`);

  async function purge() {
    if (!confirm(`Purge every stored reply of ${name}? Its upstream will get the requests that they answer.`)) return;
    show(outcome, "");
    const {purged, fleet} = await purgeRoute(name);
    const others = fleet ? ", and told the other gateways" : "";
    const done = `Purged ${counted(purged, "entry", "entries")} of ${name} on this gateway${others}`;
    show(outcome, joined(done, new Date().toLocaleTimeString()));
  }
  actions.bind(fields.purge, () => ({what: `The purge of ${name}`, run: purge}));

  /** @param {Row} row */
  function update({place, requests}) {
    show(fields.file, place);
    show(fields.ratio, percent(hitsOf(requests), lookupsOf(requests)));
    for (const result of /** @type {const} */ (["hit", "stale", "collapsed", "revalidated", "miss", "bypass"])) {
      show(fields[result], count(requests[result]));
    }
  }
  return {root: fields.root, update};
}

/**
 * @param {import("./dom.js").Fields} section
 * @param {import("./types.js").Cache} cache
 */
function showTotals(section, {bytes, max_size: maxSize, entries, evictions, purged, routes}) {
  const hits = routes.reduce((sum, {requests}) => sum + hitsOf(requests), 0);
  const lookups = routes.reduce((sum, {requests}) => sum + lookupsOf(requests), 0);
  show(section["total-ratio"], percent(hits, lookups));
  show(section.lookups, `of ${counted(lookups, "lookup")}`);
  show(section.bytes, size(bytes));
  show(section["max-size"], `of ${size(maxSize)}`);
  section.use.setAttribute("value", String(bytes / (maxSize || 1)));
  show(section.entries, count(entries));
  show(section.evictions, count(evictions));
  show(section.purged, count(purged));
}

/**
 * @param {Actions} actions
 * @returns {(reading: import("./types.js").Reading) => void}
 */
export function cacheView(actions) {
  const section = fieldsOf(byId("cache"));
  const showRows = pagedList(section, {
    pageSize: 10,
    create: (name) => routeRow(name, actions, section.outcome),
    aliases: ({place}) => [place],
    inTrouble: () => false,
  });
  return ({status: {cache, routes, files}}) => {
    section.root.hidden = !cache;
    if (!cache) return showRows([]);
    showTotals(section, cache);
    const places = new Map(routes.map(({name, file, line}) => [name, placeOf(files, file, line)]));
    showRows(cache.routes.map(({route, requests}) => ({name: route, place: places.get(route) || "", requests})));
  };
}
