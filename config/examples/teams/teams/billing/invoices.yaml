upstreams:
  invoices:
    endpoints: [127.0.0.1:9006]

routes:
  - name: invoices
    description: Each consumer's own invoices
    match: {hosts: [billing.example.com], prefix: /invoices}
    filters:
      - use: customer
      # CI has no such variable, and so runs with --no-secrets.
      - request_headers:
          set: {Authorization: "Bearer ${INVOICES_TOKEN}"}
    upstream: invoices

tests:
  - name: invoices need a key
    request: {url: "http://billing.example.com/invoices"}
    expect: {route: invoices, status: 401}
  - name: the invoice service learns who called
    request: {url: "http://billing.example.com/invoices", headers: {X-API-Key: example-acme-key}}
    expect: {upstream: invoices, headers: {X-Consumer: acme, Authorization: {present: true}}}
