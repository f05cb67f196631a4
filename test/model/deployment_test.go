package model

import (
	"math"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/rand"
)

// rollout is one Deployment as its controller sees it. The sets are oldest first.
type rollout struct {
	*world
	app      *app
	current  *replicaSet
	all, old []*replicaSet
}

func (w *world) rolloutOf(a *app) *rollout {
	r := &rollout{world: w, app: a}
	for _, set := range w.sets {
		if set.app != a || set.owner != a.uid || set.deleted {
			continue
		}
		if r.all = append(r.all, set); a.template.inRevision(set.template) == a.template {
			r.current = set
		} else {
			r.old = append(r.old, set)
		}
	}
	return r
}

// syncDeployment makes one move of the Deployment controller.
func (w *world) syncDeployment(a *app) {
	if !a.exists || !a.isDeployment() {
		return
	}
	r := w.rolloutOf(a)
	switch {
	case slices.ContainsFunc(active(r.all), func(set *replicaSet) bool { return set.desired != a.replicas }):
		r.rescale()
	case a.recreate:
		r.recreate()
	case !r.growCurrent():
		r.shrinkOld()
	}
	if !a.keepsHistory && r.complete() {
		for _, set := range r.old { // their pods may still be draining
			w.deleteSet(set)
		}
	}
}

func (r *rollout) complete() bool {
	return r.current != nil && len(active(r.old)) == 0 && r.available(r.current) == r.app.replicas &&
		len(r.podsWhere(func(p *pod) bool { return p.set.app == r.app && !p.terminating() })) == r.app.replicas
}

func (r *rollout) recreate() {
	for _, set := range active(r.old) {
		r.scale(set, 0)
	}
	if len(r.podsWhere(func(p *pod) bool { return slices.Contains(r.old, p.set) })) == 0 {
		r.scale(r.ensureCurrent(), r.app.replicas)
	}
}

func (r *rollout) ensureCurrent() *replicaSet {
	if r.current == nil {
		r.current = r.newSet(r.app)
		r.all = append(r.all, r.current)
	}
	return r.current
}

func (w *world) newSet(a *app) *replicaSet {
	w.serial++
	set := &replicaSet{name: a.Name + "-" + rand.SafeEncodeString(strconv.Itoa(10000+w.serial)), app: a, owner: a.uid, template: a.template, desired: -1}
	w.sets = append(w.sets, set)
	return set
}

func (r *rollout) growCurrent() bool {
	set, replicas := r.ensureCurrent(), r.app.replicas
	room := max(0, replicas+r.app.surgeAt(replicas)-wanted(r.all))
	before := set.replicas
	r.scale(set, min(replicas, set.replicas+room))
	return set.replicas != before
}

// shrinkOld removes old pods that are not ready, and then ready ones, as far as maxUnavailable allows.
func (r *rollout) shrinkOld() {
	least := r.app.replicas - r.app.unavailableAt(r.app.replicas)
	removable := wanted(r.all) - least - (r.current.replicas - r.available(r.current))
	if removable <= 0 || slices.ContainsFunc(r.old, func(set *replicaSet) bool { return r.available(set) > set.replicas }) {
		return
	}
	surplus := -least
	for _, set := range r.all {
		surplus += r.available(set)
	}
	for _, set := range active(r.old) {
		unready := min(removable, set.replicas-r.available(set))
		r.scale(set, set.replicas-unready)
		removable -= unready
	}
	for _, set := range active(r.old) {
		ready := max(0, min(surplus, set.replicas))
		r.scale(set, set.replicas-ready)
		surplus -= ready
	}
}

// rescale spreads a change of replicas over the sets in proportion to their sizes.
func (r *rollout) rescale() {
	sets, replicas := active(r.all), r.app.replicas
	if len(sets) == 1 {
		r.scale(sets[0], replicas)
		return
	}
	if set := r.current; set != nil && set.replicas == replicas && set.desired == replicas && r.available(set) == replicas {
		for _, old := range active(r.old) {
			r.scale(old, 0)
		}
		return
	}
	most := replicas + r.app.surgeAt(replicas)
	left := most - wanted(sets)
	growing := left > 0
	if growing {
		slices.Reverse(sets)
	}
	slices.SortStableFunc(sets, func(a, b *replicaSet) int { return b.replicas - a.replicas })
	sizes := make([]int, len(sets))
	for i, set := range sets {
		share := int(math.Round(float64(set.replicas*most)/float64(max(1, set.most)))) - set.replicas
		switch {
		case left == 0:
			share = 0
		case growing:
			share = min(share, left)
		default:
			share = max(share, left)
		}
		sizes[i], left = set.replicas+share, left-share
	}
	sizes[0] = max(0, sizes[0]+left)
	for i, set := range sets {
		r.scale(set, sizes[i])
	}
}

func (r *rollout) scale(set *replicaSet, replicas int) {
	desired := r.app.replicas
	most := desired + r.app.surgeAt(desired)
	if set.replicas != replicas || set.desired != desired || set.most != most {
		r.log("ReplicaSet %s wants %d", set.name, replicas)
		set.replicas, set.desired, set.most = replicas, desired, most
		r.storeSet(set)
	}
}

func (r *rollout) available(set *replicaSet) int {
	return len(r.podsWhere(func(p *pod) bool { return p.set == set && p.ready && !p.terminating() }))
}

func active(sets []*replicaSet) []*replicaSet {
	return slices.DeleteFunc(slices.Clone(sets), func(set *replicaSet) bool { return set.replicas == 0 })
}

func wanted(sets []*replicaSet) (replicas int) {
	for _, set := range sets {
		replicas += set.replicas
	}
	return replicas
}
