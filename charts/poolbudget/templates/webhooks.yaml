{{- /* No caBundle is rendered: its owner is whoever issues the certificate. */}}
{{- range include "poolbudget.generated" (list . "webhooks.yaml") | fromJsonArray }}
{{- if $.Values.certManager.enabled }}
{{- $_ := set .metadata "annotations" (dict "cert-manager.io/inject-ca-from" (print $.Release.Namespace "/poolbudget-webhook")) }}
{{- end }}
{{- range .webhooks }}
{{- if eq .clientConfig.service.path "/mutate-pods" }}
{{- $_ := set . "failurePolicy" $.Values.podWebhook.failurePolicy }}
{{- end }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
