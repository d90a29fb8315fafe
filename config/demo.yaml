# A tour of the gateway. Edit this file while it is served, and the change applies at once.
#
#   curl localhost:8080/                    two backends take turns
#   curl localhost:8080/users/42            a path parameter becomes a header (add -i to see it)
#   curl 'localhost:8080/limited?[1-8]'     five pass, then 429
#   curl 'localhost:8080/flaky?[1-20]'      failures open the breaker, and the fallback answers
#   curl -i 'localhost:8080/tides{,,}'      a slow miss, then hits (--compressed asks for the small copy)
#   curl localhost:9901/metrics
#
# The dashboard is at http://localhost:9901/.
#
# scripts/run starts the backends too. Without it, first run `tidegate run -c demo-backends.yaml`.

listeners:
  - {name: public, address: 127.0.0.1:8080}

admin:
  address: 127.0.0.1:9901

upstreams:
  hello:
    endpoints: [127.0.0.1:18081, 127.0.0.1:18082]
    balancer: round_robin
  flaky:
    endpoints: [127.0.0.1:18083]
    breaker: {min_requests: 5, error_percent: 50, open_for: 3s}
    bulkhead: {max_concurrent: 20}

routes:
  - name: hello
    upstream: hello

  - name: user
    match:
      path: /users/{id}
    filters:
      - request_headers:
          set: {X-User-Id: "{id}"}
      - response_headers:
          set: {X-User-Id: "{id}"}
    upstream: hello

  - name: limited
    match: {prefix: /limited}
    filters:
      - rate_limit: {limit: 5, per: 10s, key: ip}
    upstream: hello

  - name: tides
    match: {prefix: /tides}
    filters:
      - cache: {ttl: 30s, stale_if_error: 5m}
      # The default, 1KiB, is more than this reply has.
      - compress: {min_size: 256}
    upstream: hello

  - name: flaky
    match: {prefix: /flaky}
    upstream: flaky
    fallback:
      respond: {status: 200, body: "The flaky backend is resting. This is the fallback.\n"}
