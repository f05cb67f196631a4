{{- if ge (int .Values.shutdownDelaySeconds) (int .Values.terminationGracePeriodSeconds) }}
{{- fail "shutdownDelaySeconds must be below terminationGracePeriodSeconds, or no transaction has time to end" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
{{ include "pgbouncer.metadata" . }}
spec:
  {{- if not (kindIs "invalid" .Values.replicas) }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "pgbouncer.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict "poolbudget.io/budget" .Values.budget) (include "pgbouncer.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "poolbudget.io/pooler" .Values.pooler "checksum/ini" (include "pgbouncer.ini" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # Their variables would be named PGBOUNCER_*, which some images read as settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      {{- with pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      containers:
      - name: pgbouncer
        image: {{ quote .Values.image }}
        command: [{{ quote .Values.command }}, /etc/pgbouncer/ini/pgbouncer.ini]
        ports: [{name: postgres, containerPort: 6432}]
        readinessProbe: {tcpSocket: {port: postgres}, periodSeconds: 2, timeoutSeconds: 5}
        livenessProbe: {tcpSocket: {port: postgres}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
        # SIGTERM would wait for idle clients until the pod is killed. SIGINT waits only for transactions.
        lifecycle:
          preStop:
            exec:
              command: [sh, -c, "sleep {{ .Values.shutdownDelaySeconds }}; kill -INT 1; sleep {{ .Values.terminationGracePeriodSeconds }}"]
        resources: {{ toJson .Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: ini, mountPath: /etc/pgbouncer/ini}
        - {name: auth, mountPath: /etc/pgbouncer/auth}
        - {name: limits, mountPath: /etc/pgbouncer/limits}
        {{- range .Values.extraVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
      volumes:
      - {name: ini, configMap: {name: {{ .Release.Name }}}}
      - {name: auth, secret: {secretName: {{ .Values.existingSecret | default .Release.Name | quote }}}}
      - {name: limits, configMap: {name: {{ .Release.Name }}-limits}}
      {{- range .Values.extraVolumes }}
      - {{ toJson . }}
      {{- end }}
