listeners:
  - address: 127.0.0.1:8080
upstreams:
  api: {endpoints: [127.0.0.1:9001]}
filters:
  - cors: {origins: [https://app.example.com]}
  - jwt:
      jwks_url: https://login.example.com/jwks.json
      issuer: https://login.example.com/
      audience: api
  - rate_limit: {limit: 600, per: 1m, key: consumer}
  - request_headers:
      set: {X-User: "{consumer}"}
  - max_body: 5MiB
routes:
  - name: api
    upstream: api
