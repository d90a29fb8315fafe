# What the access log is replayed through: routes come and go, and there is a limit of each algorithm.

listeners:
  - {name: public, address: 127.0.0.1:8080}
  - {name: secure, address: 127.0.0.1:8443}
consumers:
  acme: {api_keys: [example-key]}
routes:
  - {name: rest, filters: [{rate_limit: {limit: 3, per: 1d, algorithm: sliding_log}}], respond: {}}
  - {name: app, match: {prefix: /app}, filters: [{rate_limit: {limit: 1, per: 1d, key: [ip, host]}}], respond: {}}
  - {name: writes, match: {prefix: /app, methods: [POST]}, respond: {}}
  - {name: tls, match: {listeners: [secure]}, respond: {}}
  - {name: agents, match: {prefix: /fixed, headers: {User-Agent: {regex: caf.*}}}, respond: {}}
  - {name: canary, match: {prefix: /moved, headers: {X-Canary: "yes"}}, respond: {}}
  - name: keyed
    match: {prefix: /keyed}
    filters: [{api_key: {query: key}}, {rate_limit: {limit: 1, per: 1d, key: consumer, algorithm: fixed_window}}]
    respond: {}
  - name: trial
    match: {prefix: /trial}
    filters: [{rate_limit: {limit: 1, per: 1d, key: path, algorithm: sliding_window}}]
    respond: {}
  - name: broken
    match: {prefix: /broken}
    filters: [{rate_limit: {limit: 1, per: 1d, key: all, algorithm: leaky_bucket}}]
    respond: {}
