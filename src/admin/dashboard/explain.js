import {NoAnswer, Unauthorized, explain} from "./api.js";
import {byId, element, fieldsOf, show, showChildren} from "./dom.js";
import {placeOf} from "./files.js";
import {joined, message} from "./format.js";

/** @typedef {import("./types.js").Explanation} Explanation */

const fields = fieldsOf(byId("explain"));

/** @type {Record<import("./types.js").ChosenBy, string>} */
const CHOICES = {
  lua: "lua: a script names this upstream",
  split_by: "split_by: this key stays on this side",
  split_override: "split_override: the request names this upstream",
  split_failover: "split_failover: the key's own side takes no calls",
};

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
    certificate: value("certificate") || undefined,
  };
}

/**
 * @param {Explanation} answer
 * @param {string[]} files
 */
function describe(answer, files) {
  const {route, refusal, action, outcome, upstream, chosen_by: chosenBy, breakers, host, target, filters} = answer;
  const isSplit = action === "split" && upstream !== null;
  const steps = filters.map(({type, name, detail, key, file, line}, index) =>
    `${index + 1}. ${joined(type, name, detail, key && `key ${key}`, placeOf(files, file, line))}`);
  const rivals = answer.rivals.map((rival) => joined(`${rival.route}: ${rival.why}`, placeOf(files, rival.file)));
  // A split that draws at random has no upstream to name.
  const isCertain = !isSplit || chosenBy !== null;
  const unclosed = breakers.map(({route: owner, upstream: name, force, state}) =>
    `${owner ? `route ${owner}` : name}: ${force === "open" ? "forced open" : state.replace("_", "-")}`);
  return Object.entries({
    "Route": route || "None matches",
    "Description": answer.description,
    "Defined in": placeOf(files, answer.file, answer.line),
    "Refused as": refusal,
    "Action": action !== "upstream" && action,
    [isSplit ? "Weights" : "Answer"]: outcome,
    "Upstream": isCertain && joined(upstream, answer.discovery, placeOf(files, answer.upstream_file)),
    "Chosen by": chosenBy && CHOICES[chosenBy],
    "Breakers": unclosed.join("\n"),
    "Host": host,
    "Target": target,
    "Filters": steps.join("\n"),
    "Routes that lost": rivals.join("\n"),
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
  /** @type {string[]} */
  let files = [];
  // Tells the reply to the latest question from slower, older ones.
  let latest = 0;

  async function ask() {
    const turn = ++latest;
    asked = true;
    unanswered = false;
    try {
      const answer = describe(await explain(readRequest()), files);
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
  return ({status}) => {
    const {last_reload: reload, upstreams, routes} = status;
    files = status.files;
    const before = grounds;
    const states = [...upstreams, ...routes].map(({breaker}) => breaker && breaker.state + breaker.force);
    grounds = [reload.time, ...states].join();
    if (asked && (unanswered || grounds !== before)) ask();
  };
}
