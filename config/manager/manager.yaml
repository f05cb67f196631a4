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
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: CONTAINER_MEMORY_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}}
        ports:
        - {name: webhook, containerPort: 9443}
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 2
          # As patient as the webhooks: with no ready replica, validation fails open and pods cannot be created.
          timeoutSeconds: 5
          failureThreshold: 2
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          # To kill a replica that is only slow would add the kubelet's back-off to the outage.
          initialDelaySeconds: 120
          timeoutSeconds: 10
          failureThreshold: 6
        lifecycle:
          # It goes on serving until every API server has stopped sending to it.
          preStop: {sleep: {seconds: 5}}
---
# Source: poolbudget/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: poolbudget-pod-updates
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
  - name: own-requests
    expression: request.userInfo.username in ['system:serviceaccount:poolbudget-system:poolbudget', 'system:serviceaccount:poolbudget-system:poolbudget-release']
  variables:
  - {name: new, expression: dyn(object)}
  - {name: old, expression: dyn(oldObject)}
  - {name: annotations, expression: "variables.new.metadata.?annotations.orValue({})"}
  - {name: oldAnnotations, expression: "variables.old.metadata.?annotations.orValue({})"}
  - {name: gates, expression: "variables.new.spec.?schedulingGates.orValue([]).map(g, g.name)"}
  - {name: oldGates, expression: "variables.old.spec.?schedulingGates.orValue([]).map(g, g.name)"}
  - {name: labelled, expression: "variables.old.metadata.?labels[?'poolbudget.io/budget'].hasValue()"}
  # The uninstall Job writes no annotation.
  - {name: annotates, expression: "variables.labelled && request.userInfo.username == 'system:serviceaccount:poolbudget-system:poolbudget'"}
  - name: restIsUnchanged
    expression: >-
      variables.annotations.all(k, variables.annotates && k.matches('^(f:)?poolbudget[.]io/(grant|size-[0-9]+|leader|sync|evicted)$') || variables.oldAnnotations[?k] == variables.annotations[?k]) &&
      ['labels', 'finalizers', 'ownerReferences'].all(f, variables.new.metadata[?f] == variables.old.metadata[?f]) &&
      variables.new.spec.all(f, f == 'schedulingGates' || variables.new.spec[?f] == variables.old.spec[?f])
  # A policy sees the pod after the mutating webhooks, whose changes must not keep it at the gate. The API
  # server enters a request's own changes in managedFields before it calls them, which tells the two apart.
  # That record is no proof once it is cleared, or so long that entries are merged into "ancient-changes".
  - name: restIsByWebhooks
    expression: >-
      dyn(request.options).?fieldManager.orValue('') == 'poolbudget' &&
      variables.new.metadata.?managedFields.orValue([]).size() > 0 &&
      variables.new.metadata.managedFields.all(e, e.?manager.orValue('') != 'ancient-changes' && (e.?manager.orValue('') != 'poolbudget' ||
        e.fieldsV1.all(f, f == 'f:metadata' && e.fieldsV1[f].all(m, m == 'f:annotations' &&
          e.fieldsV1[f][m].all(k, k == '.' || variables.annotates && k.matches('^(f:)?poolbudget[.]io/(grant|size-[0-9]+|leader|sync|evicted)$'))))))
  validations:
  - message: poolbudget may update only a pod that has the label poolbudget.io/budget, or else remove its own gate
    reason: Forbidden
    expression: >-
      variables.labelled || 'poolbudget.io/connections' in variables.oldGates && !('poolbudget.io/connections' in variables.gates)
  - message: poolbudget may change nothing in a pod but its own annotations and its own gate
    reason: Forbidden
    expression: variables.restIsUnchanged || variables.restIsByWebhooks
  # managedFields does not show removals.
  - message: poolbudget may remove nothing from a pod but its own annotations and its own gate
    reason: Forbidden
    expression: >-
      variables.oldGates.all(g, g == 'poolbudget.io/connections' || g in variables.gates) &&
      variables.oldAnnotations.all(k, k in variables.annotations || variables.annotates && k.matches('^(f:)?poolbudget[.]io/(grant|size-[0-9]+|leader|sync|evicted)$')) &&
      ['labels', 'finalizers', 'ownerReferences'].all(f, !(f in variables.old.metadata) ||
        f in variables.new.metadata && variables.old.metadata[f].all(item, item in variables.new.metadata[f])) &&
      variables.new.metadata.?generateName == variables.old.metadata.?generateName &&
      variables.old.spec.all(f, f == 'schedulingGates' || f in variables.new.spec) &&
      variables.old.spec.?affinity.?nodeAffinity.orValue({}).all(f, variables.new.spec.?affinity.?nodeAffinity[?f].hasValue())
---
# Source: poolbudget/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: poolbudget-pod-deletions
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
  matchConditions:
  - name: own-requests
    expression: request.userInfo.username in ['system:serviceaccount:poolbudget-system:poolbudget', 'system:serviceaccount:poolbudget-system:poolbudget-release']
  validations:
  - message: poolbudget may delete only a pod that has the label poolbudget.io/budget and the annotation poolbudget.io/evicted
    reason: Forbidden
    expression: >-
      oldObject.metadata.?labels[?'poolbudget.io/budget'].hasValue() &&
      oldObject.metadata.?annotations[?'poolbudget.io/evicted'].hasValue()
  - message: poolbudget may not shorten the grace period of a pod that runs
    reason: Forbidden
    expression: >-
      !has(oldObject.spec.nodeName) || oldObject.status.?phase.orValue('') in ['Succeeded', 'Failed'] ||
      !has(dyn(request.options).gracePeriodSeconds) ||
      dyn(request.options).gracePeriodSeconds >= oldObject.spec.?terminationGracePeriodSeconds.orValue(0)
