package model

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// violation ends a run.
type violation string

func fail(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

func guaranteeOf(status *v1alpha1.DatabaseBudgetStatus, a *app) (pods, connections int) {
	for _, record := range status.Workloads {
		if record.Name == a.Name && len(record.Guarantees) > 0 {
			return int(record.Guarantees[0].Pods), int(record.Guarantees[0].Connections)
		}
	}
	return 0, 0
}

type guaranteesOf struct {
	*v1alpha1.DatabaseBudgetStatus
}

func (status guaranteesOf) String() string {
	var parts []string
	for _, record := range status.Workloads {
		parts = append(parts, fmt.Sprintf("%s peak %d pools %v guarantees %v", record.Name, record.PeakPods, record.Pools, record.Guarantees))
	}
	return strings.Join(parts, "; ")
}

// commitment is what a workload's pods open now, and the most that they could come to under a guarantee.
func (w *world) commitment(a *app, account string, pods, connections int, counts func(*pod) bool) (open, most int) {
	for _, p := range w.pods {
		if p.set.app == a && counts(p) && p.opens[account] > 0 {
			open, most, pods = open+p.opens[account], most+max(p.own(account), connections), pods-1
		}
	}
	return open, most + max(0, pods)*connections
}

// own is what a pod may open, less what it has on loan.
func (p *pod) own(account string) int {
	if p.borrowed > 0 {
		return min(p.opens[account], p.granted-p.borrowed)
	}
	return p.opens[account]
}

// nothingIsUnderWay reports whether every write that is still to come will be decided on the cluster as it is now.
func (w *world) nothingIsUnderWay() bool { return w.nothingButIsUnderWay(0) }

// nothingButIsUnderWay excuses the grants that have just been decided.
func (w *world) nothingButIsUnderWay(grants int) bool {
	r := w.leader
	return len(w.requests) == 0 && len(r.grantQueue.items) == grants && w.upToDate(r) &&
		(r.gate == nil || r.inFlight(primary) == nil && r.inFlight(standby) == nil)
}

// checkNobodyIsBlocked is guarantee 2: after a pass, no pod within its
// workload's stored guarantee waits, however little the leader knows of the others.
func (w *world) checkNobodyIsBlocked(passed string) {
	const timeout = 3 * time.Second // for a status that would give it more than its floor
	r := w.leader
	for _, p := range w.pods {
		a, t := p.set.app, p.template
		known := r.cache.Pod(p.uid())
		entitled := known != nil && known.Gated && !t.reserved && !t.pooler && t == a.template && p.set.owner == a.uid &&
			r.knows(a, podWatch, appWatch, autoscalerWatch) && r.knowsUnlabelled(a) &&
			!slices.ContainsFunc(budgetNames, func(budget string) bool { return t.floor(budget) > 0 && !w.withinGuarantee(a, budget) })
		switch since, was := r.entitled[p]; {
		case !entitled:
			delete(r.entitled, p)
		case passed != primary:
		case !was:
			r.entitled[p] = w.now
		case w.now.Sub(since) > timeout+w.releaseWait(a):
			fail("guarantee 2: %s waits, though it is within its workload's guarantee", p.name)
		}
	}
}

// releaseWait is how long the first pods of a workload in Shared may wait for the rest of their release.
func (w *world) releaseWait(a *app) time.Duration {
	shared := slices.ContainsFunc(budgetNames, func(budget string) bool { return a.template.floor(budget) > 0 && w.leader.cache.Budget(budget).Shared })
	if shared && len(w.podsWhere(func(p *pod) bool { return p.set.app == a && p.live(w.now) })) == 0 {
		return 10 * time.Second
	}
	return 0
}

func (w *world) withinGuarantee(a *app, budget string) bool {
	r := w.leader
	running := w.podsWhere(func(p *pod) bool {
		known := r.cache.Pod(p.uid())
		counts := budget == primary || p.template.second > 0 || !p.template.labelled
		return p.set.app == a && counts && (p.live(w.now) || p.gated && known != nil && !known.Gated)
	})
	if w.awaitsRepayment(a, budget) {
		return false
	}
	for _, status := range []*v1alpha1.DatabaseBudgetStatus{&r.cache.Budget(budget).Status, r.inFlight(budget)} {
		if status == nil {
			continue
		}
		pods, connections := guaranteeOf(status, a)
		if status.Leader != r.gate.Identity || len(running) >= min(pods, a.scaled(r.cache.Budget(budget).Shared)) || connections < a.template.floor(budget) {
			return false
		}
		// In an overdraft, guarantee 1 comes first for a scale-up.
		if record := demand.RecordsOf(status)[a.Ref]; int(record.Replicas) < w.wants(a) && resize.Preview(r.gate.Snapshot(budget), w.now).Overdraft() != nil {
			return false
		}
	}
	return true
}

// checkGuaranteesAreKept is the other half of guarantee 2: only a workload's own change lowers its
// guarantee. And none rises past its quota.
func (w *world) checkGuaranteesAreKept(budget *v1alpha1.DatabaseBudget, next *v1alpha1.DatabaseBudgetStatus) {
	inQuota, rises, shared := 0, false, isShared(budget)
	for _, a := range w.apps {
		hadPods, hadConnections := guaranteeOf(&budget.Status, a)
		pods, connections := guaranteeOf(next, a)
		floor := a.template.floor(budget.Name)
		if a.Namespace == quotaNamespace {
			inQuota += min(pods, a.scaled(shared)) * min(connections, floor)
			rises = rises || pods*connections > hadPods*hadConnections
		}
		// One that is adopted at a higher floor of its own trades places for that.
		// So does one that has no pod, and cannot start one.
		if connections > hadConnections && (w.overdrawn(budget.Name) || len(w.leader.gate.Snapshot(budget.Name).Workload(a.Ref).Pods) == 0) {
			hadPods = min(hadPods, a.scaled(shared)) * hadConnections / connections
		}
		if w.leader.knows(a, appWatch, autoscalerWatch) && a.peak(shared)*floor > 0 && hadPods > 0 &&
			(pods < min(hadPods, a.scaled(shared)) || connections < min(hadConnections, floor)) {
			fail("guarantee 2: %s had %d × %d in %s and asks for %d × %d, but is given %d × %d",
				a.Name, hadPods, hadConnections, budget.Name, a.scaled(shared), floor, pods, connections)
		}
	}
	if rises && !w.overdrawn(budget.Name) && w.upToDate(w.leader) && inQuota > w.quota(budget.Name) {
		fail("quota: the guarantees in %s rise to %d, above the quota of %d", budget.Name, inQuota, w.quota(budget.Name))
	}
}

// checkEvictionIsNeeded is guarantee 4 for a leader that knows all there is to know.
func (w *world) checkEvictionIsNeeded(name string, victim *workload.Pod) {
	budget := w.budgets[name]
	if w.upToDate(w.leader) && w.warns(budget.Name) {
		fail("%s is evicted in mode Warn", victim.Name)
	}
	if !w.upToDate(w.leader) || len(w.requests)+len(w.leader.grantQueue.items) > 0 || budget.Spec.Resize == v1alpha1.ResizeAlways {
		return
	}
	lacks := slices.ContainsFunc(w.bounds, func(b *bound) bool {
		needed := 0
		for _, a := range w.apps {
			pods, connections := guaranteeOf(&budget.Status, a)
			if b.account == budget.Name && b.counts(a) {
				_, most := w.commitment(a, b.account, max(pods, a.peak(w.shared(name))), max(connections, a.template.floor(b.account)), func(p *pod) bool { return !p.terminating() })
				needed += most
			}
		}
		return needed > w.limit(b) || len(b.allowances) > 0 // pods that never asked count at their largest
	})
	// In Shared, what a pod holds above the plan may be the autoscalers'.
	if a := w.podNamed(victim.Name).set.app; w.shared(name) && slices.ContainsFunc(w.apps, func(a *app) bool { return a.maxReplicas > 0 }) {
		lacks = lacks || slices.ContainsFunc(w.leader.gate.Snapshot(name).Workload(a.Ref).Entries, func(e *snapshot.Entry) bool {
			return (&snapshot.PodUsage{Charges: victim.Grant}).Cost(e.Account.Name) > e.Planned
		})
	}
	if !lacks && victim.Wanted == 0 {
		fail("guarantee 4: %s is evicted, though no guarantee lacks room and the operator did not make it small", victim.Name)
	}
	if budget.Spec.Resize == v1alpha1.ResizeNever {
		fail("guarantee 4: %s is evicted under resize Never", victim.Name)
	}
}

// checkDisruptionBudgetHolds is guarantee 4 for a pod that is deleted past the Eviction API.
func (w *world) checkDisruptionBudgetHolds(p *pod) {
	a := p.set.app
	started := len(w.podsWhere(func(p *pod) bool { return p.set.app == a && !p.gated }))
	if ready := w.readyPods(a) - 1; a.maxUnavailable == 0 || min(started, a.replicas)-ready > a.maxUnavailable {
		fail("guarantee 4: %s is deleted, which leaves %d ready of %d that have started", p.name, ready, started)
	}
}

// checkRefusalIsNeeded is its other half: gated pods alone stop no eviction.
func (w *world) checkRefusalIsNeeded(p *pod) {
	a := p.set.app
	gated := len(w.podsWhere(func(p *pod) bool { return p.set.app == a && p.gated }))
	all := len(w.podsWhere(func(p *pod) bool { return p.set.app == a }))
	if ready := w.readyPods(a); a.maxUnavailable > 0 && ready > 1 && ready+gated == all && all >= a.replicas {
		fail("guarantee 4: only %d gated pods keep %s from being evicted", gated, p.name)
	}
}

// checkStatusIsSound is guarantee 2 for the namespace that is not allowed, and what the CRD asks of a message.
func checkStatusIsSound(status *v1alpha1.DatabaseBudgetStatus) {
	for _, record := range status.Workloads {
		if record.Namespace == outsideNamespace {
			fail("guarantee 2: the status lists %.40s of a namespace that is not allowed", record.Name)
		}
	}
	for _, condition := range status.Conditions {
		if len(condition.Message) > 32768 || condition.Reason == v1alpha1.ReasonInternalError {
			fail("the status has %s with a message of %d bytes: %.200s", condition.Reason, len(condition.Message), condition.Message)
		}
	}
}

// checkEvictionIsHarmless is guarantee 4 at the moment of the eviction. It
// excuses only what others did to the workload after the leader last saw it.
func (w *world) checkEvictionIsHarmless(p *pod, budget string, saw workload.Version) {
	a := p.set.app
	if a.isBatch() {
		fail("guarantee 4: %s, a Job's pod, is evicted", p.name)
	}
	if p.ready && w.readyPods(a) == 1 && a.disturbed <= saw {
		fail("guarantee 4: %s, its workload's last ready pod, is evicted", p.name)
	}
	for _, other := range w.pods {
		if other.live(w.now) && (other.evictedFor == budget || other.evictedFor != "" && other.set.app == a) {
			fail("guarantee 4: %s is evicted while %s still drains from its eviction", p.name, other.name)
		}
	}
}

// checkLastLeaderIsFenced is guarantee 1 across terms: no pod starts while an earlier leader's status can still land.
func (r *replica) checkLastLeaderIsFenced(granted *workload.Pod) {
	for _, name := range granted.Declaration.Budgets {
		if r.refusesUntil.IsZero() && r.cache.Budget(name).Status.Leader != r.gate.Identity {
			fail("guarantee 1: %s is granted before this leader has written the status of %s", granted.Name, name)
		}
	}
}

// checkFileIsSettled fails a pooler's pod that starts while the leader cannot know which file it will read.
func (r *replica) checkFileIsSettled(granted *workload.Pod) {
	if granted.Declaration.Pooler != "" && (r.toldFile == nil || r.toldFile.For == nil && !r.toldFile.Stuck) {
		fail("guarantee 1: %s is granted while its pooler's file is unread or changing", granted.Name)
	}
	if granted.Declaration.Pooler != "" && r.toldFile.Stuck {
		r.lenient.Insert(granted) // nothing limits it while the file cannot be written
	}
}
