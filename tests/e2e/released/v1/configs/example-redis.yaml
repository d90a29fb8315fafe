# Limits shared by every gateway that runs this file.

listeners:
  - address: 0.0.0.0:8080

admin:
  address: 127.0.0.1:9901

redis:
  url: ${REDIS_URL:-redis://127.0.0.1:6379/0}
  # In place of url, one of:
  #   cluster: [redis://127.0.0.1:7000, redis://127.0.0.1:7001]
  #   sentinel: {master: main, addresses: [redis://127.0.0.1:26379]}
  timeout: 50ms
  sync_interval: 100ms

upstreams:
  app:
    endpoints: [127.0.0.1:9001]

routes:
  # A small limit that must be exact: each request asks Redis, and none passes while Redis is down.
  - name: login
    match: {path: /login, methods: [POST]}
    filters:
      - rate_limit:
          algorithm: sliding_log
          limit: 5
          per: 1m
          key: ip
          store: redis
          on_store_error: deny
    upstream: app

  # A large limit on a busy route: decided in memory and settled with Redis in the background.
  # While Redis is down, each gateway enforces its share.
  - name: api
    filters:
      - rate_limit:
          algorithm: token_bucket
          limit: 1000
          per: 1s
          burst: 2000
          key: all
          store: redis_sync
          on_store_error: local
    upstream: app
