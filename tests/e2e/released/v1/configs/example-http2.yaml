# HTTP/2 from clients and to upstreams. Each side has its own version, and the gateway translates.
#
# Listeners need no setting: a plain one takes HTTP/2 by prior knowledge, and one with TLS offers it by ALPN.
#   curl --http2-prior-knowledge localhost:8080/search

listeners:
  - address: 0.0.0.0:8080

admin:
  address: 127.0.0.1:9901

upstreams:
  search:
    endpoints: [127.0.0.1:9001, 127.0.0.1:9002]
    # Requests share pooled connections, but each one is balanced by itself.
    protocol: http2
    balancer: least_requests
  legacy:
    endpoints: [127.0.0.1:9003]

routes:
  - name: search
    match: {prefix: /search}
    upstream: search

  - name: legacy
    upstream: legacy
