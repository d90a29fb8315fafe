// The routes that have a breaker or a bulkhead of their own.

import {bindBreaker, breakerInTrouble, showBreaker} from "./breaker.js";
import {isFull, showBulkhead} from "./bulkhead.js";
import {byId, fieldsOf, fromTemplate, show} from "./dom.js";
import {placeOf} from "./files.js";
import {pagedList} from "./list.js";

/** @typedef {import("./actions.js").Actions} Actions */
/** @typedef {import("./types.js").Reading} Reading */
/** @typedef {import("./types.js").Route & {place: string, reading: Reading}} Card */

const NO_BULKHEAD = {enabled: false, active: 0, queued: 0, limit: 0, threads: 0};

/**
 * @param {string} name
 * @param {Actions} actions
 */
function guardCard(name, actions) {
  const fields = fromTemplate("guard");
  show(fields.name, name);
  bindBreaker(fields, "routes", name, actions);

  /** @param {Card} card */
  function update({upstreams, place, breaker, bulkhead, reading}) {
    show(fields.action, `\u2192 ${upstreams.join(", ")}`);
    show(fields.file, place);
    showBulkhead(fields, bulkhead || NO_BULKHEAD);
    if (breaker) return showBreaker(fields, breaker, reading);
    show(fields.breaker, "");
    for (const field of [fields.window, fields.trip]) show(field, "See its upstream", "");
    fields.force.hidden = true;
  }
  return {root: fields.root, update};
}

/**
 * @param {Actions} actions
 * @returns {(reading: Reading) => void}
 */
export function guardsView(actions) {
  const section = fieldsOf(byId("guards"));
  const showCards = pagedList(section, {
    pageSize: 6,
    create: (name) => guardCard(name, actions),
    aliases: ({place, upstreams}) => [place, ...upstreams],
    inTrouble: ({breaker, bulkhead, reading}) =>
      isFull(bulkhead || NO_BULKHEAD) || (breaker !== undefined && breakerInTrouble(breaker, reading)),
  });
  return (reading) => {
    const {routes, files} = reading.status;
    const guarded = routes.filter(({breaker, bulkhead}) => breaker || bulkhead);
    section.root.hidden = guarded.length === 0;
    showCards(guarded.map((route) => ({...route, place: placeOf(files, route.file, route.line), reading})));
  };
}
