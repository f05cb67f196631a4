apiVersion: v1
kind: Namespace
metadata:
  name: poolbudget-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
