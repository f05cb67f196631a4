package model

import (
	"fmt"
	"slices"
	"time"
)

// syncSet makes one move of the ReplicaSet or Job controller, or of the garbage collector.
func (w *world) syncSet(set *replicaSet) {
	a := set.app
	if !set.deleted && (!a.exists || set.owner != a.uid) {
		w.deleteSet(set)
		return
	}
	if a.Kind == "StatefulSet" && !set.deleted {
		return
	}
	want := set.replicas
	if set.deleted {
		want = 0
	} else if a.isJob() {
		want = min(a.replicas, a.completions)
	}
	pods := w.podsWhere(func(p *pod) bool { return p.set == set && !p.terminating() })
	for range want - len(pods) {
		w.createPod(set)
	}
	// Unscheduled pods go first, then unready ones, then the youngest.
	slices.Reverse(pods)
	slices.SortStableFunc(pods, func(p, q *pod) int { return p.worth() - q.worth() })
	for _, p := range pods[:max(0, len(pods)-want)] {
		w.deletePod(p)
	}
	if set.deleted {
		w.sets = slices.DeleteFunc(slices.Clone(w.sets), func(other *replicaSet) bool { return other == set })
	}
}

func (p *pod) worth() int {
	switch {
	case p.gated:
		return 0
	case !p.ready:
		return 1
	}
	return 2
}

func (w *world) deleteSet(set *replicaSet) {
	w.log("ReplicaSet %s is deleted", set.name)
	set.deleted = true
	w.storeSet(set)
}

func (w *world) createPod(set *replicaSet) *pod {
	w.serial++
	t := set.app.template.inRevision(set.template)
	p := &pod{name: fmt.Sprintf("%s-%d", set.name, w.serial), set: set, template: t, gated: t.labelled, created: w.now, changed: w.now}
	if !p.gated {
		p.opens, p.next = t.costs(t.max, t.secondMax()), w.within(5)
		w.startsUnasked(p)
	}
	w.log("%s is created", p.name)
	w.pods = append(w.pods, p)
	w.storePod(p)
	return p
}

func (w *world) deletePod(p *pod) {
	if p.gated {
		w.removePod(p)
		return
	}
	w.log("%s drains", p.name)
	p.deadline, p.next = w.now.Add(gracePeriod), w.within(15)
	if p.lost {
		p.next = w.within(120)
	}
	w.storePod(p)
	if p.evictedFor == "" {
		p.set.app.disturbed = w.version
	}
}

func (w *world) removePod(p *pod) {
	w.log("%s is gone", p.name)
	p.gone = true
	w.pods = slices.DeleteFunc(slices.Clone(w.pods), func(other *pod) bool { return other == p })
	w.storePod(p)
}

// syncPod makes one move of the kubelet, or for a lost node of those that give it up.
func (w *world) syncPod(p *pod) {
	if p.gone || p.next.IsZero() || w.now.Before(p.next) {
		return
	}
	p.next = time.Time{}
	switch a := p.set.app; {
	case p.terminating():
		w.removePod(p)
	case p.lost:
		w.deletePod(p)
	case a.isBatch() && p.ready:
		w.finishPod(p)
	case !p.template.broken:
		if w.setReady(p, true); a.isBatch() {
			p.next = w.within(60)
		}
	}
}

func (w *world) setReady(p *pod, ready bool) {
	w.log("%s ready: %t", p.name, ready)
	p.ready, p.changed = ready, w.now
	w.followReadiness(p)
	w.storePod(p)
	p.set.app.disturbed = w.version
}

// disturbPod does to a pod one of the things that happen in a cluster.
func (w *world) disturbPod(p *pod) {
	switch {
	case p.terminating() || p.lost:
	case p.gated:
		w.log("%s is edited", p.name) // which voids a patch that is under way
		w.storePod(p)
	case w.chance(40):
		w.deletePod(p)
	case w.chance(50):
		w.log("%s loses its node", p.name)
		w.tally.lostPods++
		p.lost, p.next = true, w.within(40)
		w.setReady(p, false)
	default:
		p.next = w.within(20)
		w.setReady(p, false)
	}
}
