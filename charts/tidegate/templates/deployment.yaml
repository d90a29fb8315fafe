{{- $name := include "tidegate.name" . }}
{{- $gateway := list . "gateway" }}
{{- $repository := required "set image.repository to an image that you built from docker/Dockerfile" .Values.image.repository }}
{{- $scheme := ternary "HTTPS" "HTTP" (hasKey (.Values.config.admin | default dict) "tls") -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "tidegate.metadata" $gateway | nindent 2 }}
spec:
  {{- if not (kindIs "invalid" .Values.replicas) }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- include "tidegate.selector" $gateway | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "tidegate.labels" $gateway | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* A reload cannot apply this key, so a change to it replaces the pods. */}}
        tidegate.dev/workers: {{ .Values.workers | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- /* A drain ends by booking usage in Redis, for up to 3 s. */}}
      terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.timeoutSeconds 5 }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: tidegate
          image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, -c, /etc/tidegate/tidegate.yaml]
          ports:
            - {name: admin, containerPort: {{ .Values.admin.port }}}
            {{- range $portName, $port := .Values.service.ports }}
            {{- $target := add $port $.Values.portOffset }}
            {{- if or (gt $target 65535) (eq $target (int64 $.Values.admin.port)) }}
            {{- fail (printf "service.ports.%s plus portOffset is %d, which is admin.port or over 65535" $portName $target) }}
            {{- end }}
            - {name: {{ quote $portName }}, containerPort: {{ $target }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: admin, scheme: {{ $scheme }}}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: admin, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          {{- with .Values.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            {{- /* Whole folders, since a subPath mount is never updated. */}}
            - {name: config, mountPath: /etc/tidegate, readOnly: true}
            - {name: control-socket, mountPath: /tmp}
            {{- if .Values.admin.tokenSecret }}
            - {name: admin-token, mountPath: /run/secrets/admin, readOnly: true}
            {{- end }}
            {{- if .Values.redis.passwordSecret }}
            - {name: redis-password, mountPath: /run/secrets/redis, readOnly: true}
            {{- end }}
            {{- with .Values.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - {name: control-socket, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
        {{- with .Values.admin.tokenSecret }}
        - {name: admin-token, secret: {secretName: {{ quote . }}, items: [{key: token, path: token}]}}
        {{- end }}
        {{- with .Values.redis.passwordSecret }}
        - {name: redis-password, secret: {secretName: {{ quote . }}, items: [{key: password, path: password}]}}
        {{- end }}
        {{- with .Values.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}{{ toYaml . | nindent 8 }}{{ else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tidegate.selector" $gateway | nindent 14 }}
        {{- end }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
