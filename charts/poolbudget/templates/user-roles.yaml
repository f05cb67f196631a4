apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolbudget-claims-view
  labels:
    {{- include "poolbudget.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- {apiGroups: [poolbudget.io], resources: [poolclaims], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolbudget-claims-edit
  labels:
    {{- include "poolbudget.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- {apiGroups: [poolbudget.io], resources: [poolclaims], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
---
# Bound to nobody: a budget's status names the workloads of every namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolbudget-budgets-reader
  labels:
    {{- include "poolbudget.labels" . | nindent 4 }}
rules:
- {apiGroups: [poolbudget.io], resources: [databasebudgets], verbs: [get, list, watch]}
# By these the plugin tells whether a status is current.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [poolbudget], verbs: [list]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [poolbudget], verbs: [get]}
