listeners:
  - address: 0.0.0.0:8080
admin:
  address: 0.0.0.0:9901
  token: ${file:/run/secrets/tidegate/admin-token}
server:
  trusted_proxies: [10.20.0.0/24]   # the load balancer, and not the whole cluster
  drain_delay: 5s                   # until the pod has left its Service
  drain_timeout: 20s
upstreams:
  app:
    endpoints: [app-headless.default.svc.cluster.local:8080]
    balancer: least_requests
routes:
  - name: app
    upstream: app
