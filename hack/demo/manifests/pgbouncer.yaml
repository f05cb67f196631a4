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
    - {name: shop, min: 3, max: 30}
    - {name: reports, min: 2, max: 30}
