apiVersion: v1
kind: Service
{{ include "pgbouncer.metadata" . }}
spec:
  selector:
    {{- include "pgbouncer.selector" . | nindent 4 }}
  ports: [{name: postgres, port: 6432}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "pgbouncer.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "pgbouncer.selector" . | nindent 6 }}
