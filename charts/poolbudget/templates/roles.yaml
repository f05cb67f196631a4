{{- range include "poolbudget.generated" (list . "roles.yaml") | fromJsonArray }}
---
{{ toYaml . }}
{{- end }}
