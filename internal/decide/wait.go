package decide

import (
	"cmp"
	"fmt"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// The reasons of the events that say why a pod waits.
const (
	// ReasonWaitingForConnections: the pod is beyond its workload's guarantee, and too little is spare.
	ReasonWaitingForConnections = "WaitingForConnections"
	// ReasonWaitingForReserve: the pod queues in a named reserve.
	ReasonWaitingForReserve = "WaitingForReserve"
	// ReasonWaitingForOperator: a write of the operator's own comes first.
	ReasonWaitingForOperator = "WaitingForOperator"
	// ReasonWaitingForRoleLimit: the CONNECTION LIMIT of the pod's role is being raised.
	ReasonWaitingForRoleLimit = "WaitingForRoleLimit"
	// ReasonBudgetMissing: the pod names a budget that does not exist.
	ReasonBudgetMissing = "BudgetMissing"
	// ReasonRefused: the pod's declaration or namespace is not accepted.
	ReasonRefused = "Refused"
)

const (
	// noticeAfter keeps the waits that every pod has out of its events.
	noticeAfter = time.Second
	// noticeEvery repeats a notice before Kubernetes forgets the event.
	noticeEvery = 10 * time.Minute
)

// Notice tells a pod's owners why it waits.
type Notice struct {
	Pod             *workload.Pod
	Reason, Message string
}

// wait is why a pod does not start. One with no reason is too short to mention.
type wait struct {
	reason  string
	explain func() string
	// until is when it ends at the latest, if that is known.
	until time.Time
}

// waitNote remembers a waiting pod between passes.
type waitNote struct {
	since, toldAt time.Time
	reason, told  string
	// unrecordedSince is when it first had room, and waited only for a write.
	unrecordedSince time.Time
	// missing is a budget of its own that has not existed since missingSince.
	missing      string
	missingSince time.Time
}

func (p *pass) hold(pod *workload.Pod, budget string, w *wait) {
	note := p.waits[pod.UID]
	if w.reason == ReasonWaitingForOperator {
		note.unrecordedSince = cmp.Or(note.unrecordedSince, p.now)
	} else if w.reason != ReasonWaitingForRoleLimit {
		note.unrecordedSince = time.Time{}
	}
	if note.reason != w.reason || note.since.IsZero() {
		note.reason, note.since = w.reason, p.now
	}
	if w.reason != "" {
		due := pod.Seen.Add(noticeAfter)
		if note.told == w.reason {
			due = note.toldAt.Add(noticeEvery)
		} else if w.reason == ReasonWaitingForOperator {
			due = note.since.Add(noticeAfter)
		}
		if !p.now.Before(due) {
			p.Notices = append(p.Notices, Notice{pod, w.reason, w.explain()})
			note.told, note.toldAt, due = w.reason, p.now, p.now.Add(noticeEvery)
		}
		p.wakeAt(budget, due)
	}
	p.wakeAt(budget, w.until)
	p.waits[pod.UID] = note
}

func missingBudgetWait(name string, until time.Time) *wait {
	return &wait{reason: ReasonBudgetMissing, until: until, explain: func() string {
		return fmt.Sprintf("DatabaseBudget %q does not exist. Unless it is created, the pod starts with its smallest pools after %s.", name, MissingBudgetWait)
	}}
}

func refusedWait(o *offer) *wait {
	return &wait{reason: ReasonRefused, explain: func() string {
		return fmt.Sprintf("The pod gets no connections from %s: %v.", o.book.Budget, o.terms.Problem)
	}}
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
	switch {
	case a.name.Reserve() != "":
		return &wait{reason: ReasonWaitingForReserve, explain: func() string {
			return needs() + fmt.Sprintf("%d of its %d are in use, and pods start in the order of their creation.", a.Held(), a.Capacity)
		}}
	case !e.Admitted:
		return &wait{reason: v1alpha1.ReasonOverBudget, explain: func() string {
			return fmt.Sprintf("Waiting beyond a guarantee of %s. %s", pods(e.Guarantee), book.misfitOf(e))
		}}
	case refusal == ledger.NoRoomYet || e.Short():
		return &wait{reason: v1alpha1.ReasonWaitingForRoom, explain: func() string {
			return needs() + fmt.Sprintf("%s is guaranteed %s so far, of %s. %s", e.line.Ref, pods(e.Guarantee), pods(e.Goal), book.outlook(a).text)
		}}
	}
	return &wait{reason: ReasonWaitingForConnections, explain: func() string {
		spare := fmt.Sprintf("the plan leaves %d spare", a.Spare())
		if refusal == ledger.NoSpareInQuota {
			spare = "its namespace's quota has too few spare"
		}
		if e.Guarantee.Pods == 0 {
			return needs() + fmt.Sprintf("the plan counts no pods for its owner, and %s. Give its pool a reserve, or annotate the pod with %s.", spare, v1alpha1.MaxPodsAnnotation)
		}
		draining := 0
		for _, pod := range e.line.Pods {
			draining += boolToInt(pod.Terminating())
		}
		return needs() + fmt.Sprintf("%s runs %s (%d draining) on a guarantee of %d, and %s. It starts when one of them has stopped.",
			e.line.Ref, demand.Count(len(e.Pods), "pod"), draining, e.Guarantee.Pods, spare)
	}}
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
