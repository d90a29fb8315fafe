upstreams:
  search:
    endpoints: [127.0.0.1:9004, 127.0.0.1:9005]
    # The balancer still comes from the defaults.
    timeouts: {response: 1s}

routes:
  - name: search
    description: Catalogue search, for anyone
    match: {hosts: [api.example.com], prefix: /search, methods: [GET, HEAD]}
    public: true
    filters:
      - rate_limit: {name: search, limit: 10, per: 1s}
    upstream: search

tests:
  - name: search needs no key
    request: {url: "http://api.example.com/search?q=kettle"}
    expect: {upstream: search, target: "/search?q=kettle"}
  - name: a forged X-Consumer does not reach search
    request: {url: "http://api.example.com/search", headers: {X-Consumer: acme}}
    expect: {upstream: search, headers: {X-Consumer: null}}
