package model

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// replica is one process of the operator: the real decisions, wired as controllers/ wires them.
type replica struct {
	index *demand.Index
	// delivered counts the events that each watch has had, and reached is the last one's version.
	delivered [watches]int
	reached   [watches]workload.Version
	stalled   [watches]time.Time
	seen      map[types.UID]workload.Version
	// strays holds the unlabelled pods as of the pod watch, and surveyed the workloads that follow them.
	strays   map[*app][]*workload.Pod
	surveyed map[*app]bool

	// decider is nil until the replica leads, which it does no sooner than leadsAt.
	decider *decide.Decider
	leadsAt time.Time
	again   map[string]time.Time
	// unwritten holds the budgets whose status is due, and writing those that wait for an answer.
	unwritten, writing map[string]bool
	// decided is set while no event has come since the last pass.
	decided  bool
	toldFile *decide.File
	// entitled holds since when each waiting pod has been within its guarantee.
	entitled map[*pod]time.Time
}

func (w *world) newReplica() *replica {
	r := &replica{
		index: demand.NewIndex(), seen: map[types.UID]workload.Version{}, strays: map[*app][]*workload.Pod{}, surveyed: map[*app]bool{},
		again: map[string]time.Time{}, unwritten: map[string]bool{}, writing: map[string]bool{}, entitled: map[*pod]time.Time{},
	}
	for watch := range watches {
		w.deliver(r, watch, w.version)
	}
	return r
}

// deliver brings one watch up to a version.
func (w *world) deliver(r *replica, watch int, upTo workload.Version) (moved bool) {
	for _, e := range w.history[watch][r.delivered[watch]:] {
		if e.version > upTo {
			break
		}
		r.delivered[watch]++
		r.reached[watch], moved = e.version, true
		r.apply(e, w.now)
	}
	return moved
}

func (r *replica) apply(e event, now time.Time) {
	r.decided = false
	switch {
	case e.budget != nil:
		if known := r.index.Budget(e.budget.Name); known == nil || workload.ParseVersion(known.ResourceVersion) < e.version {
			if known != nil && known.UID != e.budget.UID && known.Name == primary {
				r.toldFile = nil // a new budget gets a new worker
			}
			r.index.SetBudget(e.budget)
		}
	case e.object != nil:
		r.seen[e.object.UID] = e.version
		if r.index.Put(e.object); e.deleted {
			r.index.Delete(e.object.Ref)
		}
	case e.pod.Declaration == nil:
		strays := slices.DeleteFunc(slices.Clone(r.strays[e.app]), func(p *workload.Pod) bool { return p.UID == e.pod.UID })
		if !e.deleted {
			strays = append(strays, e.pod)
		}
		if r.strays[e.app] = strays; r.surveyed[e.app] && r.index.Surveyed(e.app.Ref) {
			r.index.SetStrays(e.app.Ref, strays)
		}
	case e.deleted:
		r.index.DeletePod(e.pod.UID)
	default:
		pod := *e.pod
		if pod.Seen = now; r.index.Pod(pod.UID) != nil {
			pod.Seen = r.index.Pod(pod.UID).Seen
		}
		r.index.PutPod(&pod)
	}
}

// knows reports whether the replica has had every event of the workload in these watches.
func (r *replica) knows(a *app, in ...int) bool {
	return !slices.ContainsFunc(in, func(watch int) bool { return r.reached[watch] < a.changed[watch] })
}

// hasDecided reports whether the replica has acted on all that it has seen.
func (r *replica) hasDecided() bool { return r.decider != nil && r.decided && len(r.unwritten) == 0 }

func (w *world) upToDate(r *replica) bool {
	for watch := range watches {
		if r.delivered[watch] < len(w.history[watch]) {
			return false
		}
	}
	return true
}

// restart ends the leader's term. Its requests stay under way, and the follower's view may be older than its own.
func (w *world) restart() {
	w.log("the leader stops")
	w.tally.restarts++
	w.leader, w.follower = w.follower, w.newReplica()
	w.leader.leadsAt = w.within(pick(w, 1, 15))
}

// takeOver touches every gated pod, and then lists the pods afresh.
func (w *world) takeOver() bool {
	r := w.leader
	if r.decider != nil || w.now.Before(r.leadsAt) {
		return false
	}
	w.serial++
	r.decider = decide.New(r.index, "leader-"+strconv.Itoa(w.serial))
	w.log("%s takes over", r.decider.Leader())
	for _, p := range w.podsWhere(func(p *pod) bool { return p.gated }) {
		w.storePod(p)
	}
	w.deliver(r, podWatch, w.version)
	for _, a := range w.apps {
		if record := r.index.Budget(primary).Records[a.Ref]; record != nil && record.Adopting {
			w.survey(a)
		}
	}
	// Nothing fences an eviction; the lease's margin outlasts the request.
	w.requests = slices.DeleteFunc(w.requests, func(q *request) bool { return q.eviction != nil })
	return true
}

func (w *world) survey(a *app) bool {
	r := w.leader
	if r.decider == nil || r.index.Surveyed(a.Ref) {
		return false
	}
	w.deliver(r, podWatch, w.version)
	r.surveyed[a], r.decided = true, false
	r.index.SetStrays(a.Ref, r.strays[a])
	return true
}

// pass decides for the budgets that have changed or are due, and for no others.
func (w *world) pass() bool {
	r := w.leader
	if r.decider == nil {
		return false
	}
	r.decided = !slices.ContainsFunc(w.apps, func(a *app) bool { return !r.index.Surveyed(a.Ref) })
	for _, name := range r.index.TakeChanged() {
		r.again[name] = w.now
	}
	due := slices.DeleteFunc(slices.Sorted(maps.Keys(r.again)), func(name string) bool { return r.again[name].After(w.now) })
	if len(due) == 0 {
		return false
	}
	for _, name := range due {
		delete(r.again, name)
	}
	outcome := r.decider.Pass(due, w.now)
	for name, at := range outcome.Again {
		if known, set := r.again[name]; !at.IsZero() && (!set || at.Before(known)) {
			r.again[name] = at
		}
	}
	for name := range outcome.Books {
		r.unwritten[name] = true
	}
	for _, notice := range outcome.Notices {
		w.log("leader tells %s: %s", notice.Pod.Name, notice.Message)
		if p := w.podNamed(notice.Pod.Name); p != nil {
			p.explained = true
		}
	}
	for _, fault := range outcome.Faults {
		fail("a decision panicked: %v\n%s", fault.Value, fault.Stack)
	}
	w.checkSpareOnly(outcome)
	w.checkGrants(outcome.Grants)
	for _, grant := range outcome.Grants {
		unchecked := slices.ContainsFunc(grant.Pod.Declaration.Budgets, func(name string) bool { return !r.index.Budget(name).Enforces() })
		w.sendGrant(grant, unchecked)
	}
	for _, eviction := range outcome.Evictions {
		w.sendEviction(eviction)
	}
	w.checkNobodyIsBlocked(due)
	return true
}
