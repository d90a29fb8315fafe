// Calls to the admin API. Paths are relative, so that the page also works behind a proxy's prefix.

const TOKEN_KEY = "tidegate-token";
const TIMEOUT_MS = 10000;

export class Unauthorized extends Error {}
export class NoAnswer extends Error {}

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/** @param {string} token */
export function setToken(token) {
  // fetch sends a byte for each character, and the gateway compares UTF-8.
  sessionStorage.setItem(TOKEN_KEY, String.fromCharCode(...new TextEncoder().encode(token)));
}

/**
 * @param {Error} cause
 * @returns {never}
 */
function noAnswer(cause) {
  throw new NoAnswer(`The gateway does not answer (${cause.message}).`);
}

/**
 * @param {string} path
 * @param {object} [body]
 * @param {string} [method]
 */
async function call(path, body, method = body ? "POST" : "GET") {
  const headers = new Headers(body && {"Content-Type": "application/json"});
  if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`);
  const response = await fetch(path, {
    method,
    headers,
    body: JSON.stringify(body),
    cache: "no-store",
    // Debian 12's TypeScript does not know this method yet.
    signal: /** @type {any} */ (AbortSignal).timeout(TIMEOUT_MS),
  }).catch(noAnswer);
  if (response.ok) return JSON.parse(await response.text().catch(noAnswer));
  if (response.status === 401) throw new Unauthorized("The token was refused.");
  const {errors, title} = await response.json().catch(() => ({}));
  throw new Error(errors ? errors.join("\n") : `${response.status} ${title || response.statusText}`);
}

/** @param {string[]} segments */
const pathOf = (...segments) => segments.map(encodeURIComponent).join("/");

/** @type {() => Promise<import("./types.js").Status>} */
export const getStatus = () => call("status");

/** @type {(minutes: number) => Promise<import("./types.js").History>} */
export const getHistory = (minutes) => call(`history?minutes=${minutes}`);

/** @type {(request: object) => Promise<import("./types.js").Explanation>} */
export const explain = (request) => call("explain", request);

/** @type {(owners: "upstreams" | "routes", name: string, force: import("./types.js").Force) => Promise<unknown>} */
export const forceBreaker = (owners, name, force) => call(pathOf(owners, name, "breaker"), {force});

/**
 * @param {{limit: string, key: string, query: Record<string, string>}} asked
 * @param {"GET" | "DELETE"} method
 * @returns {Promise<import("./types.js").Usage>}
 */
export const callUsage = ({limit, key, query}, method) =>
  call(`${pathOf("limits", limit, "keys", key)}?${new URLSearchParams(query)}`, undefined, method);

/** @type {(route: string) => Promise<{purged: number, fleet: boolean}>} */
export const purgeRoute = (route) => call("cache/purge", {route});

/** @type {(upstream: string, address: string, drain: boolean) => Promise<unknown>} */
export const drainEndpoint = (upstream, address, drain) =>
  call(pathOf("upstreams", upstream, "endpoints", address), {drain});
