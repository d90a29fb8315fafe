{{- if .Values.redis.bundled -}}
{{- $redis := list . "redis" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "tidegate.metadata" $redis | nindent 2 }}
spec:
  replicas: 1
  # Two at once would each count a part of the requests.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "tidegate.selector" $redis | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tidegate.selector" $redis | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: redis
          image: {{ .Values.redis.image | quote }}
          command: [redis-server]
          args:
            - --save
            - ""
            - --maxmemory
            - {{ .Values.redis.maxMemory | quote }}
            - --maxmemory-policy
            - volatile-lru
          {{- with .Values.redis.passwordSecret }}
            - --requirepass
            - $(PASSWORD)
          env:
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: password}}}
          {{- end }}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 2
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          resources: {{- toYaml .Values.redis.resources | nindent 12 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "tidegate.metadata" $redis | nindent 2 }}
spec:
  selector: {{- include "tidegate.selector" $redis | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tidegate.metadata" $redis | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "tidegate.selector" $redis | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "tidegate.selector" (list . "gateway") | nindent 14 }}
      ports:
        - {port: 6379}
{{- end }}
