package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/recovery"
)

func missingBudgetWait(name string, until time.Time) *wait {
	return &wait{reason: ReasonBudgetMissing, until: until, explain: func() string {
		return fmt.Sprintf("DatabaseBudget %q does not exist. Unless it is created, the pod starts with its smallest pools after %s.", name, MissingBudgetWait)
	}}
}

func refusedWait(o *offer) *wait {
	return &wait{reason: ReasonRefused, outside: o.line.outside(o.terms), explain: func() string {
		return fmt.Sprintf("The pod gets no connections from %s: %v.", o.book.Budget, o.terms.Problem)
	}}
}

func faultWait(fault *recovery.Panic) *wait {
	return &wait{reason: v1alpha1.ReasonInternalError, explain: func() string { return fault.Error() + "." }}
}

func unrecordedWait(book *Book, until time.Time) *wait {
	return &wait{reason: ReasonWaitingForOperator, until: until, explain: func() string {
		return fmt.Sprintf("Waiting for the operator to write the guarantees to the status of %s. If this lasts, read the operator's log.", book.Budget)
	}}
}

func fileWait(o *offer, e *entry) *wait {
	if e.Short() || !e.Admitted {
		return roomWait(o, e, ledger.NoRoomYet, e.Planned)
	}
	return &wait{reason: ReasonWaitingForOperator, explain: func() string {
		return fmt.Sprintf("Waiting for the operator to write the limits of pooler %q to ConfigMap %q. If this lasts, read the condition %s of %s.",
			o.terms.Pooler.Name, o.terms.Pooler.ConfigMap, v1alpha1.ConditionPoolersInSync, o.book.Budget)
	}}
}

func roomWait(o *offer, e *entry, refusal ledger.Refusal, cost int) *wait {
	book, a := o.book, e.account
	needs := func() string {
		return fmt.Sprintf("Waiting for %s of %s: ", demand.Count(cost, "connection"), a.name.Describe())
	}
	own := func() []Holding { return e.line.Pods }
	switch {
	case a.name.Reserve() != "":
		return &wait{reason: ReasonWaitingForReserve, holders: a.holders, explain: func() string {
			return needs() + fmt.Sprintf("%d of its %d are in use%s, and pods start in the order of their creation.", a.Held(), a.Capacity, heldBy(a.holders()))
		}}
	case refusal == ledger.Overdrawn:
		return &wait{reason: v1alpha1.ReasonOverdraft, explain: func() string {
			return needs() + fmt.Sprintf("%s ran %s when the overdraft began, and a further one would hold more than there is. %s",
				e.line.Ref, demand.Count(e.line.replicas, "pod"), book.outlook(a, e.tightest()).text)
		}}
	case !e.Admitted:
		return &wait{reason: v1alpha1.ReasonOverBudget, holders: own, explain: func() string {
			return fmt.Sprintf("Waiting beyond a guarantee of %s. %s", pods(e.Guarantee), book.misfitOf(e))
		}}
	case e.Short():
		return &wait{reason: v1alpha1.ReasonWaitingForRoom, explain: func() string {
			return needs() + fmt.Sprintf("%s is guaranteed %s so far, of %s. %s", e.line.Ref, pods(e.Guarantee), pods(e.Goal), book.outlook(a, e.tightest()).text)
		}}
	case refusal == ledger.NoRoomYet:
		return &wait{reason: v1alpha1.ReasonWaitingForRoom, explain: func() string {
			return needs() + fmt.Sprintf("its declaration is not that of %s, which is guaranteed %s, and too few are free.", e.line.Ref, pods(e.Guarantee))
		}}
	case refusal == ledger.KeptForTraffic:
		return &wait{reason: ReasonWaitingForConnections, holders: own, explain: func() string {
			return needs() + fmt.Sprintf("the places that are left in the guarantee of %s are kept for the revisions that take traffic.", e.line.Ref)
		}}
	}
	return spareWait(e, refusal, needs)
}

func spareWait(e *entry, refusal ledger.Refusal, needs func() string) *wait {
	spare := func() string {
		if refusal == ledger.NoSpareInQuota {
			return "its namespace's quota has too few spare"
		}
		return fmt.Sprintf("the plan leaves %d spare", e.account.Limits[0].Spare())
	}
	w := &wait{reason: ReasonWaitingForConnections, holders: func() []Holding { return e.line.Pods }}
	if e.Guarantee.Pods == 0 {
		w.explain = func() string {
			return needs() + fmt.Sprintf("the plan counts no pods for its owner, and %s. Give its pool a reserve, or annotate the pod with %s.", spare(), v1alpha1.MaxPodsAnnotation)
		}
		return w
	}
	w.explain = func() string {
		return needs() + fmt.Sprintf("%s runs %s (%d draining) on a guarantee of %d, and %s. It starts when one of them has stopped.",
			e.line.Ref, demand.Count(len(e.Pods), "pod"), len(e.line.Pods)-e.line.staying, e.Guarantee.Pods, spare())
	}
	return w
}

// holders lists the live pods that hold connections of the account.
func (a *account) holders() (pods []Holding) {
	for _, e := range a.entries {
		for _, pod := range e.line.Pods {
			if pod.Cost(a.name) > 0 {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

func heldBy(holders []Holding) string {
	if len(holders) == 0 {
		return ""
	}
	text := " by " + likeliestStuck(holders).String()
	if len(holders) > 1 {
		text += " and " + demand.Count(len(holders)-1, "more pod")
	}
	return text
}

// likeliestStuck is the oldest pod that is not ready, or else the oldest.
func likeliestStuck(pods []Holding) Holding {
	return slices.MinFunc(pods, func(p, q Holding) int { return cmp.Or(boolToInt(p.Ready)-boolToInt(q.Ready), p.Older(q.Pod)) })
}

func pods(g ledger.Guarantee) string {
	return fmt.Sprintf("%s × %d", demand.Count(g.Pods, "pod"), g.Connections)
}

// Message is the event that tells a pod's owners what it got.
func (g Grant) Message() string {
	text := "Granted"
	for i, charge := range g.Pod.Grant {
		if i > 0 {
			text += " and"
		}
		text += fmt.Sprintf(" %s of %s", demand.Count(charge.Connections, "connection"), charge.Account.Describe())
	}
	if len(g.Pod.Grant) == 0 {
		text = "Released with no grant"
	}
	if sizes := g.Pod.Sizes; len(sizes) == 1 {
		text += fmt.Sprintf("; pool size %d", sizes[0])
	} else if len(sizes) > 1 {
		text += fmt.Sprintf("; pool sizes %v", sizes)
	}
	if g.Reduced {
		text += ", below the plan while other pods hold the rest"
	}
	if g.Unbudgeted != "" {
		text += fmt.Sprintf(", the floor, since DatabaseBudget %q does not exist", g.Unbudgeted)
	}
	if g.Waited >= noticeAfter {
		text += fmt.Sprintf("; waited %s", g.Waited.Round(time.Second))
	}
	return text + "."
}
