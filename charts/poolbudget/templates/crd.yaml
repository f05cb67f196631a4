{{- /* A template, so that upgrades update it; kept, so that an uninstall loses no budget. */}}
{{- range include "poolbudget.generated" (list . "crd.yaml") | fromJsonArray }}
{{- $_ := set .metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml . }}
{{- end }}
