package model

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// request is a write on its way to the API server.
type request struct {
	from    *replica
	arrives time.Time
	// apply carries it out, and returns what its sender does with the answer.
	apply func() (answered func())
	// timedOut is what its sender does without one; nil once it has.
	timedOut func()
	eviction *decide.Eviction
}

func (w *world) send(q *request) {
	q.from, q.arrives = w.leader, w.now
	if w.chance(w.slowWrites) {
		q.arrives = w.within(20)
	}
	w.requests = append(w.requests, q)
}

// serve lets a request land, get lost, land without an answer, or land after its sender has given up.
func (w *world) serve(q *request) bool {
	if w.now.Before(q.arrives) {
		return false
	}
	listening := q.from == w.leader && q.timedOut != nil
	fails := w.chance(w.failedWrites)
	if fails && listening {
		w.log("a request times out")
		w.tally.timeouts++
		q.timedOut()
		if q.timedOut = nil; q.eviction == nil && w.chance(30) {
			q.arrives = w.within(20)
			return true
		}
	}
	w.requests = slices.DeleteFunc(slices.Clone(w.requests), func(other *request) bool { return other == q })
	if fails && w.chance(50) {
		return true
	}
	if q.from != w.leader {
		w.tally.lateWrites++
	}
	if answered := q.apply(); listening && !fails && answered != nil {
		answered()
	}
	return true
}

// sendGrant is told whether the grant was decided in mode Warn.
func (w *world) sendGrant(grant decide.Grant, unchecked bool) {
	r, granted := w.leader, grant.Pod
	w.log("leader sends to %s: %v", granted.Name, granted.Grant)
	w.send(&request{
		apply: func() func() {
			if p := w.podNamed(granted.Name); p != nil && p.version == granted.Version {
				if w.start(p, granted); unchecked {
					w.startsUnasked(p)
				}
			}
			return nil
		},
		timedOut: func() {
			if current := r.index.Pod(granted.UID); current != nil && current.Version == granted.Version {
				w.sendGrant(grant, unchecked)
			}
		},
	})
}

func (w *world) start(p *pod, granted *workload.Pod) {
	p.annotations = map[string]string{v1alpha1.GrantAnnotation: granted.GrantText()}
	var sizes [2]int
	for i, size := range granted.Sizes {
		sizes[i], p.annotations[v1alpha1.SizeAnnotation(i)] = size, strconv.Itoa(size)
	}
	t := p.set.template
	if t.counted {
		sizes[0] = t.min
	}
	p.gated, p.opens, p.changed, p.next = false, t.costs(sizes[0], sizes[1]), w.now, w.within(5)
	if t.pooler {
		p.granted = granted.Grant[0].Connections
		w.load(p)
	} else if sizes[0] < 1 || sizes[0] > t.max || sizes[1] < min(1, t.second) || sizes[1] > t.secondMax() {
		fail("guarantee 2: %s starts with sizes %v, outside its declaration %+v", p.name, granted.Sizes, t)
	}
	w.log("%s starts with %v", p.name, p.opens)
	w.tally.grants++
	w.storePod(p)
}

func (w *world) sendEviction(eviction decide.Eviction) {
	r, saw := w.leader, w.leader.reached[podWatch]
	w.log("leader evicts %s. %s", eviction.Pod.Name, eviction.Message)
	w.checkEvictionIsNeeded(eviction)
	refused := func(reason string) func() {
		return func() {
			r.decider.EvictionRefused(eviction, reason, w.now)
			r.again[eviction.Budget] = w.now
		}
	}
	w.send(&request{eviction: &eviction, timedOut: refused(""), apply: func() func() {
		p := w.podNamed(eviction.Pod.Name)
		switch {
		case p == nil:
			return refused("")
		case p.terminating():
			return nil
		case w.disruptionAllowed(p):
		case w.allowedWithoutGated(p):
			w.checkDisruptionBudgetHolds(p)
			w.tally.deletions++
		default:
			w.checkRefusalIsNeeded(p)
			return refused("its PodDisruptionBudget does not allow it")
		}
		w.checkEvictionIsHarmless(p, eviction.Budget, saw)
		w.tally.evictions++
		if strings.HasSuffix(eviction.Message, "is back.") {
			w.tally.grownBack++
		}
		p.evictedFor = eviction.Budget
		w.deletePod(p)
		return nil
	}})
}

func (w *world) sendStatus(name string) bool {
	r := w.leader
	if !r.unwritten[name] || r.writing[name] {
		return false
	}
	delete(r.unwritten, name)
	stored, status := r.index.Budget(name), r.decider.Unresolved(name)
	repeated := status != nil
	if !repeated {
		status, _ = r.decider.NextStatus(name, w.now)
		if equality.Semantic.DeepEqual(status, &stored.Status) {
			return true
		}
		w.checkGuaranteesAreKept(stored.DatabaseBudget, status)
		checkStatusIsSound(status)
		r.decider.Recording(name, status)
		w.log("leader sends the status of %s: %v", name, guaranteesOf{status})
	}
	r.writing[name] = true
	w.send(&request{
		timedOut: func() {
			r.writing[name], r.unwritten[name] = false, true
			r.decider.Unanswered(name)
		},
		apply: func() func() {
			if w.now.Before(w.refusesUntil) {
				w.tally.refusedWrites++
				return func() {
					r.writing[name], r.again[name] = false, w.now
					current := w.budgets[name]
					r.apply(event{version: workload.ParseVersion(current.ResourceVersion), budget: current}, w.now)
					r.decider.Refused(name, repeated, w.now)
				}
			}
			if w.budgets[name].ResourceVersion != stored.ResourceVersion {
				return func() { r.writing[name] = false }
			}
			budget := &v1alpha1.DatabaseBudget{ObjectMeta: stored.ObjectMeta, Spec: stored.Spec, Status: *status}
			w.log("the status of %s is stored: %s", name, status.Conditions[0].Message)
			w.storeBudget(budget)
			return func() {
				r.writing[name] = false
				r.apply(event{version: w.version, budget: budget}, w.now)
				r.decider.Resolved(name)
			}
		},
	})
	return true
}
