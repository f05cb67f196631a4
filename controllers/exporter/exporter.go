// Package exporter works the gauges out from the snapshots at each scrape, so that a series leaves with its object.
package exporter

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/gate"
	"github.com/poolbudget/poolbudget/controllers/server"
	"github.com/poolbudget/poolbudget/internal/metrics"
	"github.com/poolbudget/poolbudget/internal/observe/advice"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/postgres"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

// Collector is all of poolbudget's metrics.
type Collector struct {
	Gate     *gate.Gate
	Servers  *server.Reconciler
	Consoles func(budget, pooler string) []pgbouncer.PodSnapshot
}

// Describe is part of prometheus.Collector.
func (Collector) Describe(out chan<- *prometheus.Desc) {
	metrics.Describe(out)
	for _, description := range all {
		out <- description
	}
}

// Collect is part of prometheus.Collector.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	metrics.Collect(c.Gate.Cache.BudgetNames(), out)
	if c.Gate.CheckLease() != nil {
		send(out, leader, 0)
		return
	}
	send(out, leader, 1)
	send(out, unbudgeted, c.Gate.Cache.PodsWithoutBudget())
	for _, name := range c.Gate.Budgets() {
		if fault := recovery.Catch(func() { c.collectBudget(out, name) }); fault != nil {
			log.Log.Error(fault, "Collecting a budget's metrics panicked", "budget", name, "stack", fault.Stack)
		}
	}
}

func (c Collector) collectBudget(out output, name string) {
	snap := c.Gate.Snapshot(name)
	if snap == nil {
		return
	}
	reading := c.Servers.Reading(name)
	sendBudget(out, snap)
	sendReading(out, name, reading)
	sendWorkloads(out, snap, reading)
	for _, pooler := range snap.Budget.Spec.Poolers {
		sendPooler(out, name, pooler, c.Consoles(name, pooler.Name))
	}
}

func sendBudget(out output, snap *snapshot.Snapshot) {
	name, status := snap.Budget.Name, snap.Status()
	send(out, capacity, status.Capacity, name)
	send(out, floor, status.Floor, name)
	send(out, planned, status.Planned, name)
	send(out, held, status.Held, name)
	send(out, lent, snap.Accounts[0].Limits[0].Lent(), name)
	send(out, borrowed, snap.Accounts[0].Limits[0].Borrowed(), name)
	send(out, waitingPods, status.WaitingPods, name)
	var longest time.Duration
	for _, w := range snap.Waiting() {
		for _, pod := range w.Waiting {
			if !pod.Terms.NamespaceDenied {
				longest = max(longest, time.Since(time.Unix(pod.Created, 0)))
			}
		}
	}
	send(out, overBudget, len(slices.DeleteFunc(status.Workloads, func(w v1alpha1.WorkloadStatus) bool { return !w.OverBudget })), name)
	send(out, longestWait, longest.Seconds(), name)
	for _, condition := range snap.Budget.Status.Conditions {
		send(out, conditions, 1, name, condition.Type, string(condition.Status))
	}
}

func sendReading(out output, budget string, reading server.Reading) {
	subjects := map[string]int{}
	for _, given := range reading.Advice {
		subjects[given.Code]++
	}
	for _, code := range advice.Codes {
		send(out, adviceGiven, subjects[code], budget, code)
	}
	if seen := reading.Usage; seen != nil {
		send(out, observed, seen.Active, budget, string(postgres.Active))
		send(out, observed, seen.IdleInTransaction, budget, string(postgres.IdleInTransaction))
		send(out, observed, seen.Connections-seen.Active-seen.IdleInTransaction, budget, string(postgres.Idle))
		send(out, undeclared, seen.UndeclaredConnections, budget)
	}
}

// sendWorkloads sends only a budget's members, whose number is limited.
func sendWorkloads(out output, snap *snapshot.Snapshot, reading server.Reading) {
	seen, open, saturated := reading.Usage, map[usage.Ref]int64{}, map[string]int{}
	for _, given := range reading.Advice {
		if given.Code == advice.PoolSaturated {
			saturated[given.Subject] = 1
		}
	}
	if seen != nil {
		for _, holder := range seen.Declared {
			open[holder.Ref] = holder.Connections
		}
	}
	for _, u := range snap.Workloads {
		if u.Member == nil || u.Member.NamespaceDenied {
			continue
		}
		labels := []string{snap.Budget.Name, u.Kind, u.Namespace, u.Name}
		for i, size := range u.Sizes() {
			pool := strconv.Itoa(u.Member.Pools[i].Index)
			if u.Member.Pooler != nil {
				pool = u.Member.Pools[i].User
			}
			send(out, poolSize, size, append(slices.Clip(labels), pool)...)
		}
		granted := 0
		for _, pod := range u.Pods {
			granted += pod.ServerCost(snap.Budget.Name)
		}
		send(out, workloadHeld, granted, labels...)
		if u.Member.Steps() {
			send(out, scalingLimited, snapshot.Rank(u.ScalingLimited()), labels...)
		}
		if seen != nil {
			send(out, workloadSeen, open[usage.Ref(u.Ref)], labels...)
			send(out, poolSaturated, saturated[u.String()], labels...)
		}
	}
}

// sendPooler sums the users that the budget does not list under the empty name.
func sendPooler(out output, budget string, pooler v1alpha1.Pooler, consoles []pgbouncer.PodSnapshot) {
	if len(consoles) == 0 {
		return
	}
	users := map[string]*pgbouncer.Pool{"": {}}
	for _, user := range pooler.Users {
		users[user.Name] = &pgbouncer.Pool{}
	}
	for _, pod := range consoles {
		for _, pool := range pod.Pools {
			sum := cmp.Or(users[pool.User], users[""])
			sum.ClientsWaiting += pool.ClientsWaiting
			sum.Servers += pool.Servers
			sum.MaxWait = max(sum.MaxWait, pool.MaxWait)
		}
		var total pgbouncer.Stats
		for _, stats := range pod.Stats {
			total.Transactions += stats.Transactions
			total.WaitTime += stats.WaitTime
			total.TransactionTime += stats.TransactionTime
		}
		send(out, poolerCount, total.Transactions, budget, pooler.Name, pod.Pod)
		send(out, poolerWaitTime, total.WaitTime.Seconds(), budget, pooler.Name, pod.Pod)
		send(out, poolerTotalTime, total.TransactionTime.Seconds(), budget, pooler.Name, pod.Pod)
	}
	for user, sum := range users {
		send(out, poolerWaiting, sum.ClientsWaiting, budget, pooler.Name, user)
		send(out, poolerLongestWait, sum.MaxWait.Seconds(), budget, pooler.Name, user)
		send(out, poolerServers, sum.Servers, budget, pooler.Name, user)
		share := 0
		for _, pod := range consoles {
			share += pod.Users[user].MaxConnections
		}
		if share > 0 {
			send(out, poolerShare, share, budget, pooler.Name, user)
		}
	}
}
