# A public API with a free and a paid plan.
#
#   curl -i -H 'X-API-Key: example-free-key' localhost:8080/v1/forecast
#   curl -i -H 'X-API-Key: example-paid-key' localhost:8080/v1/exports
#
# Replace both keys before real use. To hash one: printf %s "$KEY" | sha256sum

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

filters:
  - cors:
      origins: ["https://*.example.com"]
      expose: [Retry-After, RateLimit, RateLimit-Policy]
      max_age: 1h
  - max_body: 1MiB
  - api_key: {header: X-API-Key}
  # Each limit is the free plan, and its overrides are the paying customers.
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
  - request_headers:
      set: {X-Consumer: "{consumer}"}

routes:
  - name: api
    match: {prefix: /v1}
    rewrite: {prefix: /}
    upstream: api

  # For the paid plan only: this route checks the key against its own list, and has a quota of its own.
  - name: exports
    match: {prefix: /v1/exports}
    skip_filters: [api_key, per-second, per-day, request_headers]
    filters:
      - api_key: {allow: [acme]}
      - rate_limit: {key: consumer, limit: 20, per: 1h}
      - request_headers:
          set: {X-Consumer: "{consumer}"}
    upstream: exports

  - name: ping
    match: {path: /ping}
    skip_filters: [api_key, per-second, per-day, request_headers]
    respond: {body: "pong\n"}
