{{- if and .Values.gatewayClass.create (include "tidegate.hasGatewayApi" .) -}}
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: {{ .Values.gatewayClass.name | quote }}
  labels: {{- include "tidegate.labels" (list . "gateway") | nindent 4 }}
spec:
  controllerName: {{ .Values.controller | quote }}
{{- end }}
