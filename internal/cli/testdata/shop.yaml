apiVersion: poolbudget.io/v1alpha1
kind: DatabaseBudget
metadata:
  name: orders
spec:
  maxConnections: 200
  namespaceSelector: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  namespace: shop
spec:
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api, poolbudget.io/budget: orders}
      annotations:
        poolbudget.io/pools: |
          - {driver: hikari, min: 4, max: 15}
    spec:
      containers:
      - {name: api, image: registry.example/shop/api:1.4}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: api
  namespace: shop
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  minReplicas: 3
  maxReplicas: 20
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  namespace: shop
spec:
  replicas: 3
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker, poolbudget.io/budget: orders}
      annotations:
        poolbudget.io/pools: |
          - {driver: rails, min: 2, max: 5, processes: 2}
    spec:
      containers:
      - {name: worker, image: registry.example/shop/worker:1.4}
