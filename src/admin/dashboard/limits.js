import {drawChart} from "./chart.js";
import {byId, fieldsOf, fromTemplate, show} from "./dom.js";
import {placeOf} from "./files.js";
import {count, joined} from "./format.js";
import {decisionsOf, rateNow, ratesOf, spanCaption} from "./history.js";
import {pagedList} from "./list.js";

/** @typedef {import("./types.js").DecisionCounts} DecisionCounts */
/** @typedef {import("./types.js").Limit & {place: string, history: import("./types.js").History}} Row */

/** @type {Record<string, (counts: DecisionCounts) => number>} */
const COLUMNS = {
  passed: (counts) => counts.allowed + counts.delayed,
  delayed: (counts) => counts.delayed,
  over: (counts) => counts.limited + counts.dry_run,
};

/** @param {import("./types.js").Plans} plans */
export const describePlans = (plans = {}) =>
  joined(...Object.entries(plans).map(([plan, limit]) => `${plan}: ${limit === null ? "unlimited" : limit}`));

function limitRow() {
  const fields = fromTemplate("limit");
  /** @param {Row} row */
  function update({history, ...limit}) {
    const decisions = decisionsOf(history, limit.name);
    const burst = limit.algorithm.endsWith("_bucket") && `burst ${limit.burst}`;
    show(fields.name, limit.name);
    show(fields.kind, joined(limit.algorithm, limit.store));
    show(fields.file, limit.place);
    show(fields.allowance, joined(`${limit.limit} per ${limit.per}`, limit.timezone, burst, `by ${limit.key}`));
    show(fields.plans, describePlans(limit.plans));
    show(fields["dry-run"], limit.dry_run ? "dry run" : "");
    show(fields.keys, count(limit.keys));
    show(fields.evictions, limit.evictions ? `${count(limit.evictions)} evicted since the start` : "");
    for (const [column, measure] of Object.entries(COLUMNS)) {
      const total = measure(decisions);
      show(fields[column], count(total), total && column === "over" ? "warn" : "");
      show(fields[`${column}-now`], total ? `${rateNow(history, measure(decisions.recent))} now` : "");
    }
    const {allowed, delayed, limited, dry_run: dryRun} = decisions.series;
    const all = ratesOf(history, allowed, delayed, limited, dryRun);
    drawChart(fields.chart, history.points, all, ratesOf(history, limited, dryRun));
  }
  return {root: fields.root, update};
}

/** @returns {(reading: import("./types.js").Reading) => void} */
export function limitsView() {
  const section = fieldsOf(byId("limits"));
  const showRows = pagedList(section, {
    pageSize: 10,
    create: limitRow,
    aliases: ({place}) => [place],
    inTrouble: ({name, history}) => COLUMNS.over(decisionsOf(history, name)) > 0,
  });
  return (reading) => {
    const {status, history} = reading;
    show(section.span, spanCaption(reading));
    showRows(status.limits.map((limit) => ({...limit, place: placeOf(status.files, limit.file), history})));
  };
}
