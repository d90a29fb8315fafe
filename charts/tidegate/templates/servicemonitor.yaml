{{- if .Values.serviceMonitor.create -}}
# A Service of its own keeps the admin port off the load balancer.
apiVersion: v1
kind: Service
metadata: {{- include "tidegate.metadata" (list . "admin") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "tidegate.selector" (list . "gateway") | nindent 4 }}
  ports:
    - {name: admin, port: {{ .Values.admin.port }}, targetPort: admin}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "tidegate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "tidegate.labels" (list . "admin") | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "tidegate.selector" (list . "admin") | nindent 6 }}
  endpoints:
    {{- /* Without honorLabels, the operator's own `endpoint` label would displace the gateway's. */}}
    - {{ mustMergeOverwrite (dict "port" "admin" "path" "/metrics" "honorLabels" true) .Values.serviceMonitor.endpoint | toJson }}
{{- end }}
