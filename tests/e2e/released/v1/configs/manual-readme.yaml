listeners:
  - address: 127.0.0.1:8080
upstreams:
  app:
    endpoints: [127.0.0.1:9001, 127.0.0.1:9002]
routes:
  - name: all
    upstream: app
