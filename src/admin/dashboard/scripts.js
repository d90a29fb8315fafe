import {byId, fieldsOf, fromTemplate, show} from "./dom.js";
import {count, counted, joined} from "./format.js";
import {pagedList} from "./list.js";

/** @typedef {import("./types.js").Script} Script */

/** @param {number} bytes */
const mebibytes = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

/** @param {Record<string, number>} counts */
const listed = (counts) =>
  joined(...Object.entries(counts).map(([name, times]) => times > 0 && `${name} \u00d7 ${count(times)}`));

/** @param {Script} script */
const failuresOf = ({failures}) => Object.values(failures).reduce((sum, times) => sum + times, 0);

function scriptRow() {
  const fields = fromTemplate("lua-script");
  /** @param {Script} script */
  function update(script) {
    const {name, requests, cpu_seconds: cpu, failures, counts, last_failure: last} = script;
    const failed = failuresOf(script);
    show(fields.name, name);
    show(fields.counts, listed(counts));
    show(fields.requests, count(requests));
    show(fields.cpu, requests ? `${count(1e6 * cpu / requests)} \u00b5s` : "");
    show(fields.failed, count(failed), failed ? "bad" : "");
    show(fields.causes, listed(failures));
    show(fields["last-failure"], last ? last.message : "");
    show(fields["last-time"], last ? new Date(last.time).toLocaleString() : "");
  }
  return {root: fields.root, update};
}

/** @returns {(reading: import("./types.js").Reading) => void} */
export function scriptsView() {
  const section = fieldsOf(byId("scripts"));
  const showRows = pagedList(section, {
    pageSize: 10,
    create: scriptRow,
    aliases: () => [],
    inTrouble: (script) => failuresOf(script) > 0,
  });
  return ({status: {lua}}) => {
    section.root.hidden = !lua;
    showRows(lua ? lua.scripts : []);
    if (!lua) return;
    const {keys, bytes, limit, evictions} = lua.shared;
    show(section.memory, joined(
      "Since the start",
      `Lua holds ${mebibytes(lua.memory)}`,
      `shared has ${counted(keys, "key")} in ${mebibytes(bytes)} of ${mebibytes(limit)}`,
      evictions > 0 && `${count(evictions)} evicted`));
  };
}
