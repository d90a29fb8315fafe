# What the release's own configs leave out, with values other than the defaults.

x-note: ignored
listeners:
  - {name: plain, address: 127.0.0.1:8080, allow_half_close: yes}
  - {name: balanced, address: 127.0.0.1:8081, proxy_protocol: TRUE}
server:
  workers: 1
  zone: east
  trusted_proxies: 10.0.0.0/8
  watch_config: no
  max_connections: 100
  max_header_size: 16KB
  header_timeout: 1.5s
  idle_timeout: 1m30s
  drain_timeout: 250ms
log: {level: INFO, access: off}
redis:
  sentinel: {master: main, addresses: ["redis://127.0.0.1:26379"]}
  username: gateway
  password: ${REDIS_SECRET}
  tls: {ca: ca.pem, server_name: redis.internal, cert: client.pem, key: client.key}
  timeout: 1s
  prefix: edge
  sync_interval: 5ms
consumers:
  "007": {api_keys: example-key, password: "${AGENT_PASSWORD}"}
upstreams:
  ring:
    endpoints: [{address: 127.0.0.1:9001, weight: 3, zone: east}, {address: 127.0.0.1:9002, weight: 0}]
    dns_refresh: 1m
    pool: {max_idle: 0, idle_timeout: 1d}
    balancer: {type: Consistent_Hash, key: [host, "query:user"], virtual_nodes: 10, max_load: 1.25}
    slow_start: 30s
    health_check: {path: /up, host: probe.internal, interval: 1h, timeout: 1s, healthy_after: 3, unhealthy_after: 4}
    ejection: {connect_failures: 1, errors: 2, duration: 3s, max_duration: 4s, max_percent: 12.5}
    timeouts: {connect: 1s, response: 9s, attempt: 3s, idle: 20s}
    retries: {max: 3, when: [timeout, 5xx, 429], budget_percent: 5, max_body: 1MB, non_idempotent: true}
    breaker:
      {window: 1m, min_requests: 2, error_percent: 0.5, open_for: 1s, trials: 2, slow_call: 1s, failure_statuses: 5xx,
       count_rejections: true}
    bulkhead: {max_concurrent: 9, queue: 8, queue_timeout: 7ms, threads: 1, adaptive: true}
  bare:
    endpoints: 127.0.0.1:9003
    balancer: maglev
    health_check: {type: tcp}
    ejection: off
    retries: off
    breaker: off
    bulkhead: off
  grpc:
    endpoints: [https://127.0.0.1:9004]
    protocol: http2
    tls: {verify: false}
    balancer: {type: hash, key: path}
    health_check: {type: grpc, service: shop.v1.Orders}
  shadow: {endpoints: [127.0.0.1:9005], balancer: random}
routes:
  - name: matched
    match:
      hosts: "*.example.com"
      regex: /items/(?P<id>\d+)
      methods: get
      headers: {X-A: "1.10", X-B: {regex: b+}, X-C: {present: false}}
      query: {a: {exact: "007"}, b: {present: true}}
    rewrite: {path: "/v2/{id}", host: items.internal}
    timeouts: {connect: 2s, attempt: off}
    retries: {when: connect, max_body: 1KiB, budget_percent: 1}
    filters:
      - cors: {origins: https://app.example.com, methods: [PUT], headers: [X-A], credentials: true}
      - ip_filter: {allow: [127.0.0.0/8, "2001:db8::/32"], deny: 127.0.0.9}
      - api_key: {header: X-Key, query: key, forward: true}
      - rate_limit: {algorithm: leaky_bucket, limit: 5, per: 1s, burst: 9, cost: 2, key: "param:id", max_keys: 10}
      - rate_limit: {algorithm: sliding_window, limit: 5, per: 1h, headers: false, dry_run: true}
      - request_headers: {add: {X-Who: "{consumer} {client_ip} {route} {header.X-A} {query.a}"}, remove: X-B}
      - response_headers: {add: {X-Served: "{route}"}, remove: [Server]}
      - mirror: {upstream: shadow, percent: 2.5}
    split: {ring: 3, bare: 1}
    fallback: {upstream: grpc, statuses: [429, 5xx]}
  - name: password
    match: {prefix: /password}
    filters: [{basic_auth: {realm: Staff, allow: "007"}}, {max_body: {size: 1GB}}, {fault: {delay: 1ms}}]
    respond: {status: 202, headers: {X-A: b}}
  - name: token
    match: {prefix: /token}
    filters:
      - jwt: {secret: "${TOKEN_SECRET}", require: {scope: read}, leeway: 0s}
      - jwt: {public_key: public.pem}
      - jwt: {jwks_file: jwks.json, issuer: [a, b], audience: [c, d]}
      - forward_auth: {upstream: shadow, path: /allow, copy_headers: X-User}
    redirect: {status: 302, host: login.example.com, path: /in}