---
# Source: poolbudget/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: poolbudget-evictions
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
  - name: own-requests
    expression: request.userInfo.username in ['system:serviceaccount:poolbudget-system:poolbudget', 'system:serviceaccount:poolbudget-system:poolbudget-release']
  validations:
  - message: poolbudget may not evict in kube-system or in its own namespace
    reason: Forbidden
    expression: "!(request.namespace in ['kube-system', 'poolbudget-system'])"
  - message: poolbudget may not set the grace period of an eviction
    reason: Forbidden
    expression: "!dyn(object).?deleteOptions.?gracePeriodSeconds.hasValue()"
  - message: an Eviction that poolbudget sends must itself have the label poolbudget.io/budget
    reason: Forbidden
    expression: dyn(object).metadata.?labels[?'poolbudget.io/budget'].hasValue()
---
# Source: poolbudget/templates/policies.yaml
# An Eviction does not show its pod, so this policy is run against each unlabelled pod of the namespace.
# That comes before match conditions: it is the Eviction's own label that spares everybody else the cost.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: poolbudget-evicted-pods
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
spec:
  paramKind: {apiVersion: v1, kind: Pod}
  # A fault in looking up parameters would refuse whoever asks.
  failurePolicy: Ignore
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: poolbudget.io/budget, operator: Exists}]
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
  - name: own-requests
    expression: request.userInfo.username in ['system:serviceaccount:poolbudget-system:poolbudget', 'system:serviceaccount:poolbudget-system:poolbudget-release']
  validations:
  - message: poolbudget may evict only a pod that has the label poolbudget.io/budget
    reason: Forbidden
    expression: params.metadata.name != request.name
---
# Source: poolbudget/templates/policies.yaml
# Else the operator could widen its mutating webhook, and change through that what it may not change itself.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: poolbudget-webhooks
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [admissionregistration.k8s.io]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  matchConditions:
  - name: own-requests
    expression: request.userInfo.username in ['system:serviceaccount:poolbudget-system:poolbudget', 'system:serviceaccount:poolbudget-system:poolbudget-release']
  variables:
  - {name: new, expression: "dyn(object).?webhooks.orValue([])"}
  - {name: old, expression: "dyn(oldObject).?webhooks.orValue([])"}
  validations:
  - message: poolbudget may change nothing in its webhooks but the caBundle and the path
    reason: Forbidden
    expression: >-
      request.name == 'poolbudget-claims' || variables.new.size() == variables.old.size() && variables.new.all(n, variables.old.exists(o,
        n.name == o.name && n.size() == o.size() && n.all(f, f == 'clientConfig' || n[?f] == o[?f]) &&
        n.clientConfig.?url == o.clientConfig.?url &&
        ['namespace', 'name', 'port'].all(f, n.clientConfig.?service[?f] == o.clientConfig.?service[?f])))
  - message: poolbudget may have only new pods, and workloads, sent to itself for claims, from named namespaces other than kube-system and its own
    reason: Forbidden
    expression: >-
      request.name != 'poolbudget-claims' || variables.new.all(n,
        n.clientConfig.?service.?name.orValue('') == 'poolbudget-webhook' && n.clientConfig.service.namespace == 'poolbudget-system' &&
        n.namespaceSelector.?matchExpressions.orValue([]).exists(e, e.key == 'kubernetes.io/metadata.name' && e.operator == 'In' &&
          !('kube-system' in e.values) && !('poolbudget-system' in e.values)) &&
        n.?rules.orValue([]).all(r, request.kind.kind == 'MutatingWebhookConfiguration' ?
          r.apiGroups == [''] && r.resources == ['pods'] && r.operations == ['CREATE'] :
          n.failurePolicy == 'Ignore' && r.apiGroups.all(g, g in ['apps', 'batch'])))
---
# Source: poolbudget/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: poolbudget-pod-updates
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
spec:
  policyName: poolbudget-pod-updates
  validationActions: [Deny]
---
# Source: poolbudget/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: poolbudget-pod-deletions
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
spec:
  policyName: poolbudget-pod-deletions
  validationActions: [Deny]
---
# Source: poolbudget/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: poolbudget-evictions
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
spec:
  policyName: poolbudget-evictions
  validationActions: [Deny]
---
# Source: poolbudget/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: poolbudget-evicted-pods
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
spec:
  policyName: poolbudget-evicted-pods
  validationActions: [Deny]
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchExpressions: [{key: poolbudget.io/budget, operator: DoesNotExist}]
---
# Source: poolbudget/templates/policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: poolbudget-webhooks
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
spec:
  policyName: poolbudget-webhooks
  validationActions: [Deny]
---
# Source: poolbudget/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolbudget-claims-view
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- {apiGroups: [poolbudget.io], resources: [poolclaims], verbs: [get, list, watch]}
---
# Source: poolbudget/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolbudget-claims-edit
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- {apiGroups: [poolbudget.io], resources: [poolclaims], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
---
# Source: poolbudget/templates/user-roles.yaml
# Bound to nobody: a budget's status names the workloads of every namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolbudget-budgets-reader
  labels:
    app.kubernetes.io/name: poolbudget
    app.kubernetes.io/instance: "poolbudget"
    app.kubernetes.io/version: "dev"
rules:
- {apiGroups: [poolbudget.io], resources: [databasebudgets], verbs: [get, list, watch]}
# By these the plugin tells whether a status is current.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [poolbudget], verbs: [list]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [poolbudget], verbs: [get]}
