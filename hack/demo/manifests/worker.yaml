apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker, poolbudget.io/budget: orders}
      annotations:
        poolbudget.io/pools: |
          - {min: 3, max: 6, env: {POOL_SIZE: $(SIZE)}}
    spec:
      containers:
      - name: worker
        image: app:test
        env:
        - {name: DATABASE_URL, valueFrom: {secretKeyRef: {name: orders, key: worker}}}
        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
