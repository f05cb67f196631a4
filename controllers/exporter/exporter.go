// Package exporter works the gauges out from the books at each scrape, so that a series leaves with its object.
package exporter

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/cluster"
	"github.com/poolbudget/poolbudget/controllers/gate"
	"github.com/poolbudget/poolbudget/controllers/server"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/metrics"
	"github.com/poolbudget/poolbudget/internal/observe/advice"
	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/postgres"
	"github.com/poolbudget/poolbudget/internal/recovery"
)

// Collector is all of poolbudget's metrics.
type Collector struct {
	Cache    *cluster.Cache
	Gate     *gate.Gate
	Servers  *server.Reconciler
	Consoles func(budget string) []pgbouncer.PodSnapshot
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
	var budgets []string
	var orphans int
	c.Cache.With(func(index *demand.Index) { budgets, orphans = index.BudgetNames(), podsWithoutBudget(index) })
	metrics.Collect(budgets, out)
	if c.Gate.CheckLease() != nil {
		send(out, leader, 0)
		return
	}
	send(out, leader, 1)
	send(out, unbudgeted, orphans)
	for name, book := range c.Gate.Books() {
		if fault := recovery.Catch(func() { c.collectBudget(out, name, book) }); fault != nil {
			log.Log.Error(fault, "Collecting a budget's metrics panicked", "budget", name, "stack", fault.Stack)
		}
	}
}

func (c Collector) collectBudget(out output, name string, book *decide.Book) {
	reading := c.Servers.Reading(name)
	sendBudget(out, book)
	sendReading(out, name, reading)
	sendWorkloads(out, book, reading.Usage)
	consoles := c.Consoles(name)
	for _, pooler := range book.Budget.Spec.Poolers {
		sendPooler(out, name, pooler, consoles)
	}
}

func podsWithoutBudget(index *demand.Index) (pods int) {
	for _, name := range index.NamedBudgets() {
		if index.Budget(name) == nil {
			for _, group := range index.PodGroups(name) {
				pods += len(group)
			}
		}
	}
	return pods
}

func sendBudget(out output, book *decide.Book) {
	name, status := book.Budget.Name, book.Status()
	send(out, capacity, status.Capacity, name)
	send(out, floor, status.Floor, name)
	send(out, planned, status.Planned, name)
	send(out, held, status.Held, name)
	send(out, waitingPods, status.WaitingPods, name)
	var longest time.Duration
	for _, pod := range book.Waiting {
		longest = max(longest, time.Since(time.Unix(pod.Created, 0)))
	}
	send(out, longestWait, longest.Seconds(), name)
	for _, condition := range book.Budget.Status.Conditions {
		send(out, conditions, 1, name, condition.Type, string(condition.Status))
	}
}

func sendReading(out output, budget string, reading server.Reading) {
	subjects := map[string]int{}
	for _, given := range reading.Advice {
		subjects[given.Code]++
	}
	for _, code := range advice.Codes() {
		send(out, adviceGiven, subjects[string(code)], budget, string(code))
	}
	if seen := reading.Usage; seen != nil {
		send(out, observed, seen.Active, budget, string(postgres.Active))
		send(out, observed, seen.IdleInTransaction, budget, string(postgres.IdleInTransaction))
		send(out, observed, seen.Connections-seen.Active-seen.IdleInTransaction, budget, string(postgres.Idle))
		send(out, undeclared, seen.UndeclaredCounts().Connections, budget)
	}
}

// sendWorkloads sends only a budget's members, whose number is limited.
func sendWorkloads(out output, book *decide.Book, seen *usage.Report) {
	open := map[usage.Ref]int64{}
	if seen != nil {
		for _, holder := range seen.Declared {
			open[holder.Ref] = holder.Connections
		}
	}
	for _, line := range book.Lines {
		if line.Member == nil || line.Member.Barred {
			continue
		}
		labels := []string{book.Budget.Name, line.Kind, line.Namespace, line.Name}
		for i, size := range line.Sizes() {
			pool := strconv.Itoa(line.Member.Pools[i].Index)
			if line.Member.Pooler != nil {
				pool = line.Member.Pools[i].User
			}
			send(out, poolSize, size, append(slices.Clip(labels), pool)...)
		}
		granted := 0
		for _, pod := range line.Pods {
			granted += pod.ServerCost(book.Budget.Name)
		}
		send(out, workloadHeld, granted, labels...)
		if seen != nil {
			send(out, workloadSeen, open[usage.Ref(line.Ref)], labels...)
		}
	}
}

// sendPooler sums the users that the budget does not list under the empty name.
func sendPooler(out output, budget string, pooler v1alpha1.Pooler, consoles []pgbouncer.PodSnapshot) {
	users, read := map[string]*pgbouncer.Pool{"": {}}, false
	for _, user := range pooler.Users {
		users[user.Name] = &pgbouncer.Pool{}
	}
	for _, pod := range consoles {
		if pod.Pooler != pooler.Name {
			continue
		}
		read = true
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
	if !read {
		return
	}
	for user, sum := range users {
		send(out, poolerWaiting, sum.ClientsWaiting, budget, pooler.Name, user)
		send(out, poolerLongestWait, sum.MaxWait.Seconds(), budget, pooler.Name, user)
		send(out, poolerServers, sum.Servers, budget, pooler.Name, user)
	}
}
