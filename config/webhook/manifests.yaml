---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: poolbudget
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: poolbudget-webhook
      namespace: poolbudget-system
      path: /mutate-pods
  failurePolicy: Fail
  name: pods.poolbudget.io
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - poolbudget-system
      - kube-system
  objectSelector:
    matchExpressions:
    - key: poolbudget.io/budget
      operator: Exists
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: poolbudget-webhook
      namespace: poolbudget-system
  failurePolicy: Ignore
  matchConditions:
  - expression: object.?spec.?replicas.orValue(0) > oldObject.?spec.?replicas.orValue(0)
    name: scales-up
  name: scale.poolbudget.io
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - poolbudget-system
      - kube-system
  rules:
  - apiGroups:
    - apps
    - argoproj.io
    - postgresql.cnpg.io
    apiVersions:
    - v1
    - v1alpha1
    operations:
    - UPDATE
    resources:
    - deployments/scale
    - statefulsets/scale
    - replicasets/scale
    - rollouts/scale
    - poolers/scale
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: poolbudget
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: poolbudget-webhook
      namespace: poolbudget-system
  failurePolicy: Ignore
  name: autoscalers.poolbudget.io
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - poolbudget-system
      - kube-system
  rules:
  - apiGroups:
    - autoscaling
    - keda.sh
    apiVersions:
    - v2
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    resources:
    - horizontalpodautoscalers
    - scaledobjects
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: poolbudget-webhook
      namespace: poolbudget-system
  failurePolicy: Ignore
  name: budgets.poolbudget.io
  rules:
  - apiGroups:
    - poolbudget.io
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    resources:
    - databasebudgets
  sideEffects: None
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: poolbudget-webhook
      namespace: poolbudget-system
  failurePolicy: Ignore
  name: claims.poolbudget.io
  rules:
  - apiGroups:
    - poolbudget.io
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - poolclaims
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: poolbudget-webhook
      namespace: poolbudget-system
  failurePolicy: Ignore
  matchConditions:
  - expression: object.spec.jobTemplate.spec.template.?metadata.?labels[?'poolbudget.io/budget'].hasValue()
      || oldObject != null && oldObject.spec.jobTemplate.spec.template.?metadata.?labels[?'poolbudget.io/budget'].hasValue()
    name: labelled
  name: cronjobs.poolbudget.io
  rules:
  - apiGroups:
    - batch
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - cronjobs
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: poolbudget-webhook
      namespace: poolbudget-system
  failurePolicy: Ignore
  matchConditions:
  - expression: object.?spec.?template.?metadata.?labels[?'poolbudget.io/budget'].hasValue()
      || object.?spec.?jobTargetRef.?template.?metadata.?labels[?'poolbudget.io/budget'].hasValue()
      || !(request.namespace in ['poolbudget-system', 'kube-system'])
    name: labelled-or-may-draw
  name: custom.poolbudget.io
  rules:
  - apiGroups:
    - keda.sh
    - argoproj.io
    - postgresql.cnpg.io
    apiVersions:
    - v1alpha1
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - scaledjobs
    - rollouts
    - poolers
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: poolbudget-webhook
      namespace: poolbudget-system
  failurePolicy: Ignore
  matchConditions:
  - expression: (object.spec.template.?metadata.?labels[?'poolbudget.io/budget'].hasValue()
      || oldObject != null && oldObject.spec.template.?metadata.?labels[?'poolbudget.io/budget'].hasValue())
      && !object.metadata.?ownerReferences.orValue([]).exists(o, o.kind in ['Deployment',
      'Rollout', 'CronJob', 'ScaledJob'])
    name: labelled-and-on-its-own
  name: parts.poolbudget.io
  rules:
  - apiGroups:
    - apps
    - batch
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - replicasets
    - jobs
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: poolbudget-webhook
      namespace: poolbudget-system
  failurePolicy: Ignore
  matchConditions:
  - expression: '!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false)
      && o.apiVersion in [''apps/v1'', ''batch/v1''] && o.kind in [''ReplicaSet'',
      ''StatefulSet'', ''DaemonSet'', ''Job''])'
    name: of-no-known-workload
  name: unplanned.poolbudget.io
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - poolbudget-system
      - kube-system
  objectSelector:
    matchExpressions:
    - key: poolbudget.io/budget
      operator: Exists
    - key: pod-template-hash
      operator: DoesNotExist
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: poolbudget-webhook
      namespace: poolbudget-system
  failurePolicy: Ignore
  matchConditions:
  - expression: object.spec.template.?metadata.?labels[?'poolbudget.io/budget'].hasValue()
      || oldObject != null && oldObject.spec.template.?metadata.?labels[?'poolbudget.io/budget'].hasValue()
    name: labelled
  name: workloads.poolbudget.io
  rules:
  - apiGroups:
    - apps
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - deployments
    - statefulsets
    - daemonsets
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
