package decide

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

const (
	// growDelay is how long the room must have been back before a pod that was made small is replaced.
	growDelay = 3 * time.Minute
	// lastingRoom is how long room must have lasted for its loss to be no back and forth.
	lastingRoom = 48 * time.Hour
)

// shrunk follows a workload whose pods the operator has made small.
type shrunk struct {
	// roomSince is when the plan last came to have more for them; zero while it has not.
	roomSince time.Time
	// grewOn is the roomSince at which it was last grown.
	grewOn time.Time
	delay  time.Duration
}

func (s *shrunk) noteGrowing() { s.grewOn = s.roomSince }

// noteShrinking keeps a neighbour that comes and goes from having pods replaced each time:
// room that did not last is next trusted once it has lasted twice as long.
func (s *shrunk) noteShrinking(now time.Time) {
	if s == nil || s.grewOn.IsZero() {
		return
	}
	if s.delay = 2 * now.Sub(s.grewOn); s.delay > 2*lastingRoom {
		s.delay = growDelay
	}
	s.grewOn = time.Time{}
}

// wantedBefore is what a new pod's predecessors had before the operator made them smaller.
func (p *pass) wantedBefore(offers []*offer) (wanted int) {
	for _, o := range offers {
		if t := p.memory(o.book.Budget.Name).turn; t != nil && t.workload == o.line.Ref {
			wanted = max(wanted, t.held)
		}
		for i := range o.line.Pods {
			if sibling := &o.line.Pods[i]; sibling.Terms == o.terms {
				wanted = max(wanted, sibling.Wanted)
			}
		}
	}
	return wanted
}

// madeSmall reports whether the pod is below its planned size through the operator's own doing.
func (l *Line) madeSmall(pod *Holding) bool {
	return pod.Wanted > pod.GrantTotal() && pod.Terms == l.Member && !pod.Batch && !pod.Terminating() &&
		slices.ContainsFunc(l.entries, func(e *entry) bool { return pod.Cost(e.account.name) < e.Planned && e.Floor.Pods > 0 })
}

// dueToGrow lists the workloads whose room has been back for long enough.
func (b *Book) dueToGrow(m *memory) (due []*Line) {
	for ref, s := range m.shrunk {
		if line := b.lines[ref]; line == nil {
			delete(m.shrunk, ref)
		} else if !line.hasRoomBack() {
			s.roomSince = time.Time{}
		}
	}
	for _, line := range b.Lines {
		if !line.hasRoomBack() {
			continue
		}
		s := m.shrunk[line.Ref]
		if s == nil {
			s = &shrunk{delay: growDelay}
			m.shrunk[line.Ref] = s
		}
		s.roomSince = cmp.Or(s.roomSince, b.now)
		if at := s.roomSince.Add(s.delay); b.now.Before(at) {
			b.wakeAt(at)
		} else {
			due = append(due, line)
		}
	}
	return due
}

func (l *Line) hasRoomBack() bool {
	for i := range l.Pods {
		// While one of them drains, the others' turn has only not come yet.
		if pod := &l.Pods[i]; l.madeSmall(pod) && (l.staying < len(l.Pods) || l.roomToGrow(pod)) {
			return l.atEase()
		}
	}
	return false
}

// atEase reports whether no guarantee lacks room wherever the workload draws.
func (l *Line) atEase() bool {
	return l.Member != nil && l.Member.Pooler == nil && l.Admitted() &&
		!slices.ContainsFunc(l.entries, func(e *entry) bool { return e.account.ShortFor(&e.Entry) })
}

// offPlan lists the pods to replace though no room lacks: those of the growing workloads that were made
// small, or under resize: Always all that are off their size, the larger first. One below its size is
// listed only once it is ready, and its replacement would get all of it.
func (b *Book) offPlan(m *memory, growing []*Line) []obstacle {
	always := b.Budget.Spec.Resize == v1alpha1.ResizeAlways
	if always {
		growing = b.Lines
	}
	var found []obstacle
	for _, line := range growing {
		if !line.atEase() {
			continue
		}
		health := b.healthOf(line, m)
		for i := range line.Pods {
			pod := &line.Pods[i]
			if pod.Terms != line.Member || pod.Terminating() || !always && !line.madeSmall(pod) {
				continue
			}
			for _, e := range line.entries {
				gain := pod.Cost(e.account.name) - e.Planned
				if e.Floor.Pods > 0 && (gain > 0 && always || gain < 0 && pod.Ready && line.roomToGrow(pod)) {
					found = append(found, obstacle{pod, e, gain, b.hindranceOf(pod, line, health)})
				}
			}
		}
	}
	slices.SortFunc(found, func(o, p obstacle) int { return cmp.Or(p.gain-o.gain, p.Older(o.Pod)) })
	return found
}

func (l *Line) roomToGrow(pod *Holding) bool {
	return !l.shortElsewhere && !slices.ContainsFunc(l.entries, func(e *entry) bool {
		room := e.Guarantee.Connections + e.account.FreeFor(&e.Entry)
		if len(e.Pods) >= e.Guarantee.Pods { // the replacement starts after this pod has gone
			room += max(0, pod.Cost(e.account.name)-e.Guarantee.Connections)
		}
		return e.Floor.Pods > 0 && room < e.Planned
	})
}
