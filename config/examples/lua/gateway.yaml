# Five filters in Lua. `tidegate test -c gateway.yaml` runs the tests at the end.
listeners:
  - address: 127.0.0.1:8080

upstreams:
  orders: {endpoints: ["${ORDERS_ADDR:-127.0.0.1:9001}"]}
  users: {endpoints: ["${USERS_ADDR:-127.0.0.1:9002}"], timeouts: {response: 2s}}
  orders-acme: {endpoints: ["${ACME_ADDR:-127.0.0.1:9003}"]}

routes:
  - name: webhook
    match: {path: /webhook, methods: [POST]}
    filters:
      - lua: {file: verify_webhook.lua, config: {secret: "${HOOK_SECRET:-change-me}"}}
    upstream: orders

  - name: orders
    match: {prefix: /orders}
    filters:
      # The default 10ms would not do for a reply of the whole max_body.
      - lua: {file: remove_fields.lua, cpu: 100ms, config: {fields: [cost_price, supplier]}}
    upstream: orders

  - name: tenants
    match: {prefix: /tenant}
    filters:
      - lua: {file: choose_tenant.lua, config: {upstreams: {acme: orders-acme}}}
    upstream: orders

  - name: summary
    match: {path: "/summary/{id}"}
    filters:
      - lua: join_replies.lua
    respond: {status: 404}

  - name: account
    match: {prefix: /account}
    filters:
      - lua: {file: cached_lookup.lua, config: {seconds: 30}}
      - rate_limit: {key: consumer, limit: 100, per: 1m}
    upstream: orders

tests:
  - name: a webhook without a signature is refused
    request: {method: POST, url: "http://localhost:8080/webhook", body: "{}"}
    expect: {status: 401, upstream: null}
  - name: acme has its own upstream
    request: {url: "http://localhost:8080/tenant/orders", headers: {X-Tenant: acme}}
    expect: {upstream: orders-acme}
  - name: other tenants share one
    request: {url: "http://localhost:8080/tenant/orders", headers: {X-Tenant: initech}}
    expect: {upstream: orders}
