package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// startupPatience is how long a pod may be unready before it is taken to be stuck, not starting.
const startupPatience = 2 * time.Minute

// obstacle is a pod that holds more than the plan gives it, in an account that lacks room.
type obstacle struct {
	*Holding
	entry *entry
	// gain is the room that replacing it makes.
	gain int
	hindrance
}

// hindrance is why a pod cannot be evicted now; the zero value is none.
type hindrance struct {
	// passing is set when it will end by itself.
	passing bool
	// lasting says why it will not.
	lasting string
}

func (h hindrance) rank() int { return boolToInt(h.passing) + 2*boolToInt(h.lasting != "") }

// findObstacles lists them with the best to evict first.
func (b *Book) findObstacles(m *memory) []obstacle {
	var found []obstacle
	for _, a := range b.accounts {
		var lacking []*ledger.Limit
		for i := range a.Limits {
			if a.Shortfall(&a.Limits[i]) > 0 {
				lacking = append(lacking, &a.Limits[i])
			}
		}
		for _, e := range a.entries {
			if e.Shared || !slices.ContainsFunc(lacking, func(limit *ledger.Limit) bool { return limit.Counts(&e.Entry) }) {
				continue
			}
			e.stuck = e.keepsFormer() && !b.justChanged(e.line)
			found = append(found, b.obstaclesOf(e, b.healthOf(e.line, m))...)
		}
	}
	slices.SortFunc(found, func(o, p obstacle) int {
		return cmp.Or(o.rank()-p.rank(), boolToInt(o.Ready)-boolToInt(p.Ready), p.gain-o.gain, p.Older(o.Pod))
	})
	return found
}

func (b *Book) obstaclesOf(e *entry, h health) (found []obstacle) {
	var staying []*Holding
	for i := range e.line.Pods {
		if pod := &e.line.Pods[i]; pod.Cost(e.account.name) > 0 && !pod.Terminating() && (pod.Declaration != nil || !e.line.rolling) {
			staying = append(staying, pod)
		}
	}
	// Those beyond the guarantee are the ones that its controller would miss least.
	beyond := len(staying) - e.Goal.Pods
	if beyond > 0 {
		slices.SortFunc(staying, func(p, q *Holding) int { return cmp.Or(boolToInt(p.Ready)-boolToInt(q.Ready), q.Older(p.Pod)) })
	}
	for i, pod := range staying {
		switch cost := pod.Cost(e.account.name); {
		case e.Goal.Pods == 0:
			found = append(found, obstacle{pod, e, cost, hindrance{lasting: "the plan counts no pods for its owner, so nothing would replace it"}})
		case cost > b.allowed(e):
			found = append(found, obstacle{pod, e, cost - e.Goal.Connections, b.hindranceOf(pod, e.line, h)})
		case i < beyond:
			found = append(found, obstacle{pod, e, cost, hindrance{lasting: "it is beyond its workload's guarantee of " + demand.Count(e.Goal.Pods, "pod")}})
		}
	}
	return found
}

// tightest is the entry's limit that will lack the most room, or else the first that lacks any now.
func (e *entry) tightest() *ledger.Limit {
	a := e.account
	return slices.MaxFunc(slices.Collect(a.LimitsOf(&e.Entry)), func(l, m *ledger.Limit) int {
		return cmp.Or(cmp.Compare(a.Shortfall(l), a.Shortfall(m)), boolToInt(l.Short())-boolToInt(m.Short()))
	})
}

// keepsFormer reports whether an unfinished rollout keeps the entry's guarantee above its floor.
func (e *entry) keepsFormer() bool { return e.Goal.Cost() > e.Floor.Cost() && !e.Shared }

// allowed is what the plan counts for each of the entry's pods.
func (b *Book) allowed(e *entry) int {
	if !e.Admitted && b.Budget.Enforces() {
		return e.Goal.Connections
	}
	return max(e.Planned, e.Goal.Connections)
}

// health is how well a workload would take the loss of a pod.
type health struct {
	ready, staying int
	// changing is set while pods drain, or are about to be created or deleted.
	changing bool
	starting bool
	// stuck is a pod that should have been ready long ago.
	stuck *workload.Pod
	// incomplete is set when pods that it wants are not being created, as under a ResourceQuota.
	incomplete bool
	// unreplaced is set while the last eviction has left it a ready pod short.
	unreplaced bool
	refused    string
}

