apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 10
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api, poolbudget.io/budget: orders}
      annotations:
        poolbudget.io/pools: |
          - {min: 4, max: 15, env: {POOL_SIZE: $(SIZE)}}
    spec:
      containers:
      - name: api
        image: app:test
        env:
        - {name: DATABASE_URL, valueFrom: {secretKeyRef: {name: orders, key: api}}}
        - {name: POOL_SIZE, value: "7"}
        - {name: DRAIN, value: 8s}
        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
