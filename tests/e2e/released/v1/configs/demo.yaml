# A tour that needs nothing else running. Edit this file while it is served, and the change applies at once.
#
#   curl localhost:8080/                    two backends take turns
#   curl localhost:8080/users/42            a path parameter becomes a header (add -i to see it)
#   curl 'localhost:8080/limited?[1-8]'     five pass, then 429
#   curl 'localhost:8080/flaky?[1-20]'      failures open the breaker, and the fallback answers
#   curl localhost:9901/metrics
#
# The dashboard is at http://localhost:9901/.

listeners:
  - {name: public, address: 127.0.0.1:8080}
  # These three stand in for your services. Their routes are at the end of the file.
  - {name: blue, address: 127.0.0.1:18081}
  - {name: green, address: 127.0.0.1:18082}
  - {name: flaky, address: 127.0.0.1:18083}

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

  - name: flaky
    match: {prefix: /flaky}
    upstream: flaky
    fallback:
      respond: {status: 200, body: "The flaky backend is resting. This is the fallback.\n"}

  - name: backend-blue
    match: {listeners: [blue]}
    respond: {body: "Hello from blue\n"}

  - name: backend-green
    match: {listeners: [green]}
    respond: {body: "Hello from green\n"}

  - name: backend-flaky
    match: {listeners: [flaky]}
    filters:
      # Lower the percentage, and the breaker closes after its next trial.
      - fault: {status: 503, percent: 80}
    respond: {body: "Hello from the flaky backend\n"}
