package exporter

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// Prometheus gives every series the operator's own namespace and pod, so those label names are avoided.
const (
	ofWorkload  = "budget kind workload_namespace workload"
	ofUser      = "budget pooler user"
	ofPoolerPod = "budget pooler pooler_pod"
)

var all []*prometheus.Desc

var (
	leader         = define("leader", "", "1 on the replica that grants connections and reports the gauges.")
	unbudgeted     = define("pods_without_budget", "", "Pods that name a budget which does not exist.")
	capacity       = define("capacity_connections", "budget", "Connections that the plan divides.")
	floor          = define("floor_connections", "budget", "What the workloads need at their peaks with their smallest pools.")
	planned        = define("planned_connections", "budget", "What the workloads hold at their peaks with their planned pools.")
	held           = define("held_connections", "budget", "What live pods may open now.")
	lent           = define("lent_connections", "budget", "Guaranteed connections that are on loan until draining pods have stopped.")
	borrowed       = define("borrowed_connections", "budget", "Idle connections that poolers have on loan.")
	overBudget     = define("over_budget_workloads", "budget", "Workloads that were stored with more than fits.")
	waitingPods    = define("waiting_pods", "budget", "Pods held at the gate.")
	longestWait    = define("longest_wait_seconds", "budget", "Age of the oldest pod at the gate.")
	conditions     = define("condition", "budget type status", "1 for each of the budget's conditions, under its present status.")
	adviceGiven    = define("advice", "budget code", "Subjects on which this advice stands.")
	observed       = define("observed_connections", "budget state", "Client connections on the server.")
	undeclared     = define("undeclared_connections", "budget", "Client connections that belong to no workload.")
	poolSize       = define("pool_size", ofWorkload+" pool", "Planned size of a pool, by its place in the annotation or its pooler user.")
	workloadHeld   = define("workload_held_connections", ofWorkload, "What a workload's live pods may open on the server.")
	scalingLimited = define("workload_scaling_limited", ofWorkload, "1 while a workload's autoscaler wants more replicas than there is room for, in Shared.")
	poolSaturated  = define("workload_pool_saturated", ofWorkload, "1 while one of a workload's pools stays saturated.")
	workloadSeen   = define("workload_observed_connections", ofWorkload, "What a workload has open on the server.")

	poolerWaiting     = define("pooler_waiting_clients", ofUser, "Clients in the pooler's queue.")
	poolerLongestWait = define("pooler_longest_wait_seconds", ofUser, "How long the oldest of them has waited.")
	poolerServers     = define("pooler_server_connections", ofUser, "Server connections that the pooler holds.")
	poolerShare       = define("pooler_share_connections", ofUser, "Server connections that the limits in force allow, over all pods.")
	poolerCount       = define("pooler_transactions_total", ofPoolerPod, "Transactions through the pooler.")
	poolerWaitTime    = define("pooler_wait_seconds_total", ofPoolerPod, "Time that clients spent in the queue.")
	poolerTotalTime   = define("pooler_transaction_seconds_total", ofPoolerPod, "Time that transactions took, their wait included.")
)

type series struct {
	description *prometheus.Desc
	kind        prometheus.ValueType
}

func define(name, labels, help string) series {
	s := series{prometheus.NewDesc("poolbudget_"+name, help, strings.Fields(labels), nil), prometheus.GaugeValue}
	if strings.HasSuffix(name, "_total") {
		s.kind = prometheus.CounterValue
	}
	all = append(all, s.description)
	return s
}

type output chan<- prometheus.Metric

func send[N int | int64 | float64](out output, s series, value N, labels ...string) {
	out <- prometheus.MustNewConstMetric(s.description, s.kind, float64(value), labels...)
}
