# docs/pgbouncer.md describes these. The first three are required.
image: ""
budget: ""
databases: {}

pooler: main
replicas: 2
command: pgbouncer
settings:
  pool_mode: transaction
  auth_type: scram-sha-256
  max_client_conn: 200

users: {}
consolePassword: ""
existingSecret: ""

shutdownDelaySeconds: 5
terminationGracePeriodSeconds: 30

imagePullSecrets: []
podLabels: {}
podAnnotations: {}
resources:
  requests: {cpu: 100m, memory: 32Mi}
nodeSelector: {}
tolerations: []
affinity: {}
# For certificates that the settings name.
extraVolumes: []
extraVolumeMounts: []
