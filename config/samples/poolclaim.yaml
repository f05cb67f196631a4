apiVersion: poolbudget.io/v1alpha1
kind: PoolClaim
metadata:
  name: api
spec:
  budget: orders
  selector:
    matchLabels: {app: api}
  pools:
  - {driver: hikari, min: 4, max: 15}
