{{- $ports := merge (dict) (.Values.ports | default dict) (dict "webhook" 9443 "metrics" 8080 "health" 8081) -}}
{{- if lt (len (uniq (toStrings (values $ports)))) 3 }}{{ fail "ports.webhook, ports.metrics and ports.health must all differ" }}{{ end -}}
{{- if not .Values.priorityClassName -}}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: poolbudget
  labels:
    {{- include "poolbudget.labels" . | nindent 4 }}
value: 1000000000
description: Pods that draw on a DatabaseBudget cannot start without the poolbudget operator.
---
{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "poolbudget.metadata" (list . "poolbudget") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "poolbudget.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "poolbudget.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: poolbudget
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- include "poolbudget.pod" . | nindent 6 }}
      topologySpreadConstraints:
      {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
      - topologyKey: {{ . }}
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            {{- include "poolbudget.selector" $ | nindent 12 }}
      {{- end }}
      containers:
      - name: manager
        {{- include "poolbudget.container" . | nindent 8 }}
        args:
        - --webhook-port={{ $ports.webhook }}
        - --metrics-bind-address=:{{ $ports.metrics }}
        {{- if (.Values.metrics).secure }}
        - --metrics-secure
        {{- end }}
        - --health-probe-bind-address=:{{ $ports.health }}
        {{- with .Values.databaseNamespaces }}
        - --database-namespaces={{ join "," . }}
        {{- end }}
        {{- if .Values.certManager.enabled }}
        - --cert-dir=/certificate
        - --manage-certificates=false
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: CONTAINER_MEMORY_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}}
        ports:
        {{- range list "webhook" "metrics" "health" }}
        - {name: {{ . }}, containerPort: {{ get $ports . }}}
        {{- end }}
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 2
          # As patient as the webhooks: with no ready replica, validation fails open and pods cannot be created.
          timeoutSeconds: 5
          failureThreshold: 2
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          # To kill a replica that is only slow would add the kubelet's back-off to the outage.
          initialDelaySeconds: 120
          timeoutSeconds: 10
          failureThreshold: 6
        lifecycle:
          # It goes on serving until every API server has stopped sending to it.
          preStop: {sleep: {seconds: 5}}
      {{- if .Values.certManager.enabled }}
        volumeMounts:
        - {name: certificate, mountPath: /certificate}
      volumes:
      - {name: certificate, secret: {secretName: poolbudget-webhook-cert}}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "poolbudget.metadata" (list . "poolbudget") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "poolbudget.selector" . | nindent 6 }}
{{- range $name, $port := dict "webhook" 443 "metrics" 8080 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "poolbudget.metadata" (list $ (print "poolbudget-" $name)) | nindent 2 }}
    app.kubernetes.io/component: {{ $name }}
spec:
  selector:
    {{- include "poolbudget.selector" $ | nindent 4 }}
  ports:
  - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}}
{{- end }}
