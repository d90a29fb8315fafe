# Each route is there to put one field or reason in the access log.

listeners:
  - {name: public, address: 127.0.0.1:0}
  - name: secure
    address: 127.0.0.1:0
    tls: {certificates: [{cert: "${CERT}", key: "${KEY}"}]}
admin: {address: 127.0.0.1:0, token: example-token}
server: {workers: 1, watch_config: false, max_connections: 100, trusted_proxies: [127.0.0.1]}
log: {access: access.log}
redis: {url: "redis://${DEAD}"}
consumers:
  acme: {api_keys: [example-key]}
upstreams:
  app: {endpoints: ["${BACKEND}"]}
  narrow: {endpoints: ["${BACKEND}"], bulkhead: {max_concurrent: 1}}
  forced: {endpoints: ["${BACKEND}"]}
  drained: {endpoints: ["${BACKEND}"]}
  not-tls: {endpoints: ["https://${BROKEN}"], retries: off}
  broken: {endpoints: ["${BROKEN}"], retries: off}
  dead: {endpoints: ["${DEAD}"], ejection: off}
routes:
  - {name: app, match: {prefix: /app}, rewrite: {prefix: /}, upstream: app}
  - {name: retried, match: {prefix: /retried}, retries: {max: 1, when: [500]}, upstream: app}
  - {name: fixed, match: {prefix: /fixed}, respond: {body: ok}}
  - {name: moved, match: {prefix: /moved}, redirect: {prefix: /app}}
  - name: keyed
    match: {prefix: /keyed}
    filters: [{api_key: {query: key}}, {rate_limit: {limit: 2, per: 365d, key: consumer}}]
    upstream: app
  - {name: trial, match: {prefix: /trial}, filters: [{rate_limit: {limit: 1, per: 365d, dry_run: true}}], upstream: app}
  - name: shared
    match: {prefix: /shared}
    filters: [{rate_limit: {limit: 1, per: 365d, store: redis, on_store_error: deny}}]
    upstream: app
  - {name: barred, match: {prefix: /barred}, filters: [{ip_filter: {deny: [127.0.0.0/8]}}], upstream: app}
  - {name: small, match: {prefix: /small}, filters: [{max_body: 1}], upstream: app}
  - {name: drill, match: {prefix: /drill}, filters: [{fault: {status: 418}}], upstream: app}
  - {name: asked, match: {prefix: /asked}, filters: [{forward_auth: {upstream: dead}}], upstream: app}
  - {name: hasty, match: {prefix: /hasty}, timeouts: {response: 200ms}, upstream: app}
  - {name: silent, match: {prefix: /silent}, timeouts: {idle: 500ms}, upstream: app}
  - {name: spare, match: {prefix: /spare}, upstream: dead, fallback: {respond: {body: spare}}}
  - {name: narrow, match: {prefix: /narrow}, upstream: narrow}
  - {name: forced, match: {prefix: /forced}, upstream: forced}
  - {name: drained, match: {prefix: /drained}, upstream: drained}
  - {name: not-tls, match: {prefix: /not-tls}, upstream: not-tls}
  - {name: broken, match: {prefix: /broken}, upstream: broken}
  - {name: dead, match: {prefix: /dead}, upstream: dead}
