apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
spec:
  replicas: 2
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront, poolbudget.io/budget: orders}
      annotations:
        poolbudget.io/pools: |
          - {size: 4, env: {POOL_SIZE: $(SIZE)}}
    spec:
      containers:
      - name: storefront
        image: app:test
        env:
        - {name: DATABASE_URL, valueFrom: {secretKeyRef: {name: orders, key: api}}}
        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  replicas: 2
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout, poolbudget.io/budget: orders}
      annotations:
        poolbudget.io/pools: |
          - {size: 4, env: {POOL_SIZE: $(SIZE)}}
    spec:
      containers:
      - name: checkout
        image: app:test
        env:
        - {name: DATABASE_URL, valueFrom: {secretKeyRef: {name: orders, key: api}}}
        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
