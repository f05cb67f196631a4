# The demo creates the ConfigMap "pgbouncer" from pgbouncer.ini. docs/pgbouncer.md has a manifest for real use.
apiVersion: poolbudget.io/v1alpha1
kind: DatabaseBudget
metadata: {name: orders}
spec:
  maxConnections: 100
  namespaceSelector: {}
  poolers:
  - name: main
    namespace: default
    version: "1.24"
    configMap: pgbouncer-limits
    consoleSecretRef: {name: pgbouncer}
    maxClientConnections: 100
    users:
    - {name: shop, min: 3, max: 20}
    - {name: reports, size: 2}
---
apiVersion: v1
kind: Secret
metadata: {name: pgbouncer}
stringData:
  username: poolbudget
  password: demo
  userlist.txt: |
    "poolbudget" "demo"
    "shop" "demo"
    "reports" "demo"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: pgbouncer}
spec:
  replicas: 2
  selector: {matchLabels: {app: pgbouncer}}
  template:
    metadata:
      labels: {app: pgbouncer, poolbudget.io/budget: orders}
      annotations: {poolbudget.io/pooler: main}
    spec:
      containers:
      - name: pgbouncer
        image: pgbouncer:1.24
        args: [/etc/pgbouncer/pgbouncer.ini]
        readinessProbe: {tcpSocket: {port: 6432}, periodSeconds: 1}
        volumeMounts: [{name: config, mountPath: /etc/pgbouncer}]
      volumes:
      - name: config
        projected:
          sources: [configMap: {name: pgbouncer}, secret: {name: pgbouncer}, configMap: {name: pgbouncer-limits}]
