apiVersion: v1
kind: Service
metadata:
  {{- include "tidegate.metadata" (list . "gateway") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "tidegate.selector" (list . "gateway") | nindent 4 }}
  ports:
    {{- range $name, $port := .Values.service.ports }}
    - name: {{ quote $name }}
      port: {{ $port }}
      targetPort: {{ quote $name }}
      {{- with get $.Values.service.nodePorts $name }}
      nodePort: {{ . }}
      {{- end }}
    {{- end }}
  {{- range $key := list "externalTrafficPolicy" "loadBalancerClass" "loadBalancerSourceRanges" }}
  {{- with get $.Values.service $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
