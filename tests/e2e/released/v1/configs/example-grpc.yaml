# gRPC services, balanced call by call. A method's path is /PACKAGE.SERVICE/METHOD.
# The gateway's own refusals reach the client as a grpc-status, and the breaker judges calls by theirs.

listeners:
  - address: 0.0.0.0:8080

admin:
  address: 127.0.0.1:9901

upstreams:
  orders:
    endpoints: [127.0.0.1:50051, 127.0.0.1:50052]
    protocol: http2
    balancer: least_requests
    health_check: {type: grpc, interval: 5s}
    timeouts: {response: 5s}
    bulkhead: {max_concurrent: 1000}

routes:
  - name: orders
    match: {prefix: /shop.v1.Orders}
    filters:
      - rate_limit: {limit: 200, per: 1s, key: "header:x-tenant"}
    upstream: orders

  # Every gRPC call is a POST, so one that was sent is retried only where a route allows it.
  - name: get-order
    match: {path: /shop.v1.Orders/GetOrder}
    retries: {max: 2, non_idempotent: true}
    upstream: orders

  # A stream may stay quiet for long, even before its first message.
  - name: watch-orders
    match: {path: /shop.v1.Orders/WatchOrders}
    timeouts: {response: 1h, idle: 1h}
    upstream: orders
