{{- define "tidegate.config" -}}
{{- $name := include "tidegate.name" . -}}
admin:
  address: ":{{ .Values.admin.port }}"
  {{- if .Values.admin.tokenSecret }}
  token: ${file:/run/secrets/admin/token}
  {{- end }}
server:
  workers: {{ .Values.workers }}
  drain_delay: {{ .Values.drain.delaySeconds }}s
  drain_timeout: {{ .Values.drain.timeoutSeconds }}s
discovery:
  kubernetes: {}
kubernetes:
  controller: {{ .Values.controller | quote }}
  ingress_class: {{ .Values.ingressClass.name | quote }}
  {{- with .Values.namespaces }}
  namespaces: {{ toJson . }}
  {{- end }}
  port_offset: {{ .Values.portOffset }}
  ingress_ports: {{ pick .Values.service.ports "http" "https" | toJson }}
  publish:
    {{- with .Values.publishAddresses }}
    addresses: {{ toJson . }}
    {{- else }}
    service: {{ .Release.Namespace }}/{{ $name }}
    {{- end }}
  lease: {{ .Release.Namespace }}/{{ $name }}
{{- with .Values.redis }}
{{- if and .url .bundled }}{{ fail "set redis.url or redis.bundled, not both" }}{{ end }}
{{- if or .url .bundled .passwordSecret }}
redis:
  {{- if or .url .bundled }}
  url: {{ .url | default (printf "redis://%s-redis.%s.svc:6379" $name $.Release.Namespace) | quote }}
  {{- end }}
  {{- if .passwordSecret }}
  password: ${file:/run/secrets/redis/password}
  {{- end }}
{{- end }}
{{- end }}
{{- end -}}

apiVersion: v1
kind: ConfigMap
metadata: {{- include "tidegate.metadata" (list . "gateway") | nindent 2 }}
data:
  tidegate.yaml: |
    {{- mustMergeOverwrite (include "tidegate.config" . | fromYaml) .Values.config | toYaml | nindent 4 }}
