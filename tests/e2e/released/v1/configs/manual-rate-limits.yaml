listeners:
  - address: 127.0.0.1:8080
redis:
  url: redis://127.0.0.1:6379
upstreams:
  search: {endpoints: [127.0.0.1:9001]}
routes:
  - name: search
    filters:
      - rate_limit: {name: per-client, limit: 10, per: 1s, burst: 30}
      - rate_limit: {name: overall, limit: 2000, per: 1s, key: all, store: redis_sync}
    upstream: search
