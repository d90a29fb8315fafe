listeners:
  - address: 0.0.0.0:8443
    tls:
      certificates:
        - {cert: api.pem, key: api.key}
upstreams:
  ledger:
    endpoints: [https://ledger.internal:50051]
    protocol: http2
    tls: {ca: internal-ca.pem}
    health_check: {type: grpc}
routes:
  - name: ledger
    match: {prefix: /bank.v1.Ledger}
    upstream: ledger
