upstreams:
  orders:
    endpoints: [127.0.0.1:9002]
  orders-next:
    endpoints: [127.0.0.1:9003]

routes:
  - name: orders
    description: Orders, with one consumer in twenty on the next release
    match: {hosts: [api.example.com], prefix: /orders}
    filters:
      - use: customer
    split: {orders: 95, orders-next: 5}
    split_by: consumer
    split_override: header:X-Release
    split_failover: true

tests:
  - name: orders need a key
    request: {url: "http://api.example.com/orders"}
    expect: {route: orders, status: 401}
  - name: a caller can ask for the next release
    request: {url: "http://api.example.com/orders", headers: {X-API-Key: example-shop-key, X-Release: orders-next}}
    expect: {upstream: orders-next}
