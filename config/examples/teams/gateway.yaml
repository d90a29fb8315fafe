# What holds for every team. Each team's routes, upstreams and tests are under teams/.

listeners:
  - address: 0.0.0.0:8080

admin:
  address: 127.0.0.1:9901

# A team's routes must stay within its hosts and prefixes, and cannot skip this file's filters.
include:
  - consumers.yaml
  - {files: teams/shop/*.yaml, hosts: [api.example.com], prefixes: [/cart, /orders]}
  - {files: teams/search/*.yaml, hosts: [api.example.com], prefixes: [/search]}
  - {files: teams/billing/*.yaml, hosts: [billing.example.com]}

defaults:
  upstream:
    balancer: least_requests
    timeouts: {response: 5s}

# A consumer has one allowance for all the routes that use this set, whichever team owns them.
filter_sets:
  customer:
    - api_key
    - rate_limit: {name: plan, key: consumer, limit: 20, per: 1s, overrides: {acme: 200}}

filters:
  - max_body: 10MiB

# A request with no consumer loses the header, so no client can send its own.
filters_after:
  - request_headers:
      set: {X-Consumer: "{consumer}"}

errors:
  - content_type: application/json
    body: '{"error": "{reason}", "status": {status}, "request": "{request_id}"}'

tests:
  - name: a path that no team owns gets the shared error
    request: {url: "http://api.example.com/"}
    expect: {route: null, status: 404, headers: {Content-Type: application/json}}
