{{/* There is one install in a cluster, so names are fixed. */}}

{{- define "poolbudget.selector" -}}
app.kubernetes.io/name: poolbudget
app.kubernetes.io/component: manager
{{- end }}

{{- define "poolbudget.labels" -}}
app.kubernetes.io/name: poolbudget
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" | quote }}
{{- end }}

{{/* AKS otherwise rewrites each namespaceSelector, with which Helm 4's upgrade conflicts. */}}
{{- define "poolbudget.webhookAnnotations" -}}
admissions.enforcer/disabled: "true"
{{- end }}

{{/* metadata ROOT NAME: the name, namespace and labels of a namespaced object. */}}
{{- define "poolbudget.metadata" -}}
{{- $root := first . -}}
name: {{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "poolbudget.labels" $root | nindent 2 }}
{{- end }}

{{/* generated ROOT FILE: the objects of a generated file as a JSON list, moved to this release's namespace. */}}
{{- define "poolbudget.generated" -}}
{{- $root := first . }}
{{- $objects := list }}
{{- range $root.Files.Get (print "generated/" (last .)) | replace "\r\n" "\n" | splitList "\n---\n" }}
{{- with fromYaml . }}
{{- $_ := set .metadata "labels" (include "poolbudget.labels" $root | fromYaml) }}
{{- $objects = append $objects . }}
{{- end }}
{{- end }}
{{- toJson $objects | replace "poolbudget-system" $root.Release.Namespace }}
{{- end }}

{{/* What the manager's and the uninstall hook's pods share. Both meet the restricted Pod Security profile. */}}
{{- define "poolbudget.pod" -}}
priorityClassName: {{ .Values.priorityClassName | default "poolbudget" | quote }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ $field }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "poolbudget.container" -}}
{{- with .Values.image -}}
image: "{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
command: [/manager]
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- end }}
