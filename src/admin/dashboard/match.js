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

/** @type {(kind: string, values?: string | string[]) => string | undefined} */
const anyOf = (kind, values) => values && `${kind} ${[values].flat().join(", ")}`;

/** @param {import("./types.js").Match} match */
export const describeMatch = (match) => joined(
  match.methods && match.methods.join(", "),
  match.hosts && match.hosts.join(", "),
  anyOf("prefix", match.prefix),
  anyOf("starts with", match.starts_with),
  anyOf("path", match.path),
  anyOf("regex", match.regex),
  ...conditions("header", match.headers),
  ...conditions("cookie", match.cookies),
  ...conditions("query", match.query),
  anyOf("client", match.clients),
  anyOf("listener", match.listeners),
) || "any request";
