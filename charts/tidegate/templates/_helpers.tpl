{{/* Short enough for a suffix such as "-admin". */}}
{{- define "tidegate.name" -}}
{{- $name := ternary .Release.Name (printf "%s-tidegate" .Release.Name) (contains "tidegate" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 57 | trimSuffix "-" -}}
{{- end }}

{{/* For RBAC objects outside the release's namespace, where two releases of one name could meet. */}}
{{- define "tidegate.clusterName" -}}
{{ include "tidegate.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "tidegate.selector" -}}
app.kubernetes.io/name: tidegate
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "tidegate.labels" -}}
{{- $root := first . -}}
{{ include "tidegate.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ $root.Chart.Name }}-{{ $root.Chart.Version }}
{{- end }}

{{/* Takes the root and a component. The gateway's own objects have no suffix. */}}
{{- define "tidegate.metadata" -}}
{{- $root := first . -}}
name: {{ include "tidegate.name" $root }}{{ if ne (last .) "gateway" }}-{{ last . }}{{ end }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- include "tidegate.labels" . | nindent 2 }}
{{- end }}

{{- define "tidegate.hasGatewayApi" -}}
{{- if .Capabilities.APIVersions.Has "gateway.networking.k8s.io/v1/GatewayClass" }}true{{ end -}}
{{- end }}
