{{- define "tidegate.tenantRules" -}}
- apiGroups: [""]
  resources: [services, configmaps, secrets]
  verbs: [list, watch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [gateways, httproutes, grpcroutes, backendtlspolicies, referencegrants]
  verbs: [list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [gateways/status, httproutes/status, grpcroutes/status, backendtlspolicies/status]
  verbs: [patch]
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [list, watch]
- apiGroups: [networking.k8s.io]
  resources: [ingresses/status]
  verbs: [patch]
- apiGroups: [tidegate.dev]
  resources: [trafficpolicies]
  verbs: [list, watch]
- apiGroups: [tidegate.dev]
  resources: [trafficpolicies/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "tidegate.clusterRules" -}}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [networking.k8s.io]
  resources: [ingressclasses]
  verbs: [list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [gatewayclasses]
  verbs: [list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [gatewayclasses/status]
  verbs: [patch]
{{- if not .Values.namespaces }}
{{ include "tidegate.tenantRules" . }}
{{- end }}
{{- end }}

{{- define "tidegate.ownRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "tidegate.name" . }}]
  verbs: [get, update]
# RBAC cannot limit `create` to a name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
{{- if and .Values.namespaces (not .Values.publishAddresses) }}
- apiGroups: [""]
  resources: [services]
  resourceNames: [{{ include "tidegate.name" . }}]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{- /* A role and its binding. Takes the root, a name, a namespace or "", and the template of its rules. */}}
{{- define "tidegate.grant" }}
{{- $root := first . }}
{{- $name := index . 1 }}
{{- $namespace := index . 2 }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $name "labels" (include "tidegate.labels" (list $root "gateway") | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- include (last .) $root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "tidegate.name" $root }}, namespace: {{ $root.Release.Namespace | quote }}}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tidegate.metadata" (list . "gateway") | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- include "tidegate.grant" (list . (include "tidegate.clusterName" .) "" "tidegate.clusterRules") }}
{{- include "tidegate.grant" (list . (include "tidegate.name" .) .Release.Namespace "tidegate.ownRules") }}
{{- range .Values.namespaces }}
{{- include "tidegate.grant" (list $ (include "tidegate.clusterName" $) . "tidegate.tenantRules") }}
{{- end }}
