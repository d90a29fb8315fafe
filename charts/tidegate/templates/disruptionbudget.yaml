{{- if .Values.disruptionBudget.create -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "tidegate.metadata" (list . "gateway") | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "tidegate.selector" (list . "gateway") | nindent 6 }}
{{- end }}
