// The admin API's replies, for the type checker. Text that is absent is null, never "".

/**
 * What the views draw.
 * @typedef {object} Reading
 * @property {Status} status
 * @property {History} history
 * @property {GatewayEvent[]} events Oldest first.
 * @property {Top} top
 * @property {number} minutes How much history was asked for.
 */

/**
 * @typedef {object} Status
 * @property {number} generation
 * @property {string} version
 * @property {boolean} draining
 * @property {number} connections
 * @property {string[]} needs_restart Keys whose new values are not in force.
 * @property {{ok: boolean, errors: string[], warnings: string[], notes: string[], time: string}} last_reload
 * @property {string[]} files The main file, then those that it includes.
 * @property {Route[]} routes
 * @property {Limit[]} limits
 * @property {ConcurrencyLimit[]} concurrency_limits
 * @property {{server: string, failing: boolean}[]} introspection
 * @property {Cache | null} cache
 * @property {Compression[] | null} compression
 * @property {Lua | null} lua
 * @property {Upstream[]} upstreams
 * @property {{up: boolean} | null} redis
 * @property {Tracing | null} tracing
 * @property {Cluster | null} kubernetes
 * @property {{certificates: Certificate[]} | null} acme
 * @property {Memory} memory
 */

/**
 * @typedef {object} Certificate
 * @property {string} name
 * @property {string | null} expires Null while there is none.
 * @property {string | null} error
 * @property {string | null} storage_error
 */

/**
 * @typedef {object} Memory
 * @property {number | null} limit
 * @property {number} used
 * @property {"none" | "trimming" | "shedding" | "refusing"} pressure
 * @property {number} shed_connections Since the gateway started.
 */

/**
 * @typedef {object} Cluster
 * @property {boolean} synced
 * @property {string | null} error
 * @property {number} faulty
 * @property {{object: string, message: string}[]} faults
 */

/**
 * @typedef {object} Tracing
 * @property {string} collector
 * @property {string} protocol
 * @property {number} sample A percentage.
 * @property {number} exported Spans since the gateway started, as for `dropped`.
 * @property {number} dropped
 * @property {number} queued_bytes
 * @property {string | null} error
 */

/**
 * @typedef {object} Route
 * @property {string} name
 * @property {string | null} description
 * @property {string} file
 * @property {number} line
 * @property {number} priority
 * @property {Match} match
 * @property {"upstream" | "split" | "services" | "respond" | "redirect"} action
 * @property {string[]} upstreams
 * @property {Side[]} [split]
 * @property {Discovery | null} [discovery] Only with `services`.
 * @property {number} [failovers] Since the gateway started. Only with `split_failover`.
 * @property {Breaker} [breaker] Only if it has its own, as for `bulkhead`.
 * @property {Bulkhead} [bulkhead]
 */

/**
 * Since the gateway started.
 * @typedef {object} ReplyTotals
 * @property {Record<string, number>} responses By class, from "1xx" to "5xx".
 * @property {number} response_seconds Their sum.
 * @property {number} [failures] An endpoint's attempts that got no response.
 * @property {number} [cuts] An endpoint's responses that it cut off after their head.
 */

/** @typedef {ReplyTotals & {upstream: string, weight: number}} Side */

/**
 * @typedef {object} Match
 * @property {string[]} [hosts]
 * @property {string | string[]} [prefix]
 * @property {string | string[]} [starts_with]
 * @property {string | string[]} [path]
 * @property {string} [regex]
 * @property {string[]} [methods]
 * @property {Record<string, Condition>} [headers]
 * @property {Record<string, Condition>} [cookies]
 * @property {Record<string, Condition>} [query]
 * @property {string[]} [clients]
 * @property {string[]} [listeners]
 */

/** @typedef {{exact: string} | {regex: string} | {present: boolean}} Condition */

/**
 * @typedef {object} Limit
 * @property {string} name
 * @property {string} file
 * @property {string} algorithm
 * @property {string} key
 * @property {number} limit
 * @property {string} per
 * @property {string} [timezone]
 * @property {Plans} [plans]
 * @property {number} burst
 * @property {string} store
 * @property {boolean} dry_run
 * @property {number} keys
 * @property {number} evictions Since the gateway started.
 */

