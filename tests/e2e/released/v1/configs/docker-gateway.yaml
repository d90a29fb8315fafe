# Both gateways of compose.yaml watch this file.

listeners:
  - address: 0.0.0.0:8080

admin:
  address: 0.0.0.0:9901
  token: ${ADMIN_TOKEN}

redis:
  url: redis://redis:6379/0

upstreams:
  app:
    # The name has an address for each replica, and each is an endpoint.
    endpoints: [backend:8080]
    balancer: least_requests
    health_check: {path: /health, interval: 2s}

routes:
  - name: app
    upstream: app
    fallback:
      respond: {status: 503, body: "No backend is up. This is the fallback.\n"}

  - name: limited
    match: {prefix: /limited}
    filters:
      - rate_limit: {algorithm: sliding_log, limit: 10, per: 1m, key: all, store: redis}
    upstream: app
