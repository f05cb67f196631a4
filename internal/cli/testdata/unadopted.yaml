apiVersion: v1
kind: ConfigMap
metadata: {name: api}
data:
  SPRING_DATASOURCE_URL: jdbc:postgresql://orders.db:5432/shop
  SPRING_DATASOURCE_HIKARI_MAXIMUMPOOLSIZE: "20"
---
apiVersion: v1
kind: Secret
metadata: {name: worker}
stringData:
  DATABASE_URL: postgres://worker:hunter2@orders.db/shop
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 4
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      terminationGracePeriodSeconds: 2
      containers:
      - name: api
        image: busybox:test
        envFrom:
        - configMapRef: {name: api}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 2
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      terminationGracePeriodSeconds: 2
      containers:
      - name: worker
        image: busybox:test
        env:
        - {name: RAILS_MAX_THREADS, value: "5"}
        - {name: WEB_CONCURRENCY, value: "2"}
        - name: DATABASE_URL
          valueFrom:
            secretKeyRef: {name: worker, key: DATABASE_URL}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: "0 3 1 1 *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 2
          containers:
          - name: report
            image: busybox:test
            env:
            - {name: DATABASE_URL, value: "postgres://report:hunter2@orders.db/shop"}
            - {name: DB_POOL_SIZE, value: "4"}
