import {byId, fieldsOf, fromTemplate, show} from "./dom.js";
import {placeOf} from "./files.js";
import {count, counted, joined} from "./format.js";
import {describePlans} from "./limits.js";
import {pagedList} from "./list.js";

/** @typedef {import("./types.js").ConcurrencyLimit & {place: string}} Row */

function limitRow() {
  const fields = fromTemplate("concurrency-limit");
  /** @param {Row} row */
  function update({name, place, limit, key, plans, decisions, keys, in_flight: inFlight}) {
    show(fields.name, name);
    show(fields.file, place);
    show(fields.allowance, joined(`${limit} in flight`, `by ${key}`));
    show(fields.plans, describePlans(plans));
    show(fields.passed, count(decisions.allowed));
    show(fields.over, count(decisions.limited), decisions.limited ? "warn" : "");
    show(fields["in-flight"], count(inFlight));
    show(fields.keys, keys ? `of ${counted(keys, "key")}` : "");
  }
  return {root: fields.root, update};
}

/** @returns {(reading: import("./types.js").Reading) => void} */
export function concurrencyView() {
  const section = fieldsOf(byId("concurrency"));
  const showRows = pagedList(section, {
    pageSize: 10,
    create: limitRow,
    aliases: ({place}) => [place],
    inTrouble: ({decisions}) => decisions.limited > 0,
  });
  return ({status: {concurrency_limits: limits, files}}) => {
    section.root.hidden = limits.length === 0;
    showRows(limits.map((limit) => ({...limit, place: placeOf(files, limit.file)})));
  };
}
