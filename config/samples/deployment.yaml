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
          - {driver: hikari, min: 4, max: 15}
    spec:
      containers:
      - {name: api, image: registry.example/shop/api:1.0}
