// Looks up, and resets, what one key of a rate limit has used.

import {callUsage} from "./api.js";
import {byId, element, fieldsOf, show, showChildren} from "./dom.js";
import {message} from "./format.js";

/**
 * In full, since people bill by these.
 * @param {number | null} amount
 */
const exactly = (amount) => (amount === null ? "Unlimited" : amount.toLocaleString("en"));

/** @param {import("./types.js").Usage} usage */
function linesOf({plan, listed, limit, used, remaining, resets_at: resetsAt, previous}) {
  return Object.entries({
    "Consumer": listed === false ? "None of that name in the config" : "",
    "Plan": plan || "",
    "Limit": exactly(limit),
    "Used": exactly(used),
    "Remaining": exactly(remaining),
    "Resets at": new Date(resetsAt).toLocaleString(),
    "Window before": previous === undefined ? "" : exactly(previous),
  }).flatMap(([term, text]) => (text ? [element("dt", term), element("dd", text)] : []));
}

/**
 * @param {import("./actions.js").Actions} actions
 * @returns {(reading: import("./types.js").Reading) => void}
 */
export function usageView(actions) {
  const fields = fieldsOf(byId("usage"));
  const limit = /** @type {HTMLSelectElement} */ (fields.limit);
  const key = /** @type {HTMLInputElement} */ (fields.key);
  let question = 0;

  function readForm() {
    const plan = /** @type {HTMLInputElement} */ (fields.plan).value.trim();
    const byIp = /** @type {HTMLInputElement} */ (fields["by-ip"]).checked;
    return {limit: limit.value, key: key.value, query: {...(plan && {plan}), ...(byIp && {by: "ip"})}};
  }

  // An answer goes as soon as the form changes, so that Reset always means the key that is shown.
  function forget() {
    ++question;
    showAnswer([]);
  }

  /** @type {(lines: HTMLElement[], error?: string) => void} */
  function showAnswer(lines, error = "") {
    showChildren(fields.answer, lines);
    show(fields.error, error);
    fields.reset.hidden = lines.length === 0;
  }

  async function lookUp() {
    const asked = ++question;
    try {
      const usage = await callUsage(readForm(), "GET");
      if (asked === question) showAnswer(linesOf(usage));
    } catch (error) {
      if (asked === question) showAnswer([], message(error));
    }
  }

  fields.form.addEventListener("input", forget);
  fields.form.addEventListener("submit", (event) => {
    event.preventDefault();
    lookUp();
  });
  actions.bind(fields.reset, () => {
    const asked = readForm();
    return {
      what: `The reset of ${asked.key}`,
      async run() {
        if (!confirm(`Reset what ${asked.key} has used of ${asked.limit}?`)) return;
        await callUsage(asked, "DELETE");
        await lookUp();
      },
    };
  });

  return ({status: {limits}}) => {
    const chosen = limits.find(({name}) => name === limit.value) || limits[0];
    fields.root.hidden = !chosen;
    if (!chosen) return;
    if (chosen.name !== limit.value) forget();
    showChildren(limit, limits.map(({name}) => new Option(name, name)));
    if (chosen.name !== limit.value) limit.value = chosen.name;
    key.placeholder = chosen.key;
  };
}
