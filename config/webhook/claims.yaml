# Generated from the chart by "make generate".
---
# Source: poolbudget/templates/claim-webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: poolbudget-claims
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
  annotations:
    admissions.enforcer/disabled: "true"
---
# Source: poolbudget/templates/claim-webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: poolbudget-claims
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
  annotations:
    admissions.enforcer/disabled: "true"
