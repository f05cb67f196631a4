{{- /* No caBundle is rendered: its owner is whoever issues the certificate. Nor is the secret path, which is the operator's. */}}
{{- range include "poolbudget.generated" (list . "webhooks.yaml") | fromJsonArray }}
{{- $_ := set .metadata "annotations" (include "poolbudget.webhookAnnotations" $ | fromYaml) }}
{{- if $.Values.certManager.enabled }}
{{- $_ := set .metadata.annotations "cert-manager.io/inject-ca-from" (print $.Release.Namespace "/poolbudget-webhook") }}
{{- end }}
{{- range .webhooks }}
{{- if eq .name "pods.poolbudget.io" }}
{{- $_ := set . "failurePolicy" $.Values.podWebhook.failurePolicy }}
{{- end }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
