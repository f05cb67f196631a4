package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	// noticeAfter keeps the waits that every pod has out of its events.
	noticeAfter = time.Second
	// noticeEvery repeats a notice before Kubernetes forgets the event.
	noticeEvery = 10 * time.Minute
)

// Notice tells a pod's owners why it waits.
type Notice struct {
	Pod    *workload.Pod
	Reason explain.Reason
}

// wait is why a pod does not start. One with no code is too short to mention.
type wait struct {
	code string
	// reason is worked out only when somebody is told.
	reason func() explain.Reason
	// holders returns the pods whose end would end it.
	holders func() []snapshot.PodUsage
	// outside is set for a pod whose namespace is not allowed, which no condition tells of.
	outside bool
}

func because[R explain.Reason](reason R) *wait { return lazily(func() R { return reason }, nil) }

func lazily[R explain.Reason](reason func() R, holders func() []snapshot.PodUsage) *wait {
	var zero R
	return &wait{code: explain.Code(zero), reason: func() explain.Reason { return reason() }, holders: holders}
}

// waitNote remembers a waiting pod between passes.
type waitNote struct {
	code, told    string
	since, toldAt time.Time
	// began is since, or earlier for a wait that outlasted a leader.
	began time.Time
	// unwrittenSince is when it first had room, and waited only for a write.
	unwrittenSince time.Time
	// missing is a budget of its own that has not existed since missingSince.
	missing      string
	missingSince time.Time
}

func (p *pass) noteOf(pod *workload.Pod) waitNote {
	return p.budgets[pod.Declaration.Budget].waits[pod.UID]
}

func (p *pass) setNote(pod *workload.Pod, note waitNote) {
	put(&p.budgets[pod.Declaration.Budget].waits, pod.UID, note)
}

func (p *pass) hold(pod waitingPod, in *Budget, w *wait) {
	note, now := p.noteOf(pod.Pod), p.clock.Now
	if w.code == explain.ReasonWaitingForOperator {
		note.unwrittenSince = cmp.Or(note.unwrittenSince, now)
	} else if w.code != explain.ReasonWaitingForRoleLimit {
		note.unwrittenSince = time.Time{}
	}
	if note.code != w.code || note.since.IsZero() {
		note.code, note.since, note.began = w.code, now, p.waitingSince(pod.Pod, in)
	}
	if w.code != "" {
		due := pod.Seen.Add(noticeAfter)
		if note.told == w.code {
			due = note.toldAt.Add(noticeEvery)
		} else if w.code == explain.ReasonWaitingForOperator {
			due = note.since.Add(noticeAfter)
		}
		if !p.clock.Before(due) {
			p.Notices = append(p.Notices, Notice{pod.Pod, w.reason()})
			note.told, note.toldAt = w.code, now
			p.clock.Before(now.Add(noticeEvery))
		}
		p.noteLongWait(pod, in, w, note.began)
	}
	p.setNote(pod.Pod, note)
}

func (p *pass) fileWait(o *offer, e *snapshot.Entry) *wait {
	if e.Short() || !e.Admitted {
		return p.roomWait(o, e, ledger.NoRoomYet, e.Planned)
	}
	return because(explain.FileUnwritten{Terms: o.terms})
}

func (p *pass) roomWait(o *offer, e *snapshot.Entry, refusal ledger.Refusal, cost int) *wait {
	s, u, a := o.budget.Snapshot, e.Workload, e.Account
	need := explain.Need{Connections: cost, Account: a.Name, Workload: u.Ref, Guarantee: e.Guarantee}
	outlook := func() explain.Outlook { return p.review(o.budget).Outlook(a, e.Tightest()) }
	holders := func() []snapshot.PodUsage { return u.Pods }
	if e.Guarantee.Pods == 0 && e.Admitted {
		// Those with no guarantee, as all in a reserve are.
		holders = func() []snapshot.PodUsage {
			return podsIn(s, a, func(of *snapshot.Entry, _ snapshot.PodUsage) bool { return of.Guarantee.Pods == 0 })
		}
	}
	switch {
	case a.Name.Reserve() != "":
		return lazily(func() explain.ReserveFull {
			pods := holders()
			return explain.ReserveFull{Need: need, Held: a.Held(), Capacity: a.Capacity, Holders: len(pods), Holder: likeliestStuck(pods)}
		}, holders)
	case refusal == ledger.OnLoan:
		borrowers := func() []snapshot.PodUsage {
			return podsIn(s, a, func(of *snapshot.Entry, pod snapshot.PodUsage) bool {
				return pod.Terminating() || of.Borrowed > 0 && pod.Borrowed > 0
			})
		}
		return lazily(func() explain.OnLoan { return explain.OnLoan{Need: need, Borrowers: borrowers()} }, borrowers)
	case refusal == ledger.Overstepped:
		return lazily(func() explain.Overstepped { return explain.Overstepped{Room: u.StepRoom()} }, holders)
	case refusal == ledger.Overdrawn:
		return lazily(func() explain.ScaleUpHeld {
			return explain.ScaleUpHeld{Need: need, Replicas: u.Replicas(), Outlook: outlook()}
		}, nil)
	case !e.Admitted:
		return lazily(func() explain.NotAdmitted {
			return explain.NotAdmitted{Need: need, Cause: explain.DoesNotFit{Shortfall: s.ShortfallOf(e)}}
		}, holders)
	case e.Short():
		return lazily(func() explain.GuaranteeRising {
			return explain.GuaranteeRising{Need: need, Goal: e.Goal, Outlook: outlook()}
		}, nil)
	case refusal == ledger.KeptForTraffic:
		return lazily(func() explain.KeptForTraffic { return explain.KeptForTraffic{Need: need} }, holders)
	case o.pod.UnsizedIn(s.Budget.Name):
		return lazily(func() explain.Unsized { return explain.Unsized{Need: need, Replaceable: o.pod.Replaceable()} }, holders)
	case refusal == ledger.NoRoomYet:
		return because(explain.OtherDeclaration{Need: need})
	}
	return lazily(func() explain.NoSpare {
		return explain.NoSpare{Need: need, Pods: len(e.Pods), Draining: len(u.Pods) - u.Staying, Spare: a.Limits[0].Spare(), InQuota: refusal == ledger.NoSpareInQuota}
	}, holders)
}

// podsIn lists some of the pods that hold connections of an account.
func podsIn(s *snapshot.Snapshot, a *snapshot.Account, match func(*snapshot.Entry, snapshot.PodUsage) bool) (pods []snapshot.PodUsage) {
	for e := range s.EntriesIn(a) {
		for _, pod := range e.Workload.Pods {
			if pod.Cost(a.Name) > 0 && match(e, pod) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// likeliestStuck is the oldest pod that is not ready, or else the oldest; nil if there is none.
func likeliestStuck(pods []snapshot.PodUsage) *workload.Pod {
	if len(pods) == 0 {
		return nil
	}
	return slices.MinFunc(pods, func(p, q snapshot.PodUsage) int {
		return cmp.Or(snapshot.Rank(p.Ready)-snapshot.Rank(q.Ready), p.Older(q.Pod))
	}).Pod
}
