{{- if not .Values.certManager.enabled -}}
# The operator fills it in and renews it.
apiVersion: v1
kind: Secret
metadata:
  {{- include "poolbudget.metadata" (list . "poolbudget-webhook-cert") | nindent 2 }}
{{- else -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "poolbudget.metadata" (list . "poolbudget-webhook") | nindent 2 }}
spec:
  secretName: poolbudget-webhook-cert
  dnsNames: [poolbudget-webhook.{{ .Release.Namespace }}.svc]
  issuerRef:
    {{- .Values.certManager.issuerRef | default (dict "name" "poolbudget-ca") | toYaml | nindent 4 }}
{{- if not .Values.certManager.issuerRef }}
---
# A lasting CA, so that a renewed certificate is trusted before the pods have it.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "poolbudget.metadata" (list . "poolbudget-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: poolbudget-ca
  secretName: poolbudget-ca
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  issuerRef: {name: poolbudget-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "poolbudget.metadata" (list . "poolbudget-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "poolbudget.metadata" (list . "poolbudget-ca") | nindent 2 }}
spec:
  ca: {secretName: poolbudget-ca}
{{- end }}
{{- end }}
