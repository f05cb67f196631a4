{{- /* The operator fills these in. They have no webhooks here, so that nothing shows as drift, and an upgrade keeps the operator's. */}}
{{- range list "Mutating" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ . }}WebhookConfiguration
metadata:
  name: poolbudget-claims
  labels:
    {{- include "poolbudget.labels" $ | nindent 4 }}
  annotations:
    {{- include "poolbudget.webhookAnnotations" $ | nindent 4 }}
{{- end }}
