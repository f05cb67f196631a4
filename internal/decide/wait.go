package decide

import (
	"cmp"
	"time"

	"github.com/poolbudget/poolbudget/internal/bounded"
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
	// ReasonGrantFailed: something in the cluster refuses the patch that starts the pod.
	ReasonGrantFailed = "GrantFailed"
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
	// holders returns the pods whose end would end it.
	holders func() []Holding
	// outside is set for a pod whose namespace is not allowed, which no condition tells of.
	outside bool
}

// waitNote remembers a waiting pod between passes.
type waitNote struct {
	since, toldAt time.Time
	reason, told  string
	// began is since, or earlier for a wait that outlasted a leader.
	began time.Time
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
		note.reason, note.since, note.began = w.reason, p.now, p.waitingSince(pod, budget)
	}
	if w.reason != "" {
		due := pod.Seen.Add(noticeAfter)
		if note.told == w.reason {
			due = note.toldAt.Add(noticeEvery)
		} else if w.reason == ReasonWaitingForOperator {
			due = note.since.Add(noticeAfter)
		}
		if !p.now.Before(due) {
			p.Notices = append(p.Notices, Notice{pod, w.reason, bounded.Message(w.explain())})
			note.told, note.toldAt, due = w.reason, p.now, p.now.Add(noticeEvery)
		}
		p.wakeAt(budget, due)
		p.noteLongWait(pod, budget, w, note.began)
	}
	p.wakeAt(budget, w.until)
	p.waits[pod.UID] = note
}
