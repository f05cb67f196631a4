package model

import (
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// checkSpareOrLoan is the rest of guarantee 2. A pod beyond its workload's guarantee takes nothing that the plan has given
// to another, unless it borrows until its own workload's pods have drained. At most half of the idle room is ever lent.
func (w *world) checkSpareOrLoan(grants []*workload.Pod) {
	if len(grants) == 0 || !w.nothingButIsUnderWay(len(grants)) || w.overdrawn(primary) || w.warns(primary) {
		return
	}
	decided := w.leader.gate.Snapshot(primary)
	status, granted, shared := decided.Status(), grants[0], w.shared(primary)
	live := func(p *pod) bool { return p.live(w.now) && p.opens[primary] > 0 }
	podsOf := func(a *app, match func(*pod) bool) int {
		return len(w.podsWhere(func(p *pod) bool { return p.set.app == a && match(p) }))
	}
	asker := w.podNamed(granted.Name).set
	if asker.template.reserved {
		return
	}
	guaranteed, floor := guaranteeOf(&status, asker.app)
	cost, beyond := granted.Grant[0].Connections, podsOf(asker.app, live) >= guaranteed
	adds := max(0, cost-floor)
	if beyond {
		adds = max(cost, floor)
	}
	reserved, claimed, idle := 0, 0, 0
	for _, a := range w.apps {
		pods, connections := guaranteeOf(&status, a)
		_, request := w.commitment(a, primary, pods, connections, live)
		if a == asker.app {
			request += adds
		} else {
			idle += max(0, pods-podsOf(a, live)-podsOf(a, func(p *pod) bool { return p.gated })) * connections
		}
		reserved += request
		if floor := a.template.floor(primary); floor > 0 && a.peak(shared) > 0 && pods >= a.peak(shared) && connections >= floor {
			request = max(request, a.peak(shared)*a.template.processes*decided.Workload(a.Ref).Sizes()[0])
		}
		claimed += request
	}
	if lent := reserved - w.capacity(primary); lent > 0 && adds > 0 {
		if w.tally.loans++; lent > idle/2 {
			fail("guarantee 2: with %s, %d are on loan, and %d are idle", granted.Name, lent, idle)
		}
	}
	// One that no drain makes room for takes what is spare, or else its floor out of what is free.
	if podsOf(asker.app, (*pod).staying) >= guaranteed && claimed > w.capacity(primary) && (guaranteed == 0 || cost > max(floor, asker.template.floor(primary)) || reserved > w.capacity(primary)) {
		fail("guarantee 2: with %s, beyond its guarantee, the pods and the plan come to %d of %d", granted.Name, claimed, w.capacity(primary))
	}
}

// awaitsRepayment reports whether the leader sees no room for a workload's next pod until draining ones have stopped, or the pooler has repaid.
func (w *world) awaitsRepayment(a *app, budget string) bool {
	seen := w.leader.gate.Snapshot(budget)
	borrowed := false
	awaits := slices.ContainsFunc(w.bounds, func(b *bound) bool {
		held, draining := 0, 0
		for _, u := range seen.Workloads {
			for _, pod := range u.Pods {
				if cost := pod.Cost(workload.ServerAccount(budget)); !b.quota || u.Namespace == quotaNamespace {
					if held += cost; pod.Terminating() {
						draining += cost
					} else if pod.Borrowed > 0 && cost > 0 {
						draining, borrowed = draining+pod.Borrowed, true
					}
				}
			}
		}
		limit := seen.Budget.Capacity
		if b.quota {
			limit = int(seen.Budget.Spec.Quotas[0].Max)
		}
		lacking := held + a.template.floor(budget) - limit
		return b.account == budget && b.counts(a) && lacking > 0 && lacking <= draining
	})
	if awaits && borrowed {
		w.tally.recalls++
	} else if awaits {
		w.tally.lendersHeld++
	}
	return awaits
}

// provokeLoan rolls one workload out, and takes all others to their peaks while its old pods drain.
func (w *world) provokeLoan() {
	a := pick(w, w.apps...)
	if !a.exists || !a.isDeployment() {
		return
	}
	next := a.spec
	next.template.release = w.Int()
	w.apply(a, next)
	for range w.between(5, 15) {
		w.letThingsMove()
	}
	for _, lender := range w.apps {
		if next := lender.spec; lender.exists && lender != a && !lender.isBatch() && lender.template.labelled {
			next.replicas, next.template.release = max(lender.replicas, lender.maxReplicas), w.Int()
			w.apply(lender, next)
		}
	}
	w.comeToRest()
}

// provokeSpike has every autoscaler ask for its maximum, through either replica, before any has seen another's step.
// In a budget that was ready, every pod of those steps has a guarantee, and nobody takes the last fifth.
func (w *world) provokeSpike() {
	w.editBudget(primary, func(spec *v1alpha1.DatabaseBudgetSpec) {
		spec.Autoscaling, spec.MaxConnections = v1alpha1.AutoscalingShared, spec.MaxConnections+int32(w.between(0, 30))
	})
	for _, a := range w.apps {
		if next := a.spec; a.exists && !a.isBatch() && a.maxReplicas <= a.replicas && a.replicas > 0 {
			next.maxReplicas = 3 * a.replicas
			w.apply(a, next)
		}
	}
	if w.comeToRest(); len(w.unready()) > 0 || !w.upToDate(w.follower) {
		return
	}
	room, scaled := w.capacity(primary)-w.countedUse(w.bounds[0]).most, map[*app]int{}
	w.bypasses = 0
	for _, a := range w.apps {
		next, before := a.spec, a.scaled(true)
		if next.replicas = a.maxReplicas; !a.exists || a.isBatch() || !a.template.labelled || a.replicas >= a.maxReplicas {
			continue
		}
		pods, connections := guaranteeOf(&w.budgets[primary].Status, a)
		if w.apply(a, next); a.scaled(true) == before {
			continue
		}
		if scaled[a] = a.scaled(true); len(scaled) > 1 {
			w.tally.racingSteps++
		}
		held, holds := (pods-a.peak(true))*connections, (a.scaled(true)-a.peak(true))*connections
		if holds > max((room+held)*4/5, min(room, connections)) {
			fail("%s takes %d of the %d that the others leave", a.Name, holds, room+held)
		}
		room -= holds - held
	}
	// A pod that starts before the leader has seen a step can take its room, as from one that slipped in.
	w.bypasses = 100
	w.deliver(w.leader, appWatch, w.version)
	w.comeToRest()
	for _, a := range w.apps {
		if pods, _ := guaranteeOf(&w.budgets[primary].Status, a); pods < scaled[a] {
			fail("guarantee 2: %s was admitted to %d pods, and is guaranteed %d", a.Name, scaled[a], pods)
		}
	}
}

// provokeSwitch changes the policy of a budget that is at rest, which restarts nothing.
func (w *world) provokeSwitch() {
	if budget := w.budgets[primary]; budget.Spec.Resize == v1alpha1.ResizeAlways || w.sharing == 0 {
		return
	}
	evictions := w.tally.evictions - w.tally.grownBack
	w.editBudget(primary, func(spec *v1alpha1.DatabaseBudgetSpec) {
		if spec.Autoscaling = v1alpha1.AutoscalingShared; w.shared(primary) {
			spec.Autoscaling = v1alpha1.AutoscalingReserved
		}
	})
	if w.comeToRest(); w.tally.evictions-w.tally.grownBack > evictions {
		fail("guarantee 4: the switch to %s has a pod evicted", w.budgets[primary].Spec.Autoscaling)
	}
}
