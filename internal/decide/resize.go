package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	// evictionDelay lets the objects of one release arrive before any pod pays for the first of them.
	evictionDelay = 2 * time.Second
	// evictionRetry is how long a workload gives up its turn after a refused eviction.
	evictionRetry = 5 * time.Second
)

// Eviction replaces a pod so that its successor gets another size.
type Eviction struct {
	Budget   string
	Workload workload.Ref
	Pod      *workload.Pod
	Message  string
}

// turn is the one eviction that a budget has under way.
type turn struct {
	workload workload.Ref
	pod      types.UID
	// until is when a replacement that is still not ready stops holding up other workloads.
	until time.Time
	// held is what the pod was granted, and draining is set while it is seen to drain.
	held     int
	draining bool
	// repeatAt is set while it is not known whether the request arrived.
	repeatAt time.Time
}

type refusal struct {
	// reason is empty after a failure that says nothing about the workload.
	reason  string
	retryAt time.Time
}

// EvictionRefused ends an eviction's turn, so that another workload gets one.
// reason is why the API server will not allow it, or empty when the request
// merely failed. It may then have arrived, so it keeps its turn and is repeated.
func (d *Decider) EvictionRefused(eviction Eviction, reason string, now time.Time) {
	m := d.memory(eviction.Budget)
	switch {
	case m.turn == nil || m.turn.pod != eviction.Pod.UID:
	case reason == "":
		m.turn.repeatAt = now.Add(evictionRetry)
		m.refusals[eviction.Workload] = refusal{retryAt: m.turn.until.Add(evictionRetry)}
	default:
		retry := evictionRetry
		if !m.lacking { // nobody waits for it
			retry *= 6
		}
		m.turn, m.refusals[eviction.Workload] = nil, refusal{reason, now.Add(retry)}
		delete(m.owed, eviction.Workload)
	}
}

func (p *pass) resize(b *Book) {
	m := p.memory(b.Budget.Name)
	busy := p.advanceTurn(b, m)
	candidates, lacking := b.obstacles, len(b.obstacles) > 0
	if growing := b.dueToGrow(m); !lacking {
		candidates = b.offPlan(m, growing)
	}
	if lacking != m.lacking {
		m.lacking, m.unevenSince = lacking, time.Time{}
	}
	if len(candidates) == 0 {
		m.unevenSince = time.Time{}
		clear(m.refusals)
		return
	}
	m.unevenSince = cmp.Or(m.unevenSince, p.now)
	if due := m.unevenSince.Add(evictionDelay); p.now.Before(due) {
		b.wakeAt(due)
		return
	}
	if b.started > 0 { // a pod that has just started changes its workload's health
		return
	}
	for _, o := range candidates {
		if !busy && p.mayEvict(b, m, o) {
			m.turn = &turn{workload: o.entry.line.Ref, pod: o.UID, held: max(o.GrantTotal(), o.Wanted), until: p.now.Add(startupPatience)}
			m.owed[m.turn.workload] = b.healthOf(o.entry.line, m).ready
		} else if !p.mustRepeat(b, m.turn, o) {
			continue
		}
		p.evict(b, m, o)
		return
	}
}

func (p *pass) mustRepeat(b *Book, t *turn, o obstacle) bool {
	if t == nil || t.pod != o.UID || t.repeatAt.IsZero() || o.rank() != 0 {
		return false
	}
	if p.now.Before(t.repeatAt) {
		b.wakeAt(t.repeatAt)
		return false
	}
	return true
}

// mayEvict lets a workload whose only hindrance is an earlier refusal try
// again. One that draws on two budgets gives up a pod to one at a time.
func (p *pass) mayEvict(b *Book, m *memory, o obstacle) bool {
	for _, other := range p.memories {
		if other.turn != nil && other.turn.workload == o.entry.line.Ref {
			b.wakeAt(p.now.Add(evictionRetry))
			return false
		}
	}
	refused, ever := m.refusals[o.entry.line.Ref]
	if !ever {
		return o.rank() == 0
	}
	if p.now.Before(refused.retryAt) {
		b.wakeAt(refused.retryAt)
		return false
	}
	health := b.healthOf(o.entry.line, m)
	health.refused = ""
	return b.hindranceOf(o.Holding, o.entry.line, health).rank() == 0
}

func (p *pass) evict(b *Book, m *memory, o obstacle) {
	line, a := o.entry.line, o.entry.account
	m.turn.repeatAt = time.Time{}
	b.wakeAt(m.turn.until)
	planned, why := o.entry.Planned, "resize is Always"
	if shortfall := a.Shortfall(o.entry.tightest()); shortfall > 0 {
		planned, why = b.allowed(o.entry), fmt.Sprintf("the guarantees lack %d", shortfall)
		m.shrunk[line.Ref].noteShrinking(p.now)
	} else if b.Budget.Spec.Resize != v1alpha1.ResizeAlways {
		why = "the room that it was made smaller for is back"
		m.shrunk[line.Ref].noteGrowing()
	}
	p.Evictions = append(p.Evictions, Eviction{Budget: b.Budget.Name, Workload: line.Ref, Pod: o.Pod, Message: fmt.Sprintf(
		"Evicted to change its size: it holds %d connections of %s, the plan gives it %d, and %s.", o.Cost(a.name), a.name.Describe(), planned, why)})
}

// advanceTurn reports whether an eviction, this leader's or anyone's, is still under way.
func (p *pass) advanceTurn(b *Book, m *memory) (busy bool) {
	for ref, owed := range m.owed {
		line := b.lines[ref]
		if line == nil || line.Member == nil {
			delete(m.owed, ref)
			continue
		}
		evicted := slices.IndexFunc(line.Pods, func(pod Holding) bool { return m.turn != nil && pod.UID == m.turn.pod })
		switch {
		case evicted >= 0 && line.Pods[evicted].Terminating():
			// A long drain keeps only its own workload waiting.
			m.turn.until, m.turn.draining = time.Unix(line.Pods[evicted].Changed, 0).Add(startupPatience), true
			delete(m.refusals, ref)
		case evicted < 0 && b.healthOf(line, m).ready >= min(owed, line.Member.Peak.Replicas):
			if delete(m.owed, ref); m.turn != nil && m.turn.workload == ref {
				delete(m.refusals, ref)
			}
		case evicted < 0 && m.turn != nil && m.turn.workload == ref && m.turn.draining:
			m.turn.until, m.turn.draining = p.now.Add(startupPatience), false
		}
	}
	if m.turn != nil {
		_, owed := m.owed[m.turn.workload]
		if (owed || p.index.Pod(m.turn.pod) != nil) && p.now.Before(m.turn.until) {
			b.wakeAt(m.turn.until)
			return true
		}
		m.turn = nil
		b.wakeAt(p.now) // the book was opened with the turn still on
		return true
	}
	return slices.ContainsFunc(b.Lines, func(line *Line) bool {
		return slices.ContainsFunc(line.Pods, func(pod Holding) bool { return pod.Evicted && b.lately(pod.Changed) })
	})
}
