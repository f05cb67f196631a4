# Generated from the chart by "make generate".
---
# Source: poolbudget/templates/account.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: poolbudget
  namespace: "poolbudget-system"
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
---
# Source: poolbudget/templates/account.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: poolbudget
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolbudget}
subjects:
- {kind: ServiceAccount, name: poolbudget, namespace: "poolbudget-system"}
---
# Source: poolbudget/templates/account.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: poolbudget-databases
  namespace: "poolbudget-system"
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
rules:
- {apiGroups: [""], resources: [secrets], verbs: [get]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, create, update]}
---
# Source: poolbudget/templates/account.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: poolbudget
  namespace: "poolbudget-system"
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: poolbudget}
subjects:
- {kind: ServiceAccount, name: poolbudget, namespace: "poolbudget-system"}
---
# Source: poolbudget/templates/account.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: poolbudget-databases
  namespace: "poolbudget-system"
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: poolbudget-databases}
subjects:
- {kind: ServiceAccount, name: poolbudget, namespace: "poolbudget-system"}
---
# Source: poolbudget/templates/certificate.yaml
# The operator fills it in and renews it.
apiVersion: v1
kind: Secret
metadata:
  name: poolbudget-webhook-cert
  namespace: "poolbudget-system"
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
---
# Source: poolbudget/templates/manager.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: poolbudget
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
value: 1000000000
description: Pods that draw on a DatabaseBudget cannot start without the poolbudget operator.
---
# Source: poolbudget/templates/manager.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: poolbudget
  namespace: "poolbudget-system"
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: poolbudget
      app.kubernetes.io/component: manager
---
# Source: poolbudget/templates/manager.yaml
apiVersion: v1
kind: Service
metadata:
  name: poolbudget-metrics
  namespace: "poolbudget-system"
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: metrics
spec:
  selector:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/component: manager
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
---
# Source: poolbudget/templates/manager.yaml
apiVersion: v1
kind: Service
metadata:
  name: poolbudget-webhook
  namespace: "poolbudget-system"
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/component: manager
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
---
# Source: poolbudget/templates/manager.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: poolbudget
  namespace: "poolbudget-system"
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: poolbudget
      app.kubernetes.io/component: manager
  template:
    metadata:
      labels:
        app.kubernetes.io/component: manager
        app.kubernetes.io/name: poolbudget
    spec:
      serviceAccountName: poolbudget
      priorityClassName: "poolbudget"
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: poolbudget
            app.kubernetes.io/component: manager
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: poolbudget
            app.kubernetes.io/component: manager
      containers:
      - name: manager
        image: "poolbudget:dev"
        imagePullPolicy: IfNotPresent
        command: [/manager]
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 100m
            memory: 64Mi
        args:
        - --webhook-port=9443
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:8081
        - --cert-dir=/certificate
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        ports:
        - {name: webhook, containerPort: 9443}
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 2
          timeoutSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
          failureThreshold: 6
        lifecycle:
          # It goes on serving until every API server has stopped sending to it.
          preStop: {sleep: {seconds: 5}}
        volumeMounts:
        - {name: certificate, mountPath: /certificate}
      volumes:
      - {name: certificate, emptyDir: {sizeLimit: 1Mi}}
