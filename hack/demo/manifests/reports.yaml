apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
spec:
  replicas: 6
  selector:
    matchLabels: {app: reports}
  template:
    metadata:
      labels: {app: reports, poolbudget.io/budget: orders}
      annotations:
        poolbudget.io/pools: |
          - {min: 10, max: 20, env: {POOL_SIZE: $(SIZE)}}
    spec:
      containers:
      - name: reports
        image: app:test
        env:
        - {name: DATABASE_URL, valueFrom: {secretKeyRef: {name: orders, key: worker}}}
        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
