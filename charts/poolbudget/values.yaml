image:
  # Where `make push` put the image.
  repository: poolbudget
  # The chart's appVersion when empty.
  tag: ""
  # Pins the image, as in sha256:...
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Every replica serves admission, and one of them grants connections.
replicas: 2

# Namespaces, besides its own, where the operator may read the Secrets that a
# budget names and write a pooler's ConfigMap. They must exist.
databaseNamespaces: []

podWebhook:
  # While no replica answers: Fail holds back new pods that carry the budget
  # label, and Ignore starts them with their templates' sizes, past the gate.
  failurePolicy: Fail

admissionPolicy:
  # What happens to a request of the operator's own that goes beyond its work:
  # Deny refuses it, and Audit only notes it in the API server's audit log.
  action: Deny

certManager:
  # Have cert-manager issue the webhook's certificate, in place of the operator.
  enabled: false
  # An Issuer or ClusterIssuer that supplies ca.crt. When empty, the chart makes a CA.
  issuerRef: {}

metrics:
  # Serve /metrics over HTTPS, and only to those who have the ClusterRole
  # poolbudget-metrics-reader, or its like.
  secure: false

monitoring:
  # For the Prometheus Operator, whose CRDs must be installed. The labels are
  # those by which your Prometheus selects them.
  serviceMonitor:
    enabled: false
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap with the dashboard, labelled for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

# When empty, the chart makes the class "poolbudget", above all workloads.
priorityClassName: ""

resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {memory: 512Mi}

# For an API server that cannot reach pods, as on EKS with Calico or Cilium.
# The ports must then be free on the node, and an upgrade needs one more node than replicas.
hostNetwork: false
ports: {webhook: 9443, metrics: 8080, health: 8081}

serviceAccount:
  annotations: {}

nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
extraArgs: []
