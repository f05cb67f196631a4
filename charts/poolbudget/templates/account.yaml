{{- define "poolbudget.subject" -}}
subjects:
- {kind: ServiceAccount, name: poolbudget, namespace: {{ .Release.Namespace | quote }}}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "poolbudget.metadata" (list . "poolbudget") | nindent 2 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: poolbudget
  labels:
    {{- include "poolbudget.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolbudget}
{{ include "poolbudget.subject" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "poolbudget.metadata" (list . "poolbudget") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: poolbudget}
{{ include "poolbudget.subject" . }}
{{- range prepend .Values.databaseNamespaces .Release.Namespace | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: poolbudget-databases
  namespace: {{ quote . }}
  labels:
    {{- include "poolbudget.labels" $ | nindent 4 }}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [get]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: poolbudget-databases
  namespace: {{ quote . }}
  labels:
    {{- include "poolbudget.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: poolbudget-databases}
{{ include "poolbudget.subject" $ }}
{{- end }}
