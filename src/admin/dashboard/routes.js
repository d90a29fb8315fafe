import {errorBadges} from "./badges.js";
import {drawChart} from "./chart.js";
import {discoveryInTrouble, showDiscovery} from "./discovery.js";
import {byId, fieldsOf, fromTemplate, show, showChildren} from "./dom.js";
import {placeOf} from "./files.js";
import {count, counted, joined, latency} from "./format.js";
import {rateNow, ratesOf, refusedOf, spanCaption, trafficOf} from "./history.js";
import {pagedList} from "./list.js";
import {describeMatch} from "./match.js";

/** @typedef {import("./types.js").Traffic} Traffic */

/**
 * @typedef {object} Row
 * @property {string} name Empty for the requests that had no route.
 * @property {string} match
 * @property {string} action
 * @property {string} description
 * @property {string} place
 * @property {number} priority
 * @property {number} failovers
 * @property {import("./types.js").Discovery | null} [discovery]
 * @property {Traffic} traffic
 * @property {import("./types.js").History} history
 */

const NO_ROUTE = "(no route)";

/** @type {Record<string, (traffic: Traffic) => number>} */
const RANKS = {
  busiest: (traffic) => traffic.requests,
  failing: (traffic) => traffic.failed,
  refusing: refusedOf,
  slowest: (traffic) => traffic.p99 || 0,
  file: () => 0,
};

function routeRow() {
  const fields = fromTemplate("route");
  /** @param {Row} row */
  function update({name, match, action, description, place, priority, failovers, discovery, traffic, history}) {
    const {recent, series} = traffic;
    /** @type {(field: string, total: number, lately: number, tone: import("./dom.js").Tone) => void} */
    function showCount(field, total, lately, tone) {
      show(fields[field], count(total), total ? tone : "");
      show(fields[`${field}-now`], total ? `${rateNow(history, lately)} now` : "");
    }
    show(fields.name, name || NO_ROUTE);
    show(fields.action, action);
    show(fields.description, description);
    show(fields.match, joined(match, priority !== 0 && `priority ${priority}`));
    show(fields.file, place);
    show(fields.failovers, failovers ? `${counted(failovers, "failover")} since the start` : "");
    showDiscovery(fields.discovery, discovery);
    showCount("requests", traffic.requests, recent.requests, "");
    showCount("refused", refusedOf(traffic), refusedOf(recent), "warn");
    showCount("failed", traffic.failed, recent.failed, "bad");
    show(fields.p50, latency(traffic.p50));
    show(fields.p90, latency(traffic.p90));
    show(fields.p99, latency(traffic.p99));
    show(fields["p99-now"], recent.p99 === null ? "" : `${latency(recent.p99)} now`);
    drawChart(fields.chart, history.points, ratesOf(history, series.requests), ratesOf(history, series.failed));
    showChildren(fields.errors, errorBadges(traffic));
  }
  return {root: fields.root, update};
}

/** @param {import("./types.js").Route} route */
function actionOf({action, upstreams}) {
  if (action === "services") return `\u2192 ${counted(upstreams.length, "service")}`;
  return upstreams.length ? `\u2192 ${upstreams.join(", ")}` : action;
}

/** @type {(reading: import("./types.js").Reading) => Row[]} */
function rowsOf({status, history}) {
  /** @type {(name: string, match: string) => Row} */
  const row = (name, match) => ({
    name, match, action: "", description: "", place: "", priority: 0, failovers: 0,
    history, traffic: name ? trafficOf(history, name) : history.unrouted,
  });
  const inForce = new Set(status.routes.map(({name}) => name));
  return [
    ...status.routes.map((route) => ({
      ...row(route.name, describeMatch(route.match)),
      action: actionOf(route),
      discovery: route.discovery,
      description: route.description || "",
      place: placeOf(status.files, route.file, route.line),
      priority: route.priority,
      failovers: route.failovers || 0,
    })),
    // A rollback may remove the very route that failed.
    ...Object.keys(history.routes).filter((name) => !inForce.has(name))
      .map((name) => row(name, "no longer in the config")),
    ...(history.unrouted.requests ? [row("", "unmatched or malformed")] : []),
  ];
}

/** @param {Row} row */
const inTrouble = ({traffic, discovery}) => discoveryInTrouble(discovery) ||
  traffic.failed + refusedOf(traffic) + traffic.fallbacks > 0 || Object.keys(traffic.errors).length > 0;

/** @returns {(reading: import("./types.js").Reading) => void} */
export function routesView() {
  const section = fieldsOf(byId("routes"));
  const order = /** @type {HTMLSelectElement} */ (section.order);
  const showRows = pagedList(section, {
    pageSize: 15,
    create: routeRow,
    aliases: ({name, match, action, description, place}) => (name ? [match, action, description, place] : [NO_ROUTE]),
    inTrouble,
  });
  /** @type {Row[]} */
  let rows = [];

  function draw() {
    const ranked = rows.map((row) => ({row, rank: RANKS[order.value](row.traffic)}));
    showRows(ranked.sort((a, b) => b.rank - a.rank).map(({row}) => row));
  }

  order.addEventListener("change", draw);
  return (reading) => {
    show(section.span, spanCaption(reading));
    rows = rowsOf(reading);
    draw();
  };
}
