# A public API with a free and a paid plan.
#
#   curl -i -H 'X-API-Key: example-free-key' localhost:8080/v1/forecast
#   curl -i -H 'X-API-Key: example-paid-key' localhost:8080/v1/exports
#   tidegate test -c public-api.yaml
#
# Replace both keys before real use, and have the tests read the new ones from variables.
# To hash one: printf %s "$KEY" | sha256sum

listeners:
  - address: 0.0.0.0:8080

admin:
  address: 127.0.0.1:9901

consumers:
  hobbyist:
    api_keys: ["sha256:1a978782b7860779b7f2f4d4351a4989283633cf9d0a740ee193980a5685f898"]
  acme:
    # List a second key to rotate without a gap.
    api_keys: ["sha256:50caf929fba120c48edb730c0e630fd9e3d628e16a6dade635b9733be1ce2aa4"]

upstreams:
  api:
    endpoints: [127.0.0.1:9001, 127.0.0.1:9002]
    balancer: least_latency
    health_check: {path: /health}
    timeouts: {response: 5s}
  exports:
    endpoints: [127.0.0.1:9003]
    bulkhead: {max_concurrent: 8, queue: 32, queue_timeout: 5s}

filter_sets:
  # Each limit is the free plan, and its overrides are the paying customers.
  plans:
    - rate_limit:
        name: per-second
        key: consumer
        limit: 5
        per: 1s
        overrides: {acme: 200}
    - rate_limit:
        name: per-day
        algorithm: fixed_window
        key: consumer
        limit: 1000
        per: 1d
        overrides: {acme: 1000000}

filters:
  - cors:
      origins: ["https://*.example.com"]
      expose: [Retry-After, RateLimit, RateLimit-Policy]
      max_age: 1h
  - max_body: 1MiB
  - {id: auth, api_key: {header: X-API-Key}}
  - {id: quota, use: plans}

# These run after a route's own filters, so they see whoever was identified there. A request with no
# consumer loses the header, so no client can send its own.
filters_after:
  - request_headers:
      set: {X-Consumer: "{consumer}"}

routes:
  - name: api
    match: {prefix: /v1}
    rewrite: {prefix: /}
    upstream: api

  - name: exports
    description: For the paid plan only, with a quota of its own
    match: {prefix: /v1/exports}
    # Each takes the place of the top-level entry with its id.
    filters:
      - {id: auth, api_key: {allow: [acme]}}
      - {id: quota, rate_limit: {key: consumer, limit: 20, per: 1h}}
    upstream: exports

  - name: ping
    match: {path: /ping}
    public: true
    skip_filters: [auth, quota]
    respond: {body: "pong\n"}

  - name: status
    description: The API's own health, for anyone
    match: {path: /status}
    public: true
    skip_filters: [auth, quota]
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
  - name: a forged X-Consumer is replaced
    request: {url: "http://localhost:8080/v1/forecast", headers: {X-API-Key: example-free-key, X-Consumer: acme}}
    expect: {upstream: api, headers: {X-Consumer: hobbyist}}
  - name: a forged X-Consumer is replaced on a route with its own auth
    request: {url: "http://localhost:8080/v1/exports", headers: {X-API-Key: example-paid-key, X-Consumer: hobbyist}}
    expect: {upstream: exports, headers: {X-Consumer: acme}}
  - name: a forged X-Consumer is removed on a public route
    request: {url: "http://localhost:8080/status", headers: {X-Consumer: acme}}
    expect: {upstream: api, target: /health, consumer: null, headers: {X-Consumer: null}}
  - name: ping needs no key
    request: {url: "http://localhost:8080/ping"}
    expect: {route: ping, status: 200}
