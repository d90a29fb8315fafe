// Puts a route's `match` into words.

import {joined} from "./format.js";

/** @typedef {import("./types.js").Condition} Condition */

/** @type {(condition: Condition) => string} */
function demand(condition) {
  if ("exact" in condition) return `= ${condition.exact}`;
  if ("regex" in condition) return `~ ${condition.regex}`;
  return condition.present ? "present" : "absent";
}

/** @type {(kind: string, byName?: Record<string, Condition>) => string[]} */
const conditions = (kind, byName = {}) =>
  Object.entries(byName).map(([name, condition]) => `${kind} ${name} ${demand(condition)}`);

/** @param {import("./types.js").Match} match */
export const describeMatch = ({methods, hosts, prefix, path, regex, headers, query, listeners}) => joined(
  methods && methods.join(", "),
  hosts && hosts.join(", "),
  prefix && `prefix ${prefix}`,
  path && `path ${path}`,
  regex && `regex ${regex}`,
  ...conditions("header", headers),
  ...conditions("query", query),
  listeners && `listener ${listeners.join(", ")}`,
) || "any request";
