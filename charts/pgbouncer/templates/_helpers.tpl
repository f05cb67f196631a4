{{- define "pgbouncer.selector" -}}
app.kubernetes.io/name: pgbouncer
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "pgbouncer.metadata" -}}
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "pgbouncer.selector" . | nindent 4 }}
    app.kubernetes.io/managed-by: {{ .Release.Service }}
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{- define "pgbouncer.ini" -}}
[databases]
{{- range $name, $server := .Values.databases }}
{{ $name }} = {{ $server }}
{{- end }}

[pgbouncer]
listen_addr = *
listen_port = 6432
unix_socket_dir =
auth_file = /etc/pgbouncer/auth/userlist.txt
admin_users = poolbudget
{{- range $name, $value := .Values.settings }}
{{- /* toJson writes a large number without an exponent. */}}
{{ $name }} = {{ if kindIs "string" $value }}{{ $value }}{{ else }}{{ toJson $value }}{{ end }}
{{- end }}

%include /etc/pgbouncer/limits/users.ini
{{- end }}
