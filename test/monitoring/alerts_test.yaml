# For promtool. Each alert is quiet at one time or on one budget, and fires at another.
rule_files: [../../charts/poolbudget/monitoring/alerts.yaml]
tests:
- name: no replica leads
  interval: 1m
  input_series:
  - {series: 'poolbudget_leader{pod="a"}', values: 1x4 0x10}
  - {series: 'poolbudget_leader{pod="b"}', values: 0x15}
  alert_rule_test:
  - {alertname: PoolbudgetNoLeader, eval_time: 4m}
  - {alertname: PoolbudgetNoLeader, eval_time: 6m}
  - alertname: PoolbudgetNoLeader
    eval_time: 8m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations: {summary: "No poolbudget replica leads, so pods that draw on a budget cannot start."}
- name: a stall outlasts a change of leader
  interval: 1m
  input_series:
  - {series: 'poolbudget_condition{budget="orders", type="Stalled", status="True", pod="a"}', values: 1x5 stale}
  - {series: 'poolbudget_condition{budget="orders", type="Stalled", status="True", pod="b"}', values: _x6 1x10}
  alert_rule_test:
  - {alertname: PoolbudgetStalled, eval_time: 9m}
  - alertname: PoolbudgetStalled
    eval_time: 11m
    exp_alerts:
    - exp_labels: {severity: warning, budget: orders}
      exp_annotations: {summary: "DatabaseBudget orders needs a person: read its Stalled condition."}
- name: status writes keep failing
  interval: 1m
  input_series:
  - {series: 'poolbudget_status_write_failures_total{budget="orders"}', values: 0+4x10}
  - {series: 'poolbudget_status_write_failures_total{budget="billing"}', values: 0 1x9}
  alert_rule_test:
  - {alertname: PoolbudgetStatusWritesFail, eval_time: 4m}
  - alertname: PoolbudgetStatusWritesFail
    eval_time: 8m
    exp_alerts:
    - exp_labels: {severity: warning, budget: orders}
      exp_annotations: {summary: "The status of DatabaseBudget orders cannot be written, and may be out of date: its events say why."}
- name: conditions
  interval: 1m
  input_series:
  - {series: 'poolbudget_condition{budget="orders", type="ServerObserved", status="False"}', values: 1x20}
  - {series: 'poolbudget_condition{budget="orders", type="UsageWithinGrants", status="False"}', values: 1x20}
  - {series: 'poolbudget_condition{budget="orders", type="WithinBudget", status="True"}', values: 1x20}
  - {series: 'poolbudget_condition{budget="billing", type="UsageWithinGrants", status="Unknown"}', values: 1x20}
  alert_rule_test:
  - {alertname: PoolbudgetConditionFalse, eval_time: 14m}
  - alertname: PoolbudgetConditionFalse
    eval_time: 16m
    exp_alerts:
    - exp_labels: {severity: warning, budget: orders, type: ServerObserved}
      exp_annotations: {summary: "ServerObserved of DatabaseBudget orders is False: its message says why."}
  - {alertname: PoolbudgetUsageAboveGrants, eval_time: 4m}
  - alertname: PoolbudgetUsageAboveGrants
    eval_time: 6m
    exp_alerts:
    - exp_labels: {severity: warning, budget: orders}
      exp_annotations: {summary: "A client of DatabaseBudget orders holds more than it may: UsageWithinGrants names it."}
- name: pods
  interval: 1m
  input_series:
  - {series: 'poolbudget_longest_wait_seconds{budget="orders"}', values: 0+60x20}
  - {series: 'poolbudget_longest_wait_seconds{budget="billing"}', values: 90x20}
  - {series: 'poolbudget_pods_without_budget', values: 0x19 2x20}
  alert_rule_test:
  - {alertname: PoolbudgetPodsWaiting, eval_time: 15m}
  - alertname: PoolbudgetPodsWaiting
    eval_time: 17m
    exp_alerts:
    - exp_labels: {severity: warning, budget: orders}
      exp_annotations: {summary: "A pod has waited over 10 minutes for DatabaseBudget orders: its events say why."}
  - {alertname: PoolbudgetPodsWithoutBudget, eval_time: 19m}
  - {alertname: PoolbudgetPodsWithoutBudget, eval_time: 34m}
  - alertname: PoolbudgetPodsWithoutBudget
    eval_time: 36m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations: {summary: "Pods name a DatabaseBudget that does not exist, so nothing limits them."}
- name: autoscalers
  interval: 1m
  input_series:
  - {series: 'poolbudget_workload_scaling_limited{budget="orders", kind="Deployment", workload_namespace="shop", workload="api"}', values: 0x9 1x10}
  - {series: 'poolbudget_workload_scaling_limited{budget="orders", kind="Deployment", workload_namespace="shop", workload="web"}', values: 0x20}
  alert_rule_test:
  - {alertname: PoolbudgetScalingLimited, eval_time: 14m}
  - alertname: PoolbudgetScalingLimited
    eval_time: 16m
    exp_alerts:
    - exp_labels: {severity: warning, budget: orders, kind: Deployment, workload_namespace: shop, workload: api}
      exp_annotations: {summary: "Deployment shop/api needs more replicas than DatabaseBudget orders has room for: ScalingLimited says why."}
- name: saturation
  interval: 1m
  input_series:
  - {series: 'poolbudget_workload_pool_saturated{budget="orders", kind="Deployment", workload_namespace="shop", workload="api"}', values: 0x9 1x4 0x5}
  - {series: 'poolbudget_workload_pool_saturated{budget="orders", kind="Deployment", workload_namespace="shop", workload="web"}', values: 0x20}
  alert_rule_test:
  - {alertname: PoolbudgetPoolSaturated, eval_time: 9m}
  - alertname: PoolbudgetPoolSaturated
    eval_time: 10m
    exp_alerts:
    - exp_labels: {severity: warning, budget: orders, kind: Deployment, workload_namespace: shop, workload: api}
      exp_annotations: {summary: "A pool of Deployment shop/api stays saturated: kubectl poolbudget explain says why, and what to do."}
  - {alertname: PoolbudgetPoolSaturated, eval_time: 16m}
- name: queues and advice
  interval: 1m
  input_series:
  - {series: 'poolbudget_pooler_longest_wait_seconds{budget="orders", pooler="main", user="api"}', values: 0.2x9 3x10}
  - {series: 'poolbudget_advice{budget="orders", code="IdleInTransaction"}', values: 0x9 2x10}
  - {series: 'poolbudget_advice{budget="orders", code="TwoQueues"}', values: 1x20}
  alert_rule_test:
  - {alertname: PoolbudgetPoolerQueue, eval_time: 9m}
  - alertname: PoolbudgetPoolerQueue
    eval_time: 16m
    exp_alerts:
    - exp_labels: {severity: warning, budget: orders, pooler: main}
      exp_annotations: {summary: "Clients wait in pooler main of DatabaseBudget orders: status.advice says why."}
  - {alertname: PoolbudgetAdvice, eval_time: 9m}
  - alertname: PoolbudgetAdvice
    eval_time: 16m
    exp_alerts:
    - exp_labels: {severity: info, budget: orders, code: IdleInTransaction}
      exp_annotations: {summary: "DatabaseBudget orders has IdleInTransaction: status.advice has the fix."}