/** @typedef {Record<string, number | null> | undefined} Plans Null is unlimited. */

/**
 * @typedef {object} ConcurrencyLimit
 * @property {string} name
 * @property {string} file
 * @property {string} key
 * @property {number} limit
 * @property {Plans} [plans]
 * @property {number} keys
 * @property {number} in_flight
 * @property {{allowed: number, limited: number}} decisions Since the gateway started.
 */

/**
 * @typedef {object} Usage
 * @property {string | null} plan
 * @property {boolean} [listed] Whether the consumer in the key is one of the config's.
 * @property {number | null} limit Null is unlimited.
 * @property {number} used
 * @property {number | null} remaining
 * @property {string} resets_at
 * @property {number} [previous]
 */

/** @typedef {{enabled: boolean, active: number, queued: number, limit: number, threads: number}} Bulkhead */

/**
 * @typedef {object} Upstream
 * @property {string} name
 * @property {string} file
 * @property {string} balancer
 * @property {Breaker} breaker
 * @property {Bulkhead} bulkhead
 * @property {Endpoint[]} endpoints May be empty.
 * @property {{name: string, error: string}[]} unresolved
 * @property {Discovery | null} discovery
 * @property {string | null} sticky The cookie's name.
 * @property {number} hedges Since the gateway started, as for `hedges_won`.
 * @property {number} hedges_won
 */

/**
 * @typedef {object} Discovery
 * @property {string} target
 * @property {"waiting" | "ok" | "failing"} state
 * @property {number} age_seconds
 * @property {boolean} restored
 * @property {string | null} error
 * @property {number} skipped
 * @property {string | null} warning
 */

/**
 * @typedef {object} Breaker
 * @property {boolean} enabled
 * @property {"closed" | "open" | "half_open"} state
 * @property {Force} force It holds even while the breaker is not enabled.
 * @property {number} requests In its rolling window, as is `failures`.
 * @property {number} failures
 * @property {number} trips Since the gateway started.
 * @property {{requests: number, failures: number, seconds_ago: number, cause: string | null} | null} last_trip
 */

/** @typedef {"auto" | "open" | "closed"} Force */

/** @typedef {EndpointState & ReplyTotals} Endpoint */

/**
 * @typedef {object} EndpointState
 * @property {string} address
 * @property {string | null} name The host name that gave the address.
 * @property {number} weight
 * @property {string | null} zone
 * @property {number} tier
 * @property {"available" | "unprobed" | "ejected" | "unhealthy" | "drained"} state
 * @property {boolean} available
 * @property {string | null} cause Of the last change of state, however long ago.
 * @property {number} in_flight
 */

/**
 * Whatever counted nothing in the span is absent.
 * @typedef {object} History
 * @property {number} seconds The span that is covered.
 * @property {number} recent_seconds The span of each `recent`.
 * @property {Point[]} points Oldest first. A series has a value for each.
 * @property {Traffic & {series: {p99: (number | null)[]}}} all
 * @property {Traffic} unrouted
 * @property {Record<string, Traffic | undefined>} routes
 * @property {Record<string, Calls | undefined>} upstreams
 * @property {Record<string, Decisions | undefined>} limits
 */

/** @typedef {{end: number, seconds: number, connections: number}} Point */

/**
 * @typedef {object} TrafficCounts
 * @property {number} requests
 * @property {number} failed Answered with a 5xx.
 * @property {number} fallbacks
 * @property {Record<string, number>} statuses
 * @property {Record<string, number>} errors By reason.
 * @property {number | null} p50 In seconds.
 * @property {number | null} p90
 * @property {number | null} p99
 */

/** @typedef {TrafficCounts & {recent: TrafficCounts, series: {requests: number[], failed: number[]}}} Traffic */

/** @typedef {{requests: number, failed: number, retries: number}} CallCounts */
/** @typedef {CallCounts & {recent: CallCounts, series: {requests: number[], failed: number[]}}} Calls */

/** @typedef {"allowed" | "delayed" | "limited" | "dry_run"} Decision */
/** @typedef {Record<Decision, number>} DecisionCounts */
/** @typedef {DecisionCounts & {recent: DecisionCounts, series: Record<Decision, number[]>}} Decisions */

