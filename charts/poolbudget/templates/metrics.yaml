{{- if (.Values.metrics).secure }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolbudget-metrics-auth
  labels:
    {{- include "poolbudget.labels" . | nindent 4 }}
rules:
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: poolbudget-metrics-auth
  labels:
    {{- include "poolbudget.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolbudget-metrics-auth}
{{ include "poolbudget.subject" . }}
---
# For you to bind to whoever scrapes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolbudget-metrics-reader
  labels:
    {{- include "poolbudget.labels" . | nindent 4 }}
rules:
- {nonResourceURLs: [/metrics], verbs: [get]}
{{- end }}
