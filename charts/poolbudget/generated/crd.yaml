---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: databasebudgets.poolbudget.io
spec:
  group: poolbudget.io
  names:
    kind: DatabaseBudget
    listKind: DatabaseBudgetList
    plural: databasebudgets
    shortNames:
    - dbb
    singular: databasebudget
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.capacity
      name: Capacity
      type: integer
    - jsonPath: .status.planned
      name: Planned
      type: integer
    - jsonPath: .status.held
      name: Held
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .spec.mode
      name: Mode
      priority: 1
      type: string
    - jsonPath: .spec.autoscaling
      name: Autoscaling
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          DatabaseBudget divides one PostgreSQL server's connections among the
          workloads that name it, in a PoolClaim or in their label poolbudget.io/budget.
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
            description: spec describes the server and who may draw on it.
            properties:
              autoscaling:
                default: Reserved
                description: |-
                  autoscaling says what an autoscaled workload is guaranteed. With Reserved,
                  the default, that is its maximum, so all maximums must fit at once. With
                  Shared it is its minimum, and each step above that passes as far as there
                  is room at that moment.
                enum:
                - Reserved
                - Shared
                type: string
              connection:
                description: |-
                  connection lets the operator watch the server through one connection,
                  which is taken off the capacity. When absent, the declarations are trusted.
                properties:
                  secretRef:
                    description: |-
                      secretRef names the Secret key that holds a PostgreSQL connection string.
                      The same Secret may hold ca.crt, to verify the server, and tls.crt with
                      tls.key, a client certificate.
                    properties:
                      key:
                        default: uri
                        description: key is the key within the Secret. Default uri.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: name is the Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: namespace is the operator's own, or one of the
                          chart's databaseNamespaces.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                required:
                - secretRef
                type: object
              maxConnections:
                description: maxConnections is the server's max_connections.
                format: int32
                maximum: 262143
                minimum: 1
                type: integer
              mode:
                default: Enforce
                description: |-
                  mode says how far the operator goes. Enforce, the default, sizes pools,
                  rejects changes that cannot fit and holds pods until their connections are
                  free. Warn sizes pools, but never blocks or evicts. Observe only reports.
                enum:
                - Enforce
                - Warn
                - Observe
                type: string
              namespaceSelector:
                description: |-
                  namespaceSelector selects the namespaces whose workloads may draw on this
                  budget. The empty selector {} selects every namespace.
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
              poolers:
                description: poolers are the PgBouncers in front of this server.
                items:
                  description: |-
                    Pooler is a PgBouncer in front of the server. Its pod template carries the
                    budget label and the annotation poolbudget.io/pooler with its name.
                  properties:
                    configMap:
                      description: |-
                        configMap names the ConfigMap that the operator creates and keeps the
                        [users] file in. When absent, the pooler is only counted, at fixed sizes.
                      maxLength: 253
                      minLength: 1
                      type: string
                    consoleSecretRef:
                      description: |-
                        consoleSecretRef names the Secret with the keys username and password of
                        one of PgBouncer's admin_users. When absent, the console is not read.
                      properties:
                        name:
                          description: name is the object's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    consoleTLS:
                      description: |-
                        consoleTLS requires TLS to the console and checks each pod's certificate
                        against the key ca.crt of the console Secret. When absent, TLS is used where
                        the pod offers it, unchecked, and the password is never sent as clear text.
                      properties:
                        serverName:
                          description: serverName is the name that the certificate
                            must carry, such as the Service's.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - serverName
                      type: object
                    maxClientConnections:
                      description: |-
                        maxClientConnections is each pod's max_client_conn. With poolerRef it may
                        be absent, and is then read from the Pooler.
                      format: int32
                      maximum: 1000000
                      minimum: 1
                      type: integer
                    name:
                      description: name is what the pooler annotation and a pool's
                        via field say.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    namespace:
                      description: namespace holds the pooler's pods, its ConfigMap
                        and its Secret.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    overhead:
                      description: |-
                        overhead is each pod's connections outside the users' pools, such as
                        auth_user's. Default 0. With poolerRef it is at least the auth user's pool.
                      format: int32
                      maximum: 10000
                      minimum: 0
                      type: integer
                    poolerRef:
                      description: |-
                        poolerRef names a CloudNativePG Pooler, which is then counted from its own
                        instances and default_pool_size.
                      properties:
                        name:
                          description: name is the object's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    port:
                      description: |-
                        port is PgBouncer's listen_port, where the console is reached on each pod.
                        Default 6432, and 5432 with poolerRef.
                      format: int32
                      maximum: 65535
                      minimum: 1
                      type: integer
                    users:
                      description: users are the roles that connect through the pooler.
                      items:
                        description: PoolerUser is one role's pool in a pooler. Sizes
                          are for each pooler pod and database.
                        properties:
                          clientIdleTimeout:
                            description: clientIdleTimeout is the user's client_idle_timeout,
                              from PgBouncer 1.24. When absent, PgBouncer's own applies.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a positive duration with a unit, such
                                as 500ms, 2s or 15m
                              rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$')
                                && duration(self) > duration('0s')
                          databases:
                            default: 1
                            description: |-
                              databases is the number of [databases] entries that the user connects to;
                              it has a pool on each. Default 1.
                            format: int32
                            maximum: 1000
                            minimum: 1
                            type: integer
                          idleTransactionTimeout:
                            description: |-
                              idleTransactionTimeout disconnects a client that idles this long inside a
                              transaction, from PgBouncer 1.24. It also ends the lock that some tools hold
                              during a migration. When absent, PgBouncer's own setting applies.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a positive duration with a unit, such
                                as 500ms, 2s or 15m
                              rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$')
                                && duration(self) > duration('0s')
                          max:
                            description: max is the largest pool that the user may
                              be given.
                            format: int32
                            maximum: 10000
                            minimum: 1
                            type: integer
                          maxClientConnections:
                            description: |-
                              maxClientConnections is the user's max_user_client_connections in each pod, from
                              PgBouncer 1.24. Its clients' pools are sized and admitted against it. When absent,
                              only the pooler's limit counts.
                            format: int32
                            maximum: 1000000
                            minimum: 1
                            type: integer
                          min:
                            description: min is the smallest pool that the user may
                              be given.
                            format: int32
                            maximum: 10000
                            minimum: 1
                            type: integer
                          name:
                            description: name is the PostgreSQL role.
                            maxLength: 63
                            minLength: 1
                            type: string
                          poolMode:
                            description: |-
                              poolMode is the user's pool_mode. The operator's line replaces any other
                              [users] line of that name, so a mode for one user belongs here. Without
                              configMap it states what the ini sets. When absent, the database's or the
                              global mode applies, and is read from the console.
                            enum:
                            - session
                            - transaction
                            - statement
                            type: string
                          queryTimeout:
                            description: queryTimeout is the user's query_timeout,
                              from PgBouncer 1.24. When absent, PgBouncer's own applies.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a positive duration with a unit, such
                                as 500ms, 2s or 15m
                              rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$')
                                && duration(self) > duration('0s')
                          size:
                            description: size is a fixed pool size, in place of min
                              and max.
                            format: int32
                            maximum: 10000
                            minimum: 1
                            type: integer
                          transactionTimeout:
                            description: transactionTimeout is the user's transaction_timeout,
                              from PgBouncer 1.25. When absent, PgBouncer's own applies.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a positive duration with a unit, such
                                as 500ms, 2s or 15m
                              rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$')
                                && duration(self) > duration('0s')
                          weight:
                            default: 1
                            description: weight is the user's part of what is left
                              above the floors. Default 1.
                            format: int32
                            maximum: 1000
                            minimum: 1
                            type: integer
                        required:
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: give min and max together, or size alone
                          rule: has(self.min) == has(self.max) && !(has(self.size)
                            && has(self.min))
                        - message: min must not be above max
                          rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                      maxItems: 200
                      minItems: 1
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    version:
                      description: |-
                        version is PgBouncer's major and minor version, such as "1.24". It decides
                        which keys are written, and is checked against the console.
                      maxLength: 16
                      pattern: ^[0-9]{1,3}\.[0-9]{1,3}(\.[0-9]{1,3})?$
                      type: string
                  required:
                  - name
                  - namespace
                  - users
                  type: object
                  x-kubernetes-validations:
                  - message: 'configMap needs version and consoleSecretRef: new limits
                      are loaded and checked through the console'
                    rule: '!has(self.configMap) || (has(self.version) && has(self.consoleSecretRef))'
                  - message: 'configMap cannot go with poolerRef: a CloudNativePG
                      Pooler includes no file'
                    rule: '!(has(self.configMap) && has(self.poolerRef))'
                  - message: 'min and max need configMap: without it the pooler is
                      only counted, so give each user its fixed size'
                    rule: has(self.configMap) || self.users.all(u, !has(u.min))
                  - message: each user needs size, or min and max; with poolerRef
                      it takes neither, since the Pooler's default_pool_size counts
                    rule: 'has(self.poolerRef) ? self.users.all(u, !has(u.size)) :
                      self.users.all(u, has(u.size) || has(u.min))'
                  - message: 'maxClientConnections is required: it is each pod''s
                      max_client_conn'
                    rule: has(self.poolerRef) || has(self.maxClientConnections)
                  - message: consoleTLS needs consoleSecretRef
                    rule: '!has(self.consoleTLS) || has(self.consoleSecretRef)'
                  - message: 'a user''s timeouts need configMap: without it nothing
                      is written'
                    rule: has(self.configMap) || self.users.all(u, !has(u.idleTransactionTimeout)
                      && !has(u.queryTimeout) && !has(u.clientIdleTimeout) && !has(u.transactionTimeout))
                  - message: 'poolMode cannot go with poolerRef: the Pooler''s own
                      counts'
                    rule: '!has(self.poolerRef) || self.users.all(u, !has(u.poolMode))'
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              quotas:
                description: |-
                  quotas cap what groups of namespaces may plan on together. A workload
                  counts against every quota that selects its namespace. When absent, only
                  the capacity applies.
                items:
                  description: Quota caps what a group of namespaces may plan on.
                  properties:
                    max:
                      description: max is the most connections that their workloads
                        may plan on together.
                      format: int32
                      maximum: 262143
                      minimum: 0
                      type: integer
                    name:
                      description: name identifies the quota in messages.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    namespaceSelector:
                      description: |-
                        namespaceSelector selects the namespaces that share the quota. The empty
                        selector {} selects every namespace.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                  required:
                  - max
                  - name
                  - namespaceSelector
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              reserves:
                default: {}
                description: |-
                  reserves are the connections that the plan leaves alone. When absent, 3
                  are kept for superusers.
                properties:
                  named:
                    description: |-
                      named sets connections aside for people, tools and the pools that say
                      reserve: NAME, whose pods queue inside it.
                    items:
                      description: NamedReserve is a number of connections set aside
                        under a name.
                      properties:
                        connections:
                          description: connections is the size of the reserve.
                          format: int32
                          maximum: 262143
                          minimum: 1
                          type: integer
                        name:
                          description: name is what a pool's reserve field says to
                            draw on it.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        namespaceSelector:
                          description: |-
                            namespaceSelector selects the namespaces whose pods may draw on the reserve.
                            When absent, every namespace that the budget allows may.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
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
                      required:
                      - connections
                      - name
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  reserved:
                    default: 0
                    description: |-
                      reserved is the server's reserved_connections plus whatever a provider
                      keeps for itself. Default 0.
                    format: int32
                    maximum: 262143
                    minimum: 0
                    type: integer
                  superuser:
                    default: 3
                    description: superuser is the server's superuser_reserved_connections.
                      Default 3.
                    format: int32
                    maximum: 262143
                    minimum: 0
                    type: integer
                type: object
              resize:
                default: WhenNeeded
                description: |-
                  resize says when a running pod is evicted so that its replacement gets the
                  planned size. WhenNeeded, the default, does so while a workload's guarantee
                  lacks room, and to grow back the pods that it made small for that. Always does so until every pod runs at its planned
                  size. Never leaves it to the next rollout.
                enum:
                - WhenNeeded
                - Always
                - Never
                type: string
              roleLimits:
                description: |-
                  roleLimits keeps the CONNECTION LIMIT of each role that it lists at what
                  that role's workloads may hold. When absent, the operator limits no role.
                properties:
                  idleInTransactionTimeout:
                    description: |-
                      idleInTransactionTimeout is set as each limited role's
                      idle_in_transaction_session_timeout. It also ends the lock that some tools
                      hold during a migration. When absent, each role keeps its own.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration with a unit, such as 500ms,
                        2s or 15m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$')
                        && duration(self) > duration('0s')
                  roles:
                    description: roles are the roles that may be limited. When absent,
                      no role is newly limited.
                    items:
                      description: ListedRole is a role that may be limited.
                      properties:
                        name:
                          description: name is the PostgreSQL role.
                          maxLength: 63
                          minLength: 1
                          type: string
                        namespaceSelector:
                          description: |-
                            namespaceSelector selects the namespaces whose pools and poolers can have
                            the role limited. Write {} for all that the budget allows.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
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
                      required:
                      - name
                      - namespaceSelector
                      type: object
                    maxItems: 200
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              server:
                description: |-
                  server describes the machine. Pools then stop growing once the workloads
                  at their ceilings hold cores × 2 + spindles connections. When absent,
                  pools grow until the capacity is used.
                properties:
                  cores:
                    description: cores is the number of physical cores.
                    format: int32
                    maximum: 4096
                    minimum: 1
                    type: integer
                  spindles:
                    description: |-
                      spindles is the number of disks that a query can wait on; 0, the default,
                      when the working set is cached or on SSDs.
                    format: int32
                    maximum: 4096
                    minimum: 0
                    type: integer
                required:
                - cores
                type: object
              timeouts:
                description: |-
                  timeouts are injected into the pools whose driver can take them. When
                  absent, drivers keep their own.
                properties:
                  acquire:
                    description: acquire is how long a request waits for a pooled
                      connection, such as 2s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration with a unit, such as 500ms,
                        2s or 15m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$')
                        && duration(self) > duration('0s')
                  leakDetection:
                    description: |-
                      leakDetection is how long a connection may be borrowed before the pool logs
                      it, such as 20s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration with a unit, such as 500ms,
                        2s or 15m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$')
                        && duration(self) > duration('0s')
                  networkIdle:
                    description: |-
                      networkIdle is how long the network keeps an idle connection, such as 15m.
                      Lifetimes and keepalives are set safely below it.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration with a unit, such as 500ms,
                        2s or 15m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$')
                        && duration(self) > duration('0s')
                  request:
                    description: request is how long callers wait for a whole request,
                      such as 30s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a positive duration with a unit, such as 500ms,
                        2s or 15m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$')
                        && duration(self) > duration('0s')
                type: object
                x-kubernetes-validations:
                - fieldPath: .acquire
                  message: acquire must be below request, or callers give up before
                    the pool reports that it is exhausted
                  rule: '!has(self.acquire) || !has(self.request) || duration(self.acquire)
                    < duration(self.request)'
            required:
            - maxConnections
            - namespaceSelector
            type: object
            x-kubernetes-validations:
            - fieldPath: .reserves
              message: 'the reserves leave no capacity: superuser + reserved + the
                named reserves (+ 1 for spec.connection) must be below maxConnections'
              rule: 'self.maxConnections > self.reserves.superuser + self.reserves.reserved
                + (has(self.reserves.named) ? self.reserves.named.map(r, r.connections).sum()
                : 0) + (has(self.connection) ? 1 : 0)'
            - fieldPath: .roleLimits
              message: roleLimits needs spec.connection
              rule: '!has(self.roleLimits) || has(self.connection)'
          status:
            default:
              observedGeneration: -1
            description: status holds the plan, the guarantees and the conditions.
            properties:
              advice:
                description: advice lists what is worth changing, by code and subject.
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
              autoscaling:
                description: |-
                  autoscaling is Shared while that policy applies, and else absent. After a
                  switch to Reserved it stays until the maximums fit with no pod restarted.
                enum:
                - Reserved
                - Shared
                type: string
              capacity:
                description: capacity is maxConnections less every reserve.
                format: int64
                type: integer
              conditions:
                description: |-
                  conditions are Ready, Reconciling and Stalled for the whole, and
                  WithinBudget, ScalingLimited, ServerObserved, UsageWithinGrants and PoolersInSync for the parts.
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
              floor:
                description: |-
                  floor is what the workloads need, each at its peak with its smallest pools.
                  In Shared, each counts at its guaranteed pods, here and in planned.
                format: int64
                type: integer
              held:
                description: |-
                  held is what live pods may open now, terminating ones included. It can lag
                  by some seconds.
                format: int64
                type: integer
              history:
                description: |-
                  history names the ConfigMap that holds each workload's use of the server
                  over the last two weeks, which "kubectl poolbudget recommend" reads.
                properties:
                  name:
                    description: name is the ConfigMap's.
                    type: string
                  namespace:
                    description: namespace is the operator's.
                    type: string
                required:
                - name
                - namespace
                type: object
              leader:
                description: |-
                  leader is the operator replica that wrote this status. A new leader writes
                  it before it grants, which voids a write that the old one has under way.
                type: string
              limitedRoles:
                description: |-
                  limitedRoles are the roles that spec.roleLimits has taken over, with the
                  settings that they get back when it lets them go. Each role's comment on
                  the server holds those too.
                items:
                  description: LimitedRole is a role whose CONNECTION LIMIT the operator
                    keeps.
                  properties:
                    keepsOwnTimeout:
                      description: keepsOwnTimeout is set while the operator leaves
                        its idle_in_transaction_session_timeout alone.
                      type: boolean
                    limit:
                      description: limit is its CONNECTION LIMIT.
                      format: int64
                      type: integer
                    listed:
                      description: |-
                        listed is set once spec.roleLimits.roles has named it. A role that was
                        limited without that list stays limited until the list is written.
                      type: boolean
                    name:
                      description: name is the PostgreSQL role.
                      type: string
                    previousIdleInTransactionTimeout:
                      description: |-
                        previousIdleInTransactionTimeout is the idle_in_transaction_session_timeout
                        that it had before; absent if it had none of its own, or keeps it.
                      type: string
                    previousLimit:
                      description: previousLimit is the CONNECTION LIMIT that it had
                        before; -1 is none.
                      format: int64
                      type: integer
                  required:
                  - name
                  - previousLimit
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: |-
                  observedGeneration is the generation that this status describes; -1 until
                  the operator has seen the budget.
                format: int64
                type: integer
              planned:
                description: planned is what the workloads hold, each at its peak
                  with its planned pools.
                format: int64
                type: integer
              poolers:
                description: poolers shows each pooler's client slots and its users'
                  shares.
                items:
                  description: PoolerStatus shows one pooler's client slots and its
                    users' shares.
                  properties:
                    clientCapacity:
                      description: clientCapacity is max_client_conn over the pods
                        that stay available in a rollout.
                      format: int64
                      type: integer
                    clientHeld:
                      description: clientHeld is what their live pods may open now.
                      format: int64
                      type: integer
                    clientPlanned:
                      description: clientPlanned is what the pools that connect through
                        it hold at their peaks.
                      format: int64
                      type: integer
                    currentShares:
                      description: |-
                        currentShares are the limits in its ConfigMap, while those differ from shares.
                        They follow demand within seconds, and are written here less often.
                      items:
                        description: Share is one user's limit in each pooler pod.
                        properties:
                          databases:
                            description: databases is its number of pools; max_user_connections
                              is size × databases.
                            format: int64
                            type: integer
                          size:
                            description: size is its pool_size.
                            format: int64
                            type: integer
                          user:
                            description: user is the PostgreSQL role.
                            type: string
                        required:
                        - databases
                        - size
                        - user
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    name:
                      description: name is the pooler's name.
                      type: string
                    pods:
                      description: pods are those of a pooler that is only counted,
                        up to 100.
                      items:
                        description: CountedPod is a pod of a pooler whose limits
                          the operator does not write.
                        properties:
                          connections:
                            description: connections is the most that its limits have
                              allowed, or less once its console has shown that.
                            format: int64
                            type: integer
                          name:
                            description: name is the pod's name.
                            type: string
                          uid:
                            description: uid is the pod's UID.
                            type: string
                        required:
                        - connections
                        - name
                        - uid
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    sessionUsers:
                      description: sessionUsers are those that its consoles show in
                        session mode, and whose spec states no mode.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    shares:
                      description: shares are the planned limits, as far as there
                        is room for them now.
                      items:
                        description: Share is one user's limit in each pooler pod.
                        properties:
                          databases:
                            description: databases is its number of pools; max_user_connections
                              is size × databases.
                            format: int64
                            type: integer
                          size:
                            description: size is its pool_size.
                            format: int64
                            type: integer
                          user:
                            description: user is the PostgreSQL role.
                            type: string
                        required:
                        - databases
                        - size
                        - user
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - clientCapacity
                  - clientHeld
                  - clientPlanned
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              reserves:
                description: reserves shows the use of the named reserves by pods.
                items:
                  description: ReserveStatus is the use of one named reserve.
                  properties:
                    held:
                      description: held is what live pods may open in it now.
                      format: int64
                      type: integer
                    name:
                      description: name is the reserve's name.
                      type: string
                  required:
                  - held
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              server:
                description: server holds the server's own limits, as last read through
                  spec.connection.
                properties:
                  maxConnections:
                    description: maxConnections is its max_connections.
                    format: int64
                    type: integer
                  reserved:
                    description: reserved is the sum of its reserve settings, a provider's
                      included.
                    format: int64
                    type: integer
                  version:
                    description: version is PostgreSQL's major version.
                    format: int32
                    type: integer
                required:
                - maxConnections
                - reserved
                type: object
              unplannedNamespaces:
                description: |-
                  unplannedNamespaces are those in which pods of no listed workload hold
                  connections. Those pods go on counting if their namespace is shut out.
                items:
                  type: string
                maxItems: 500
                type: array
                x-kubernetes-list-type: atomic
              usage:
                description: |-
                  usage shows who holds the server's connections. Small changes show within
                  about a minute; the metrics follow every reading. An outage keeps the last figures.
                properties:
                  active:
                    description: active is the number that run a statement.
                    format: int64
                    type: integer
                  connections:
                    description: connections is the number open, in any state.
                    format: int64
                    type: integer
                  holders:
                    description: holders are the budget's workloads that hold connections,
                      largest first.
                    items:
                      description: Holder is a workload that holds connections, or
                        a role where no single workload is known.
                      properties:
                        active:
                          description: active is the number that run a statement.
                          format: int64
                          type: integer
                        connections:
                          description: connections is the number open, in any state.
                          format: int64
                          type: integer
                        granted:
                          description: granted is what its live pods may open.
                          format: int64
                          type: integer
                        idleInTransaction:
                          description: idleInTransaction is the number that wait for
                            their client inside a transaction.
                          format: int64
                          type: integer
                        kind:
                          description: kind is the workload's kind, or Role for a
                            PostgreSQL role.
                          type: string
                        name:
                          description: name is the workload's or the role's name.
                          type: string
                        namespace:
                          description: namespace is the workload's namespace; absent
                            for a role.
                          type: string
                        reserved:
                          description: |-
                            reserved is the part of a superuser's or a provider's connections that
                            reserves.superuser and reserves.reserved cover.
                          format: int64
                          type: integer
                      required:
                      - connections
                      - kind
                      - name
                      type: object
                    maxItems: 50
                    type: array
                    x-kubernetes-list-type: atomic
                  idleInTransaction:
                    description: idleInTransaction is the number that wait for their
                      client inside a transaction.
                    format: int64
                    type: integer
                  undeclared:
                    description: |-
                      undeclared is the part of connections that belongs to no workload of the budget,
                      less what the server's own reserves cover.
                    format: int64
                    type: integer
                  undeclaredHolders:
                    description: undeclaredHolders are the other clients, largest
                      first.
                    items:
                      description: Holder is a workload that holds connections, or
                        a role where no single workload is known.
                      properties:
                        active:
                          description: active is the number that run a statement.
                          format: int64
                          type: integer
                        connections:
                          description: connections is the number open, in any state.
                          format: int64
                          type: integer
                        granted:
                          description: granted is what its live pods may open.
                          format: int64
                          type: integer
                        idleInTransaction:
                          description: idleInTransaction is the number that wait for
                            their client inside a transaction.
                          format: int64
                          type: integer
                        kind:
                          description: kind is the workload's kind, or Role for a
                            PostgreSQL role.
                          type: string
                        name:
                          description: name is the workload's or the role's name.
                          type: string
                        namespace:
                          description: namespace is the workload's namespace; absent
                            for a role.
                          type: string
                        reserved:
                          description: |-
                            reserved is the part of a superuser's or a provider's connections that
                            reserves.superuser and reserves.reserved cover.
                          format: int64
                          type: integer
                      required:
                      - connections
                      - kind
                      - name
                      type: object
                    maxItems: 50
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - connections
                - undeclared
                type: object
              waitingPods:
                description: waitingPods is the number of pods held at the gate.
                format: int64
                type: integer
              workloads:
                description: workloads are the members of the budget, by namespace,
                  name and kind.
                items:
                  description: WorkloadStatus is one workload's part of the plan.
                  properties:
                    adopting:
                      description: adopting is set while pods that carry no budget
                        label belong to it.
                      type: boolean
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
                    peakPods:
                      description: |-
                        peakPods is the most pods that the plan counts for it, draining ones aside.
                        In Shared those are its guaranteed replicas and their surge.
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
                    scalingLimited:
                      description: scalingLimited is set while its autoscaler wants
                        more replicas than there is room for.
                      type: boolean
                  required:
                  - kind
                  - name
                  - namespace
                  - peakPods
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 63 characters, since workloads name
            it in a label
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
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
