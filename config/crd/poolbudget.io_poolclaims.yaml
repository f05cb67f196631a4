---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: poolclaims.poolbudget.io
spec:
  group: poolbudget.io
  names:
    kind: PoolClaim
    listKind: PoolClaimList
    plural: poolclaims
    singular: poolclaim
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.budget
      name: Budget
      type: string
    - description: What new pods get, in the first pool of the first workload
      jsonPath: .status.workloads[0].pools[0].size
      name: Size
      type: integer
    - jsonPath: .status.pods
      name: Pods
      type: integer
    - jsonPath: .status.held
      name: Held
      type: integer
    - jsonPath: .status.waitingPods
      name: Waiting
      priority: 1
      type: integer
    - jsonPath: .status.mode
      name: Mode
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          PoolClaim declares the pools of the pods that it selects, in place of the
          label and annotations on their templates. It applies to new pods.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec selects pods, and declares their pools.
            properties:
              budget:
                description: budget names the DatabaseBudget to draw on.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              guaranteedReplicas:
                description: |-
                  guaranteedReplicas raises the replicas that a budget with autoscaling
                  Shared guarantees. When absent, the workload's own annotation applies.
                format: int32
                maximum: 1000000
                minimum: 1
                type: integer
              maxPods:
                description: |-
                  maxPods raises each selected workload's peak to this many pods. When
                  absent, an owner of an unknown kind has no planned pods.
                format: int32
                maximum: 1000000
                minimum: 1
                type: integer
              pooler:
                description: pooler, in place of pools, marks the pods as those of
                  the budget's pooler of this name.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              pools:
                description: |-
                  pools are each pod's, as in the annotation poolbudget.io/pools. The empty
                  list says that the pods have none, whatever their label.
                items:
                  description: Pool is one connection pool of a pod.
                  properties:
                    budget:
                      description: budget names another budget than the claim's, for
                        a second server.
                      maxLength: 63
                      type: string
                    container:
                      description: container is the only one to inject into. When
                        absent, every container gets the variables.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    driver:
                      description: driver names a preset that knows the variables
                        to set, such as hikari.
                      maxLength: 63
                      type: string
                    env:
                      additionalProperties:
                        type: string
                      description: 'env holds variables to set, such as {DB_POOL:
                        $(SIZE)}.'
                      maxProperties: 32
                      type: object
                    load:
                      description: load raises the floor to what the workload's traffic
                        keeps busy.
                      properties:
                        holdTime:
                          description: holdTime is how long each holds it, such as
                            20ms.
                          maxLength: 32
                          type: string
                        requestsPerSecond:
                          description: requestsPerSecond is the rate of the requests
                            that take a connection.
                          type: number
                      required:
                      - holdTime
                      - requestsPerSecond
                      type: object
                    max:
                      description: max is the largest.
                      format: int32
                      maximum: 1000000
                      minimum: 1
                      type: integer
                    min:
                      description: min is the least size that the pool may be given.
                      format: int32
                      maximum: 1000000
                      minimum: 1
                      type: integer
                    nested:
                      description: nested raises the floor to where the pool cannot
                        deadlock.
                      properties:
                        connectionsPerThread:
                          description: connectionsPerThread is the most that one holds
                            at once.
                          format: int32
                          maximum: 1000000
                          minimum: 1
                          type: integer
                        threads:
                          description: threads is their number in one process.
                          format: int32
                          maximum: 1000000
                          minimum: 1
                          type: integer
                      required:
                      - connectionsPerThread
                      - threads
                      type: object
                    overflow:
                      description: overflow is what each copy may open beyond its
                        size.
                      format: int32
                      minimum: 0
                      type: integer
                    overhead:
                      description: overhead is each pod's direct connections outside
                        the pool, such as a listener.
                      format: int32
                      minimum: 0
                      type: integer
                    processes:
                      description: processes is the number of copies of the pool in
                        a pod. Default 1, or 2 with the driver grafana.
                      format: int32
                      maximum: 1000000
                      minimum: 1
                      type: integer
                    reserve:
                      description: reserve names a reserve to draw on, outside the
                        plan.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    separator:
                      description: separator joins a setting to that string. When
                        absent, it is read from the pod.
                      maxLength: 1
                      type: string
                    size:
                      description: size, in place of min and max, is a fixed size.
                        With no driver or env it is only counted.
                      format: int32
                      maximum: 1000000
                      minimum: 1
                      type: integer
                    user:
                      description: user is the PostgreSQL role.
                      maxLength: 63
                      type: string
                    variable:
                      description: variable holds the connection string, for a driver
                        that is sized through it. Default DATABASE_URL.
                      maxLength: 253
                      type: string
                    via:
                      description: via names the pooler that the pool connects through.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    weight:
                      description: weight is the pool's part of what is left above
                        the floors. Default 1.
                      format: int32
                      maximum: 1000000
                      minimum: 1
                      type: integer
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .size
                    message: cannot be combined with min or max; give either size,
                      or min and max
                    rule: '!has(self.size) || !has(self.min) && !has(self.max)'
                  - message: give the pool a fixed size, or a range with min and max
                    rule: has(self.size) || has(self.min) && has(self.max)
                  - fieldPath: .min
                    message: is above max; lower min or raise max
                    rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                  - fieldPath: .reserve
                    message: cannot be combined with via, since a reserve holds direct
                      connections; remove one of them
                    rule: '!has(self.reserve) || !has(self.via)'
                  - fieldPath: .user
                    message: is missing, and via needs it; name the pooler's user
                      that the pool logs in as
                    reason: FieldValueRequired
                    rule: '!has(self.via) || has(self.user)'
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              selector:
                description: |-
                  selector selects pods in the claim's namespace, and the workloads whose
                  pod templates have those labels. It must require at least one label.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: 'would select every pod; require a label, as in {matchLabels:
                    {app: api}}'
                  rule: has(self.matchLabels) && size(self.matchLabels) > 0 || has(self.matchExpressions)
                    && size(self.matchExpressions) > 0
            required:
            - budget
            - selector
            type: object
            x-kubernetes-validations:
            - fieldPath: .pools
              message: 'is missing; declare each pool, as in [{driver: hikari, min:
                4, max: 15}] or [{size: 5}]'
              reason: FieldValueRequired
              rule: has(self.pools) || has(self.pooler)
            - fieldPath: .pooler
              message: 'cannot go together with pools: a pooler''s pools are its users
                in the budget; put any further connections in the pooler''s overhead'
              rule: '!has(self.pools) || !has(self.pooler)'
          status:
            default:
              observedGeneration: -1
            description: status is what the selected workloads have of the budget.
            properties:
              advice:
                description: advice is the budgets' on those workloads.
                items:
                  description: Advice is one thing worth changing.
                  properties:
                    code:
                      description: code names the rule, such as IdleInTransaction.
                        Codes are stable.
                      type: string
                    evidence:
                      description: |-
                        evidence is what was seen. Measured figures are those of the moment that
                        the advice appeared.
                      type: string
                    fix:
                      description: fix is what to do.
                      type: string
                    since:
                      description: since is when the advice appeared.
                      format: date-time
                      type: string
                    subject:
                      description: subject is the workload, pooler or role concerned;
                        absent for the whole server.
                      type: string
                  required:
                  - code
                  - evidence
                  - fix
                  - since
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              applied:
                description: |-
                  applied is what the last spec that could be used comes to. It stays in
                  force if one that cannot be used is stored while the operator is down.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: annotations are their declaration.
                    type: object
                  budget:
                    description: budget is the value of their label.
                    type: string
                  earlierPools:
                    description: |-
                      earlierPools are what the pods from before the claim count as, where a spec
                      has had larger pools while they ran. An edit does not make those pods smaller.
                    type: string
                  selector:
                    description: selector selects the pods.
                    type: string
                required:
                - annotations
                - budget
                - selector
                type: object
              conditions:
                description: conditions are Ready, Reconciling and Stalled.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              held:
                description: held is what the live pods may open, on the server and
                  in its poolers.
                format: int64
                type: integer
              mode:
                description: mode is the strictest of modes, so it is Observe only
                  if all are.
                enum:
                - Enforce
                - Warn
                - Observe
                type: string
              modes:
                additionalProperties:
                  description: Mode says how far the operator goes.
                  enum:
                  - Enforce
                  - Warn
                  - Observe
                  type: string
                description: modes has the mode of each budget that it draws on, by
                  name. One that does not exist is absent.
                type: object
              observedGeneration:
                description: |-
                  observedGeneration is the generation that this status describes; -1 until
                  the operator has seen the claim.
                format: int64
                type: integer
              pods:
                description: pods is the number of live pods.
                format: int64
                type: integer
              waitingPods:
                description: waitingPods is the number of pods held at the gate.
                format: int64
                type: integer
              workloads:
                description: workloads are the first 100 that the claim selects, once
                  for each of their budgets.
                items:
                  description: ClaimedWorkload is what one workload has of one budget.
                  properties:
                    adopting:
                      description: adopting is set while pods that carry no budget
                        label belong to it.
                      type: boolean
                    budget:
                      description: budget names the DatabaseBudget.
                      type: string
                    guaranteedReplicas:
                      description: |-
                        guaranteedReplicas is what its autoscaler can always scale it to. It is
                        absent unless it has one, in Shared.
                      format: int64
                      type: integer
                    guarantees:
                      description: |-
                        guarantees are what no neighbour can take from it: one for the server, and
                        one for each pooler that it connects through.
                      items:
                        description: Guarantee is a number of pods that can always
                          start, each with at least so many connections.
                        properties:
                          connections:
                            description: connections is the least that each of them
                              gets.
                            format: int64
                            type: integer
                          pods:
                            description: pods is the number of pods.
                            format: int64
                            type: integer
                          pooler:
                            description: |-
                              pooler names the pooler whose client slots are guaranteed. When absent,
                              the guarantee is for the server's connections.
                            type: string
                          rising:
                            description: rising is set while the workload is admitted
                              for more than this, and waits for room.
                            type: boolean
                        required:
                        - connections
                        - pods
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    held:
                      description: held is what the live pods may open, on the server
                        and in its poolers.
                      format: int64
                      type: integer
                    kind:
                      description: kind is the workload's kind.
                      type: string
                    name:
                      description: name is the workload's name.
                      type: string
                    namespace:
                      description: namespace is the workload's namespace.
                      type: string
                    overBudget:
                      description: |-
                        overBudget is set while it asks for more than fits, after a change that
                        admission did not check or only warned of.
                      type: boolean
                    overridesTemplate:
                      description: overridesTemplate is set when its pod template
                        has a declaration, which the claim replaces.
                      type: boolean
                    peakPods:
                      description: |-
                        peakPods is the most pods that the plan counts for it, draining ones aside.
                        In Shared those are its guaranteed replicas and their surge.
                      format: int64
                      type: integer
                    pods:
                      description: pods is the number of live pods.
                      format: int64
                      type: integer
                    pools:
                      description: pools are its pools on this budget, in the order
                        of its annotation.
                      items:
                        description: PoolStatus is one pool's planned size.
                        properties:
                          bound:
                            description: |-
                              bound is the field of the spec that keeps the pool from growing: server, or
                              one of the quotas, as in quotas[0]. It is absent at the pool's max, and at the capacity.
                            type: string
                          floor:
                            description: floor is the least that the pool may be given.
                            format: int64
                            type: integer
                          floorRule:
                            description: 'floorRule names what set the floor: min,
                              size, driver, nested or load.'
                            type: string
                          size:
                            description: size is what new pods get.
                            format: int64
                            type: integer
                        required:
                        - floor
                        - floorRule
                        - size
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    replicas:
                      description: |-
                        replicas is the number of pods that it wants now. In an overdraft it stays
                        at what ran when that began: only those are replaced past the capacity.
                      format: int64
                      type: integer
                    running:
                      description: running groups its live pods by the sizes that
                        they started with.
                      items:
                        description: RunningPods are live pods of the same sizes.
                        properties:
                          pods:
                            description: pods is their number.
                            format: int64
                            type: integer
                          sizes:
                            description: sizes are those of their pools; absent for
                              pods that the operator has not sized, which count at
                              max.
                            items:
                              format: int64
                              type: integer
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - pods
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    scalingLimited:
                      description: scalingLimited is set while its autoscaler wants
                        more replicas than there is room for.
                      type: boolean
                    usage:
                      description: usage is what it has open. It is absent unless
                        it is among the holders in the budget's status.usage.
                      properties:
                        active:
                          description: active is the number that run a statement.
                          format: int64
                          type: integer
                        connections:
                          description: connections is the number open, in any state.
                          format: int64
                          type: integer
                        idleInTransaction:
                          description: idleInTransaction is the number that wait for
                            their client inside a transaction.
                          format: int64
                          type: integer
                      required:
                      - connections
                      type: object
                    waitingPods:
                      description: waitingPods is the number of pods held at the gate.
                      format: int64
                      type: integer
                  required:
                  - budget
                  - kind
                  - name
                  - namespace
                  - peakPods
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
