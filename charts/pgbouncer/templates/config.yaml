apiVersion: v1
kind: ConfigMap
{{ include "pgbouncer.metadata" . }}
data:
  pgbouncer.ini: |
    {{- include "pgbouncer.ini" . | nindent 4 }}
{{- if not .Values.existingSecret }}
{{- $stored := lookup "v1" "Secret" .Release.Namespace .Release.Name | dig "data" "password" "" | b64dec }}
{{- $password := coalesce .Values.consolePassword $stored (randAlphaNum 32) }}
---
apiVersion: v1
kind: Secret
{{ include "pgbouncer.metadata" . }}
stringData:
  username: poolbudget
  password: {{ quote $password }}
  userlist.txt: |
    {{- range $name, $secret := merge (dict "poolbudget" $password) .Values.users }}
    "{{ replace `"` `""` $name }}" "{{ replace `"` `""` $secret }}"
    {{- end }}
{{- else if or .Values.users .Values.consolePassword }}
{{- fail "users and consolePassword cannot go with existingSecret: put them in that Secret" }}
{{- end }}