func (b *Book) healthOf(line *Line, m *memory) health {
	h := health{changing: line.rolling, refused: m.refusals[line.Ref].reason}
	for _, pod := range line.Pods {
		patience := time.Unix(pod.Changed, 0).Add(startupPatience)
		switch {
		case pod.Terminating():
			h.changing = true
			continue
		case pod.Ready:
			h.ready++
		case b.now.Before(patience):
			h.starting = true
			b.wakeAt(patience)
		case h.stuck == nil || pod.Older(h.stuck) < 0:
			h.stuck = pod.Pod
		}
		h.staying++
	}
	if line.Member != nil {
		replicas := line.Member.Peak.Replicas
		// A StatefulSet creates no further pod behind one that is stuck.
		if line.waiting == 0 && h.staying < replicas && h.stuck == nil {
			if patience := cmp.Or(m.unevenSince, b.now).Add(startupPatience); b.now.Before(patience) {
				h.changing = true
				b.wakeAt(patience)
			} else {
				h.incomplete = true
			}
		}
		h.unreplaced = (m.turn == nil || m.turn.workload != line.Ref) && h.ready < min(m.owed[line.Ref], replicas)
		// With more ready pods than replicas, the controller is about to delete one, and an eviction could take the other.
		h.changing = h.changing || replicas > 0 && h.ready > replicas && b.justChanged(line)
	}
	return h
}

func (b *Book) justChanged(line *Line) bool {
	return slices.ContainsFunc(line.Pods, func(pod Holding) bool { return b.inFlux(pod.Pod) })
}

func (b *Book) hindranceOf(pod *Holding, line *Line, h health) hindrance {
	switch {
	case !b.Budget.Enforces():
		return hindrance{lasting: "mode is " + string(b.Budget.Spec.Mode)}
	case b.Budget.Spec.Resize == v1alpha1.ResizeNever:
		return hindrance{lasting: "resize is Never"}
	case pod.Declaration == nil:
		return hindrance{lasting: "it is from before its workload joined, and no rollout is replacing it"}
	case pod.Batch:
		return hindrance{lasting: "it runs to completion, and would lose its work"}
	case pod.Owner.Kind == workload.BarePodKind:
		return hindrance{lasting: "no controller would replace it"}
	case h.changing:
		return hindrance{passing: true}
	case h.incomplete:
		return hindrance{lasting: "its workload has fewer pods than it wants, so a replacement may not be created"}
	case !b.replaceable(pod, line, h):
		return hindrance{lasting: "its replacement could not start"}
	case h.unreplaced:
		return hindrance{lasting: "the last pod evicted from its workload has no ready replacement"}
	case h.refused != "":
		return hindrance{lasting: h.refused}
	case !pod.Ready:
		return hindrance{}
	case h.starting:
		return hindrance{passing: true}
	case h.stuck != nil:
		return hindrance{lasting: fmt.Sprintf("%s of the same workload is not ready", h.stuck)}
	case h.ready < 2:
		return hindrance{lasting: "it is its workload's only ready pod"}
	case !line.hasOtherReady(pod):
		// A revision may have a Service of its own, or be promoted next.
		return hindrance{lasting: "it is its revision's only ready pod"}
	}
	return hindrance{}
}

func (l *Line) hasOtherReady(pod *Holding) bool {
	return slices.ContainsFunc(l.Pods, func(other Holding) bool {
		return other.Owner == pod.Owner && other.UID != pod.UID && other.Ready && !other.Terminating()
	})
}

// replaceable reports whether a pod like this one is within its workload's guarantees.
func (b *Book) replaceable(pod *Holding, line *Line, h health) bool {
	return len(pod.Terms.Claims) > 0 && !slices.ContainsFunc(pod.Terms.Claims, func(claim demand.Claim) bool {
		e := line.entryIn(b.account(claim.Account))
		return claim.Account.Reserve() == "" &&
			(e == nil || h.staying > e.Guarantee.Pods || claim.PodCost(pod.Terms.Sizes(&claim, smallestSize)) > e.Guarantee.Connections)
	})
}
