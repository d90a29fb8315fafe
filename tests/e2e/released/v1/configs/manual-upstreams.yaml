listeners:
  - address: 127.0.0.1:8080
upstreams:
  carts:
    endpoints:
      - 10.0.1.5:9000
      - {address: "carts.internal:9000", weight: 2}
    balancer: {type: consistent_hash, key: "cookie:cart", set_cookie: true}
    health_check: {path: /ready}
    retries: {when: [connect, reset, 503]}
routes:
  - name: carts
    upstream: carts
