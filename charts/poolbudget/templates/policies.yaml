{{- /*
RBAC grants a verb on all pods or on none. These policies hold the operator and
its uninstall Job to their work, and match nobody else's requests.
*/}}
{{- $operator := printf "system:serviceaccount:%s:poolbudget" .Release.Namespace }}
{{- /* Whether the key k is one that this request may write. A pattern that is no constant would be compiled for each key. */}}
{{- $own := "variables.annotates && k.matches('^(f:)?poolbudget[.]io/(grant|size-[0-9]+|leader|sync|evicted)$')" }}

{{- /* policy ROOT NAME: the start of a policy, for a spec to follow. */}}
{{- define "poolbudget.policy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ last . }}
  labels:
    {{- include "poolbudget.labels" (first .) | nindent 4 }}
{{- end }}

{{- define "poolbudget.binding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ last . }}
  labels:
    {{- include "poolbudget.labels" (first .) | nindent 4 }}
spec:
  policyName: {{ last . }}
  validationActions: [{{ ((first .).Values.admissionPolicy).action | default "Deny" }}]
{{- end }}

{{- define "poolbudget.ownRequests" -}}
matchConditions:
- name: own-requests
  expression: request.userInfo.username in ['{{ . }}', '{{ . }}-release']
{{- end }}
---
{{ include "poolbudget.policy" (list . "poolbudget-pod-updates") }}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  {{- include "poolbudget.ownRequests" $operator | nindent 2 }}
  variables:
  - {name: new, expression: dyn(object)}
  - {name: old, expression: dyn(oldObject)}
  - {name: annotations, expression: "variables.new.metadata.?annotations.orValue({})"}
  - {name: oldAnnotations, expression: "variables.old.metadata.?annotations.orValue({})"}
  - {name: gates, expression: "variables.new.spec.?schedulingGates.orValue([]).map(g, g.name)"}
  - {name: oldGates, expression: "variables.old.spec.?schedulingGates.orValue([]).map(g, g.name)"}
  - {name: labelled, expression: "variables.old.metadata.?labels[?'poolbudget.io/budget'].hasValue()"}
  # The uninstall Job writes no annotation.
  - {name: annotates, expression: "variables.labelled && request.userInfo.username == '{{ $operator }}'"}
  - name: restIsUnchanged
    expression: >-
      variables.annotations.all(k, {{ $own }} || variables.oldAnnotations[?k] == variables.annotations[?k]) &&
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
          e.fieldsV1[f][m].all(k, k == '.' || {{ $own }})))))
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
      variables.oldAnnotations.all(k, k in variables.annotations || {{ $own }}) &&
      ['labels', 'finalizers', 'ownerReferences'].all(f, !(f in variables.old.metadata) ||
        f in variables.new.metadata && variables.old.metadata[f].all(item, item in variables.new.metadata[f])) &&
      variables.new.metadata.?generateName == variables.old.metadata.?generateName &&
      variables.old.spec.all(f, f == 'schedulingGates' || f in variables.new.spec) &&
      variables.old.spec.?affinity.?nodeAffinity.orValue({}).all(f, variables.new.spec.?affinity.?nodeAffinity[?f].hasValue())
---
{{ include "poolbudget.binding" (list . "poolbudget-pod-updates") }}
---
{{ include "poolbudget.policy" (list . "poolbudget-pod-deletions") }}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
  {{- include "poolbudget.ownRequests" $operator | nindent 2 }}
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
{{ include "poolbudget.binding" (list . "poolbudget-pod-deletions") }}
---
{{ include "poolbudget.policy" (list . "poolbudget-evictions") }}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  {{- include "poolbudget.ownRequests" $operator | nindent 2 }}
  validations:
  - message: poolbudget may not evict in kube-system or in its own namespace
    reason: Forbidden
    expression: "!(request.namespace in ['kube-system', '{{ .Release.Namespace }}'])"
  - message: poolbudget may not set the grace period of an eviction
    reason: Forbidden
    expression: "!dyn(object).?deleteOptions.?gracePeriodSeconds.hasValue()"
  - message: an Eviction that poolbudget sends must itself have the label poolbudget.io/budget
    reason: Forbidden
    expression: dyn(object).metadata.?labels[?'poolbudget.io/budget'].hasValue()
---
{{ include "poolbudget.binding" (list . "poolbudget-evictions") }}
---
# An Eviction does not show its pod, so this policy is run against each unlabelled pod of the namespace.
# That comes before match conditions: it is the Eviction's own label that spares everybody else the cost.
{{ include "poolbudget.policy" (list . "poolbudget-evicted-pods") }}
spec:
  paramKind: {apiVersion: v1, kind: Pod}
  # A fault in looking up parameters would refuse whoever asks.
  failurePolicy: Ignore
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: poolbudget.io/budget, operator: Exists}]
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  {{- include "poolbudget.ownRequests" $operator | nindent 2 }}
  validations:
  - message: poolbudget may evict only a pod that has the label poolbudget.io/budget
    reason: Forbidden
    expression: params.metadata.name != request.name
---
{{ include "poolbudget.binding" (list . "poolbudget-evicted-pods") }}
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchExpressions: [{key: poolbudget.io/budget, operator: DoesNotExist}]
---
# Else the operator could widen its mutating webhook, and change through that what it may not change itself.
{{ include "poolbudget.policy" (list . "poolbudget-webhooks") }}
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [admissionregistration.k8s.io]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  {{- include "poolbudget.ownRequests" $operator | nindent 2 }}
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
        n.clientConfig.?service.?name.orValue('') == 'poolbudget-webhook' && n.clientConfig.service.namespace == '{{ .Release.Namespace }}' &&
        n.namespaceSelector.?matchExpressions.orValue([]).exists(e, e.key == 'kubernetes.io/metadata.name' && e.operator == 'In' &&
          !('kube-system' in e.values) && !('{{ .Release.Namespace }}' in e.values)) &&
        n.?rules.orValue([]).all(r, request.kind.kind == 'MutatingWebhookConfiguration' ?
          r.apiGroups == [''] && r.resources == ['pods'] && r.operations == ['CREATE'] :
          n.failurePolicy == 'Ignore' && r.apiGroups.all(g, g in ['apps', 'batch'])))
---
{{ include "poolbudget.binding" (list . "poolbudget-webhooks") }}
