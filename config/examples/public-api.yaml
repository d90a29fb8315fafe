# A public API with three plans, a monthly quota to bill by, and no customer in another's way.
#
#   curl -i -H 'X-API-Key: example-free-key' localhost:8080/v1/forecast
#   curl -i -H 'X-API-Key: example-paid-key' localhost:8080/v1/exports
#   curl localhost:9901/limits/monthly/keys/acme
#   tidegate test -c public-api.yaml
#
# Replace both keys before real use, and have the tests read the new ones from variables.
# To hash one: printf %s "$KEY" | sha256sum

listeners:
  - address: 0.0.0.0:8080

admin:
  address: 127.0.0.1:9901

consumers:
  # With no plan, a consumer gets each limit's own figure.
  hobbyist:
    api_keys: ["sha256:1a978782b7860779b7f2f4d4351a4989283633cf9d0a740ee193980a5685f898"]
  acme:
    plan: pro
    # To rotate without a gap, list a second key and give this one an `expires`. The log shows each key's id.
    api_keys:
      - {id: first, key: "sha256:50caf929fba120c48edb730c0e630fd9e3d628e16a6dade635b9733be1ce2aa4"}
  globex:
    plan: enterprise
    api_keys: []

upstreams:
  api:
    endpoints: [127.0.0.1:9001, 127.0.0.1:9002]
    balancer: least_latency
    health_check: {path: /health}
    timeouts: {response: 5s}

filter_sets:
  plans:
    - rate_limit: {name: per-second, key: consumer, limit: 5, per: 1s, plans: {pro: 200, enterprise: 2000}}
    - concurrency_limit: {name: in-flight, key: consumer, limit: 2, plans: {pro: 20, enterprise: 100}}
    # To bill by it, add `store: redis` and a `redis` block, so that the count outlasts a restart.
    - rate_limit:
        name: monthly
        key: consumer
        limit: 10000
        per: month
        timezone: UTC
        plans: {pro: 1000000, enterprise: unlimited}

filters:
  - cors:
      origins: ["https://*.example.com"]
      expose: [Retry-After, RateLimit, RateLimit-Policy]
      max_age: 1h
  - max_body: 1MiB
  - id: auth
    any_of: [api_key, {api_key: {scheme: Bearer}}]

# These run after a route's own filters, so a request that a route forbids costs no quota. A request with no
# consumer loses the headers, so no client can send its own.
filters_after:
  - use: plans
  - request_headers:
      set: {X-Consumer: "{consumer}", X-Plan: "{plan}"}

routes:
  - name: api
    match: {prefix: /v1}
    rewrite: {prefix: /}
    upstream: api

  - name: exports
    description: Slow, and for paying customers only
    match: {prefix: /v1/exports}
    filters:
      - require: {plans: [pro, enterprise]}
      - concurrency_limit: {key: consumer, limit: 2}
    rewrite: {prefix: /exports}
    timeouts: {response: 60s}
    # Exports that time out open this breaker, and leave the rest of the API alone.
    breaker: {window: 5m}
    bulkhead: {max_concurrent: 8, queue: 32, queue_timeout: 5s}
    upstream: api

  - name: ping
    match: {path: /ping}
    public: true
    skip_filters: [auth, plans]
    respond: {body: "pong\n"}

  - name: status
    description: The API's own health, for anyone
    match: {path: /status}
    public: true
    skip_filters: [auth, plans]
    rewrite: {path: /health}
    upstream: api

tests:
  - name: the API needs a key
    request: {url: "http://localhost:8080/v1/forecast"}
    expect: {status: 401, reason: unauthorized}
  - name: the upstream learns who called, and not the key
    request: {url: "http://localhost:8080/v1/forecast", headers: {X-API-Key: example-free-key}}
    expect: {upstream: api, target: /forecast, headers: {X-Consumer: hobbyist, X-API-Key: null}}
  - name: the free plan has no exports
    request: {url: "http://localhost:8080/v1/exports", headers: {X-API-Key: example-free-key}}
    expect: {route: exports, status: 403}
  - name: a forged consumer and plan do not reach the upstream
    request:
      url: "http://localhost:8080/v1/forecast"
      headers: {X-API-Key: example-free-key, X-Consumer: acme, X-Plan: pro}
    expect: {upstream: api, plan: null, headers: {X-Consumer: hobbyist, X-Plan: null}}
  - name: a paid plan has exports, also with its key as a bearer token
    request: {url: "http://localhost:8080/v1/exports", headers: {Authorization: Bearer example-paid-key}}
    expect: {route: exports, upstream: api, consumer: acme, plan: pro, headers: {Authorization: null}}
  - name: a forged X-Consumer is removed on a public route
    request: {url: "http://localhost:8080/status", headers: {X-Consumer: acme}}
    expect: {upstream: api, target: /health, consumer: null, headers: {X-Consumer: null}}
  - name: ping needs no key
    request: {url: "http://localhost:8080/ping"}
    expect: {route: ping, status: 200}
