{{- if and .Values.gateway.create (include "tidegate.hasGatewayApi" .) -}}
{{- if and .Values.namespaces (not (has .Release.Namespace .Values.namespaces)) }}
{{- fail (printf "with gateway.create, namespaces must include %s" .Release.Namespace) }}
{{- end }}
{{- $ports := values .Values.service.ports | toStrings }}
{{- range .Values.gateway.listeners }}
{{- if not (has (toString .port) $ports) }}
{{- fail (printf "the port of the listener %s is not among service.ports" .name) }}
{{- end }}
{{- end -}}
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  {{- include "tidegate.metadata" (list . "gateway") | nindent 2 }}
  {{- with .Values.gateway.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  gatewayClassName: {{ .Values.gatewayClass.name | quote }}
  listeners: {{- toYaml .Values.gateway.listeners | nindent 4 }}
{{- end }}
