listeners:
  - address: 127.0.0.1:8080
upstreams:
  reviews:
    endpoints: [127.0.0.1:9001]
    breaker: {error_percent: 30, slow_call: 2s}
    bulkhead: {max_concurrent: 50, queue: 100, queue_timeout: 200ms}
routes:
  - name: reviews
    upstream: reviews
    fallback:
      statuses: [5xx]
      respond: {headers: {Content-Type: application/json}, body: "[]"}
