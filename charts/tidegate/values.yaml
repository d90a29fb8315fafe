# No image is published. Build one with `docker build -f docker/Dockerfile -t REPOSITORY:TAG .`, and push it to a
# registry that the cluster can reach.
image:
  repository: ""
  tag: ""                   # default: the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

fullnameOverride: ""
replicas: 2
workers: 2                  # `auto` follows the CPU limit, and without one takes all the node's CPUs

# The namespaces to serve; default: all. The gateway's account may list the Secrets of each, since RBAC cannot narrow
# that to the TLS ones that it asks for.
namespaces: []

# Two releases in one cluster need different controllers and class names.
controller: tidegate.dev/gateway

# This and `gateway` are left out while the cluster lacks the Gateway API's CRDs. `helm template` sees no cluster, so
# give it `--api-versions gateway.networking.k8s.io/v1/GatewayClass`.
gatewayClass:
  create: true
  name: tidegate

# A Gateway in the release's namespace. Each listener's port must be one of the Service's.
gateway:
  create: false
  annotations: {}
  listeners:
    - name: http
      protocol: HTTP
      port: 80
      allowedRoutes: {namespaces: {from: All}}

ingressClass:
  create: true
  name: tidegate
  default: false            # also serve Ingresses that name no class

# The pod may not bind ports below 1024, so it listens on each port plus this.
portOffset: 8000

service:
  type: LoadBalancer
  ports:                    # Ingresses are served on `http` and `https`
    http: 80
    https: 443
  nodePorts: {}             # by the names above
  annotations: {}
  externalTrafficPolicy: "" # Local keeps the client's address
  loadBalancerClass: ""
  loadBalancerSourceRanges: []

# The addresses to write to the status of Gateways and Ingresses; default: the Service's.
publishAddresses: []

admin:
  port: 9901
  # A Secret whose key `token` opens the dashboard and the rest of the admin API. Without one, the port gives only
  # probes and metrics.
  tokenSecret: ""

drain:
  delaySeconds: 5           # serve on until the pod has left the Service and its load balancer
  timeoutSeconds: 20        # for open requests

# For limits that all replicas share, with `store: redis` or `redis_sync`. Set `url` or `bundled`.
redis:
  url: ""                   # redis://HOST:6379, or rediss://
  passwordSecret: ""        # a Secret with the key `password`, for either kind
  bundled: false            # one pod with no disk, so its restart resets the counts
  image: redis:7-alpine
  maxMemory: 96mb
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 192Mi}

# Merged into the gateway's config file. A change reloads the pods without a restart.
# A key that another value here sets, such as server.workers, is refused.
config: {}

serviceMonitor:
  create: false             # needs the Prometheus Operator's CRDs
  labels: {}
  endpoint:                 # further keys of its endpoint
    interval: 30s

disruptionBudget:
  create: true
  maxUnavailable: 1

serviceAccount:
  annotations: {}

resources:
  requests: {cpu: 100m, memory: 128Mi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}

# For the variables and files that `config` names.
env: []
volumes: []
volumeMounts: []

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []   # default: over nodes, where possible
