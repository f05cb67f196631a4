{{- /* optional ROOT NAME VALUES: metadata with the user's labels, which win. */}}
{{- define "poolbudget.optional" -}}
{{- $metadata := include "poolbudget.metadata" (initial .) | fromYaml }}
{{- mergeOverwrite $metadata (dict "labels" ((last .).labels | default dict)) | toYaml }}
{{- end }}

{{- /* An upgrade with --reuse-values may have none of these. */}}
{{- $monitoring := .Values.monitoring | default dict }}
{{- if ($monitoring.serviceMonitor).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "poolbudget.optional" (list . "poolbudget" $monitoring.serviceMonitor) | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: poolbudget
      app.kubernetes.io/component: metrics
  endpoints:
  - port: metrics
    {{- if (.Values.metrics).secure }}
    scheme: https
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    tlsConfig:
      serverName: poolbudget-webhook.{{ .Release.Namespace }}.svc
      ca:
        secret: {name: poolbudget-webhook-cert, key: ca.crt}
    {{- end }}
{{- end }}
{{- if ($monitoring.prometheusRule).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "poolbudget.optional" (list . "poolbudget" $monitoring.prometheusRule) | nindent 2 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if ($monitoring.dashboard).enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "poolbudget.optional" (list . "poolbudget-dashboard" $monitoring.dashboard) | nindent 2 }}
data:
  poolbudget.json: |
    {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
