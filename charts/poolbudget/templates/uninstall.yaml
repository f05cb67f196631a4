{{- /*
Runs before anything is deleted. If it cannot run, the uninstall stops with the
operator still in place, and can be repeated. Its rights exist only meanwhile.
*/}}
{{- define "poolbudget.hook" -}}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "poolbudget.metadata" (list . "poolbudget-release") | nindent 2 }}
  {{- include "poolbudget.hook" 0 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolbudget-release
  labels:
    {{- include "poolbudget.labels" . | nindent 4 }}
  {{- include "poolbudget.hook" 0 | nindent 2 }}
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [poolbudget, poolbudget-claims]
  verbs: [delete]
- {apiGroups: [""], resources: [pods], verbs: [list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: poolbudget-release
  labels:
    {{- include "poolbudget.labels" . | nindent 4 }}
  {{- include "poolbudget.hook" 1 | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolbudget-release}
subjects:
- {kind: ServiceAccount, name: poolbudget-release, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "poolbudget.metadata" (list . "poolbudget-release") | nindent 2 }}
  {{- include "poolbudget.hook" 2 | nindent 2 }}
spec:
  backoffLimit: 2
  # Within Helm's default timeout, so that it does not run after Helm has given up.
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels:
        {{- merge (dict "app.kubernetes.io/name" "poolbudget" "app.kubernetes.io/component" "release") .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: poolbudget-release
      restartPolicy: Never
      {{- include "poolbudget.pod" . | nindent 6 }}
      containers:
      - name: release
        {{- include "poolbudget.container" . | nindent 8 }}
        args: [release]
