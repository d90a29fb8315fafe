import {NoAnswer, Unauthorized, explain} from "./api.js";
import {byId, element, fieldsOf, show, showChildren} from "./dom.js";
import {joined, message} from "./format.js";

const fields = fieldsOf(byId("explain"));

/** @param {string} text */
function parseHeaders(text) {
  /** @type {Map<string, string[]>} */
  const headers = new Map();
  for (const line of text.split("\n").filter((each) => each.trim())) {
    const colon = line.indexOf(":");
    if (colon < 1) throw new Error(`Write each header as "Name: value", unlike "${line.trim()}".`);
    // One spelling for each name keeps its values in order.
    const name = line.slice(0, colon).trim().toLowerCase();
    headers.set(name, [...(headers.get(name) || []), line.slice(colon + 1).trim()]);
  }
  return Object.fromEntries(headers);
}

function readRequest() {
  const form = new FormData(/** @type {HTMLFormElement} */ (fields.form));
  const value = (/** @type {string} */ name) => String(form.get(name)).trim();
  return {
    url: value("url"),
    method: value("verb").toUpperCase(),
    headers: parseHeaders(value("headers")),
    listener: value("listener") || undefined,
    client: value("client") || undefined,
  };
}

/** @param {import("./types.js").Explanation} answer */
function describe({route, refusal, action, outcome, upstream, breakers, host, target, filters, rivals}) {
  const isSplit = action === "split" && upstream !== null;
  const steps = filters.map(({type, name, detail, key}, index) =>
    `${index + 1}. ${joined(type, name, detail, key && `key ${key}`)}`);
  const unclosed = breakers.map((breaker) =>
    `${breaker.upstream}: ${breaker.force === "open" ? "forced open" : breaker.state.replace("_", "-")}`);
  return Object.entries({
    "Route": route || "None matches",
    "Refused as": refusal,
    "Action": action !== "upstream" && action,
    [isSplit ? "Weights" : "Answer"]: outcome,
    "Upstream": !isSplit && upstream,
    "Breakers": unclosed.join("\n"),
    "Host": host,
    "Target": target,
    "Filters": steps.join("\n"),
    "Routes that lost": rivals.map((rival) => `${rival.route}: ${rival.why}`).join("\n"),
    "As of": new Date().toLocaleTimeString(),
  }).flatMap(([term, text]) => (text ? [element("dt", term), element("dd", text)] : []));
}

/** @type {(answer: HTMLElement[], error: string) => void} */
function showResult(answer, error) {
  showChildren(fields.answer, answer);
  fields.answer.classList.remove("stale");
  show(fields.error, error);
  fields.hint.hidden = true;
}

/**
 * An answer follows the config and the breakers for as long as the form holds its question.
 * @returns {(reading: import("./types.js").Reading) => void}
 */
export function explainView() {
  let asked = false;
  let unanswered = false;
  let grounds = "";
  // Tells the reply to the latest question from slower, older ones.
  let latest = 0;

  async function ask() {
    const turn = ++latest;
    asked = true;
    unanswered = false;
    try {
      const answer = describe(await explain(readRequest()));
      if (turn === latest) showResult(answer, "");
    } catch (error) {
      if (turn !== latest) return;
      unanswered = error instanceof NoAnswer || error instanceof Unauthorized;
      showResult([], message(error));
    }
  }

  fields.form.addEventListener("submit", (event) => {
    event.preventDefault();
    ask();
  });
  fields.form.addEventListener("input", () => {
    ++latest;
    asked = false;
    show(fields.error, "");
    fields.answer.classList.add("stale");
    fields.hint.hidden = fields.answer.hasChildNodes();
  });
  return ({status: {last_reload: reload, upstreams}}) => {
    const before = grounds;
    grounds = [reload.time, ...upstreams.map(({breaker}) => breaker.state + breaker.force)].join();
    if (asked && (unanswered || grounds !== before)) ask();
  };
}
