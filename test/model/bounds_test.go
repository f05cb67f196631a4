package model

import (
	"slices"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// bound is guarantee 1 for one limit: a capacity, a quota or the reserve. In every state, the pods
// and the stored guarantees under it come to at most base + the allowances.
type bound struct {
	account string
	quota   bool
	// base is the limit. In an overdraft it is what was held or guaranteed when that began, and follows that down.
	base       int
	allowances map[*app]*allowance
	// ran is set once the leader is known to have seen an overdraft: the pods that each workload had.
	ran map[*app]int
}

// allowance is what a workload may have past a limit because some of its pods never
// asked: those pods, and a guarantee for the pods that ran by then and their surge.
type allowance struct {
	ran, guaranteed, most int
	// settled is set once the leader has seen them, after which ran no longer follows the pods.
	settled bool
}

func newBounds() (bounds []*bound) {
	for _, b := range []bound{{account: primary}, {account: standby}, {account: reserveAccount}, {account: primary, quota: true}, {account: standby, quota: true}} {
		b.allowances = map[*app]*allowance{}
		bounds = append(bounds, &b)
	}
	return bounds
}

func (b *bound) String() string {
	if b.quota {
		return "the quota of " + b.account
	}
	return b.account
}

func (b *bound) budget() string { return workload.Account(b.account).Budget() }

func (b *bound) counts(a *app) bool { return !b.quota || a.Namespace == quotaNamespace }

func (w *world) limit(b *bound) int {
	if b.quota {
		return w.quota(b.account)
	}
	return w.capacity(b.account)
}

func (w *world) startsUnasked(p *pod) {
	p.unasked = true
	w.unsettle(p.set.app)
}

// unsettle notes a change that the leader has yet to see.
func (w *world) unsettle(a *app) {
	for _, b := range w.bounds {
		if given := b.allowances[a]; given != nil {
			given.settled = false
		}
	}
}

// unchecked reports whether the budget takes every running pod as it finds it.
func (w *world) unchecked(budget string) bool {
	return w.warns(budget) || w.budgets[budget].Status.ObservedGeneration <= 0
}

// use is what the pods under a limit open, and the most that they could come to under
// the stored guarantees: with those that drain, and once those have stopped.
type use struct{ open, most, afterDrain int }

func (w *world) use(b *bound) use { return w.useOf(b, func(*pod) bool { return true }) }

// countedUse leaves out the unlabelled pods of workloads that are in no budget, which no guarantee covers.
func (w *world) countedUse(b *bound) use {
	return w.useOf(b, func(p *pod) bool {
		a := p.set.app
		return p.template.labelled || a.exists && a.template.labelled && p.set.owner == a.uid
	})
}

func (w *world) useOf(b *bound, counts func(*pod) bool) (u use) {
	for _, a := range w.apps {
		var pods, connections int
		if b.account != reserveAccount {
			pods, connections = guaranteeOf(&w.budgets[b.account].Status, a)
		}
		if b.counts(a) {
			open, most := w.commitment(a, b.account, pods, connections, func(p *pod) bool { return p.live(w.now) && counts(p) })
			_, afterDrain := w.commitment(a, b.account, pods, connections, func(p *pod) bool { return p.staying() && counts(p) })
			u = use{u.open + open, u.most + most, u.afterDrain + afterDrain}
		}
	}
	return u
}

// allow brings a workload's allowance up to date, and reports whether it still has cause for one.
func (w *world) allow(b *bound, a *app) (cause bool) {
	live, unasked, floor := 0, 0, a.template.floor(b.account)
	for _, p := range w.pods {
		if known := w.leader.cache.Pod(p.uid()); p.set.app == a && (p.live(w.now) || known != nil && !known.Gated) {
			live, floor = live+1, max(floor, p.template.floor(b.account))
			if cause = cause || p.unasked || w.unchecked(b.budget()); p.unasked {
				unasked += p.opens[b.account]
			}
		}
	}
	if w.warns(b.budget()) { // the leader also adopts the pods that it has started, and that it does not know to be gone
		in := w.leader.cache.Input(b.budget())
		if at, found := in.Find(a.Ref); found {
			live = max(live, len(in.Workloads[at].Started))
		}
	}
	given := b.allowances[a]
	if given == nil && !cause {
		return false
	}
	if given == nil {
		given = &allowance{}
		b.allowances[a] = given
	}
	if !given.settled {
		given.ran = max(given.ran, live)
	}
	if b.account == reserveAccount {
		floor = 0
	}
	given.guaranteed = max(given.guaranteed, (given.ran+a.surgeAt(given.ran))*floor) // it stays stored when the workload leaves
	given.most = max(given.most, unasked+given.guaranteed)
	return cause
}

func (w *world) checkNeverOver() {
	atRest := w.nothingIsUnderWay()
	seen := atRest && w.leader.hasDecided()
	for _, b := range w.bounds {
		limit := w.limit(b)
		b.base = max(b.base, limit)
		allowed, ended := b.base, 0
		for _, a := range w.apps {
			if !b.counts(a) {
				continue
			}
			cause := w.allow(b, a)
			if given := b.allowances[a]; given != nil {
				allowed, given.settled = allowed+given.most, given.settled || seen
				if seen && !cause {
					ended += given.most
					delete(b.allowances, a)
				}
			}
		}
		u, onLoan := w.use(b), 0
		if allowed > limit { // an overdraft lets lenders replace their pods before a loan is repaid
			onLoan = u.most - u.afterDrain
			for _, p := range w.poolerPods() {
				onLoan += p.borrowed
			}
		}
		if u.open > allowed+onLoan {
			fail("guarantee 1: live pods may open %d connections of %s, which has %d (%d in the overdraft)", u.open, b, limit, allowed)
		}
		if u.afterDrain > allowed {
			fail("guarantees 1 and 2: the staying pods and the stored guarantees of %s come to %d, and it has %d (%d in the overdraft)", b, u.afterDrain, limit, allowed)
		}
		if atRest {
			b.base = max(limit, min(b.base+ended, max(u.open, u.afterDrain)))
		}
		if max(u.open, u.afterDrain) > limit {
			w.tally.overdrawn++
		}
		counted := w.countedUse(b)
		w.followOverdraft(b, max(counted.open, counted.afterDrain) > limit, seen)
	}
}

// followOverdraft notes what each workload runs from when the leader has seen an overdraft.
func (w *world) followOverdraft(b *bound, overdrawn, seen bool) {
	if !overdrawn || w.unchecked(b.budget()) {
		b.ran = nil
		return
	}
	begins := b.ran == nil
	if begins && !seen {
		return
	} else if begins {
		b.ran = map[*app]int{}
	}
	for _, a := range w.apps {
		if begins {
			b.ran[a] = w.wants(a)
		}
		if len(active(w.rolloutOf(a).all)) < 2 || b.ran[a] == 0 {
			b.ran[a] = max(b.ran[a], len(w.podsWhere(func(p *pod) bool { return p.set.app == a && p.live(w.now) })))
		}
		for _, set := range w.rolloutOf(a).all {
			b.ran[a] = max(b.ran[a], len(w.podsWhere(func(p *pod) bool { return p.set == set && p.live(w.now) })))
		}
	}
}

// forgetOverdrafts is for a change that may end one, if only in the leader's view.
func (w *world) forgetOverdrafts() {
	for _, b := range w.bounds {
		b.ran = nil
	}
}

// wants is the number of pods that a workload asks for now.
func (w *world) wants(a *app) int {
	if a.isCronJob() {
		return min(a.replicas, len(w.rolloutOf(a).all)*a.replicas)
	}
	return a.replicas
}

// checkGrants holds a leader that knows all there is to know to the letter: past a
// limit it only replaces pods, and it goes below a floor only for a workload that is losing pods.
func (w *world) checkGrants(grants []*workload.Pod) {
	if len(grants) == 0 || !w.nothingButIsUnderWay(len(grants)) {
		return
	}
	granted := grants[0]
	p := w.podNamed(granted.Name)
	if p == nil {
		return
	}
	a, t := p.set.app, p.template
	staying := len(w.podsWhere(func(p *pod) bool { return p.set.app == a && !p.gated && !p.terminating() }))
	if !t.pooler && granted.Sizes[0] < min(t.min, a.template.inRevision(t).min) && (a.isBatch() || a.surgeAt(a.replicas) > 0 && staying > 0 && (!a.claimed || staying >= a.replicas) && t.second == 0 && len(w.leader.unlabelled[a]) == 0) {
		fail("guarantee 2: %s starts with %d, below its floor of %d", p.name, granted.Sizes[0], t.min)
	}
	for _, b := range w.bounds {
		i := slices.IndexFunc(granted.Grant, func(c workload.Charge) bool { return string(c.Account) == b.account })
		if i < 0 || b.ran == nil || !b.counts(a) || w.countedUse(b).open+granted.Grant[i].Connections <= w.limit(b) {
			continue
		}
		most := b.ran[a]
		if a.replicas <= most {
			continue
		}
		if len(active(w.rolloutOf(a).all)) > 1 {
			most += a.surgeAt(most)
		}
		if staying >= most {
			fail("guarantee 1: %s goes past %s, and replaces no pod: its workload ran %d, and runs %d", p.name, b, b.ran[a], staying)
		}
	}
}

// overdrawn reports whether a budget's pods may hold more than a limit of it.
func (w *world) overdrawn(budget string) bool {
	return slices.ContainsFunc(w.bounds, func(b *bound) bool { return b.budget() == budget && (b.base > w.limit(b) || len(b.allowances) > 0) })
}
