# Each rule drops the replica's labels, so that a new leader does not restart an alert.
groups:
- name: poolbudget
  rules:
  - alert: PoolbudgetNoLeader
    expr: absent(poolbudget_leader == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No poolbudget replica leads, so pods that draw on a budget cannot start.
  - alert: PoolbudgetStalled
    expr: max by (budget) (poolbudget_condition{type="Stalled", status="True"})
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "DatabaseBudget {{ $labels.budget }} needs a person: read its Stalled condition."
  - alert: PoolbudgetStatusWritesFail
    expr: sum by (budget) (increase(poolbudget_status_write_failures_total[2m])) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "The status of DatabaseBudget {{ $labels.budget }} cannot be written, and may be out of date: its events say why."
  - alert: PoolbudgetConditionFalse
    expr: max by (budget, type) (poolbudget_condition{type=~"WithinBudget|ServerObserved|PoolersInSync", status="False"})
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.type }} of DatabaseBudget {{ $labels.budget }} is False: its message says why."
  - alert: PoolbudgetUsageAboveGrants
    expr: max by (budget) (poolbudget_condition{type="UsageWithinGrants", status="False"})
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "A client of DatabaseBudget {{ $labels.budget }} holds more than it may: UsageWithinGrants names it."
  - alert: PoolbudgetPodsWaiting
    expr: max by (budget) (poolbudget_longest_wait_seconds) > 600
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "A pod has waited over 10 minutes for DatabaseBudget {{ $labels.budget }}: its events say why."
  - alert: PoolbudgetScalingLimited
    expr: max by (budget, kind, workload_namespace, workload) (poolbudget_workload_scaling_limited) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }} needs more replicas than DatabaseBudget {{ $labels.budget }} has room for: ScalingLimited says why."
  - alert: PoolbudgetPoolSaturated
    expr: max by (budget, kind, workload_namespace, workload) (poolbudget_workload_pool_saturated) > 0
    labels: {severity: warning}
    annotations:
      summary: "A pool of {{ $labels.kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }} stays saturated: kubectl poolbudget explain says why, and what to do."
  - alert: PoolbudgetPodsWithoutBudget
    expr: max(poolbudget_pods_without_budget) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Pods name a DatabaseBudget that does not exist, so nothing limits them.
  - alert: PoolbudgetPoolerQueue
    expr: max by (budget, pooler) (poolbudget_pooler_longest_wait_seconds) > 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "Clients wait in pooler {{ $labels.pooler }} of DatabaseBudget {{ $labels.budget }}: status.advice says why."
  - alert: PoolbudgetAdvice
    expr: max by (budget, code) (poolbudget_advice{code=~"IdleInTransaction|TooManyActive|SearchPathLeak|ListenThroughPooler|AdvisoryLockThroughPooler"}) > 0
    for: 5m
    labels: {severity: info}
    annotations:
      summary: "DatabaseBudget {{ $labels.budget }} has {{ $labels.code }}: status.advice has the fix."