/**
 * @typedef {object} Cache
 * @property {number} bytes
 * @property {number} max_size
 * @property {number} entries
 * @property {number} evictions
 * @property {number} purged
 * @property {{route: string, requests: CacheCounts}[]} routes
 */

/** @typedef {Record<"hit" | "miss" | "stale" | "revalidated" | "collapsed" | "bypass", number>} CacheCounts */

/**
 * The work done in one encoding. A cached reply counts once, however often it is sent.
 * @typedef {object} Compression
 * @property {string} encoding
 * @property {number} replies
 * @property {number} bytes_in
 * @property {number} bytes_out
 */

/**
 * @typedef {object} Lua
 * @property {number} memory Bytes, of all workers.
 * @property {{keys: number, bytes: number, limit: number, evictions: number}} shared
 * @property {Script[]} scripts
 */

/**
 * @typedef {object} Script
 * @property {string} name
 * @property {number} requests
 * @property {number} cpu_seconds
 * @property {Record<string, number>} failures By cause.
 * @property {Record<string, number>} counts
 * @property {{time: string, message: string} | null} last_failure
 */

/** @typedef {"split_by" | "split_override" | "split_failover" | "lua"} ChosenBy */

/**
 * @typedef {object} Explanation
 * @property {string | null} route
 * @property {string | null} description
 * @property {string | null} file
 * @property {number | null} line
 * @property {Route["action"] | null} action
 * @property {string | null} upstream Of a split that draws at random, the likeliest.
 * @property {string | null} upstream_file
 * @property {string | null} discovery Where its endpoints come from.
 * @property {ChosenBy | null} chosen_by Null unless the request settles a split, or a script chooses.
 * @property {string | null} target
 * @property {string | null} host
 * @property {string | null} outcome A split's weights, or the gateway's own answer.
 * @property {string | null} refusal
 * @property {{upstream: string, route?: string, state: "open" | "half_open", force: Force}[]} breakers
 * @property {{route: string, why: string, file: string}[]} rivals
 * @property {{type: string, detail: string, file: string, line: number, name?: string, key?: string}[]} filters
 */

/**
 * @typedef {object} GatewayEvent
 * @property {number} id Begins again at 1 after a restart.
 * @property {string} time
 * @property {string} kind
 * @property {"info" | "warn" | "error"} level
 * @property {string} message
 */

/** @typedef {{requests: number, refused: number, errors: number}} TopCounts */
/** @typedef {"clients" | "consumers" | "paths"} TopList */
/** @typedef {Record<TopList, (TopCounts & {key: string})[]>} TopLists */
/** @typedef {TopCounts & TopLists & {seconds: number, max_undercount: Record<TopList, TopCounts>}} Top */

/**
 * A line of the access log, with both heads and every try. It may have other members too.
 * @typedef {object} TapLine
 * @property {string} time
 * @property {string} request_id
 * @property {string | null} [trace_id]
 * @property {string | null} listener
 * @property {string} client
 * @property {string | null} consumer
 * @property {string | null} method Null if the request was malformed, as for the next three.
 * @property {string | null} host
 * @property {string | null} target
 * @property {string | null} protocol
 * @property {number} status
 * @property {number} bytes_in
 * @property {number} bytes_out
 * @property {number} duration_ms
 * @property {number} upstream_ms
 * @property {string | null} route
 * @property {string | null} upstream
 * @property {string | null} endpoint
 * @property {number} attempts
 * @property {string | null} reason
 * @property {string | null} error
 * @property {string} [fallback]
 * @property {string} [stale_for]
 * @property {Record<string, string>} [request_headers]
 * @property {Record<string, string>} [response_headers]
 * @property {Try[]} [tries]
 */

/**
 * @typedef {object} Try
 * @property {string | null} upstream
 * @property {string | null} endpoint
 * @property {string | null} filter The one that made the call.
 * @property {boolean} hedge
 * @property {boolean} cancelled
 * @property {number} start_ms After the request's arrival.
 * @property {number} duration_ms
 * @property {number | null} connect_ms
 * @property {number | null} status
 * @property {string | null} reason
 * @property {string | null} error
 */

export {};
