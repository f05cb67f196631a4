package model

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
)

// syncStatefulSet makes one move of the StatefulSet controller, which never passes a pod that is not ready.
func (w *world) syncStatefulSet(a *app) {
	if !a.exists || a.Kind != "StatefulSet" {
		return
	}
	pods := w.podsWhere(func(p *pod) bool { return p.set.app == a })
	for ordinal := range a.replicas {
		i := slices.IndexFunc(pods, func(p *pod) bool { return p.ordinal == ordinal })
		if i < 0 {
			w.createPod(w.rolloutOf(a).ensureCurrent()).ordinal = ordinal
		}
		if i < 0 || !pods[i].ready || pods[i].terminating() {
			return
		}
	}
	slices.SortFunc(pods, func(p, q *pod) int { return q.ordinal - p.ordinal })
	for _, p := range pods {
		if p.ordinal >= a.replicas || a.template.inRevision(p.template) != a.template {
			if !p.terminating() {
				w.deletePod(p)
			}
			return
		}
	}
}

// startRun is a CronJob's tick. Its runs may overlap.
func (w *world) startRun(a *app) {
	run := w.newSet(a)
	run.replicas = a.replicas
	w.log("%s starts run %s", a.Name, run.name)
	w.storeSet(run)
}

// finishPod counts a pod that has run to completion.
func (w *world) finishPod(p *pod) {
	w.removePod(p)
	switch a, set := p.set.app, p.set; {
	case a.isCronJob() && !set.deleted:
		if set.replicas--; set.replicas == 0 {
			w.deleteSet(set)
		}
	case a.isJob() && a.exists && set.owner == a.uid && a.completions > 0:
		a.completions--
		w.storeApp(a)
	}
}

// done reports whether a workload's controller has nothing left to do.
func (w *world) done(a *app) bool {
	switch {
	case a.isJob():
		return a.completions == 0
	case a.Kind == "StatefulSet" && a.replicas == 0:
		return len(w.podsWhere(func(p *pod) bool { return p.set.app == a })) == 0
	case a.isCronJob(): // a run with a bad image stays until a person deletes it
		return !slices.ContainsFunc(w.rolloutOf(a).all, func(run *replicaSet) bool { return !run.template.broken })
	}
	return w.rolloutOf(a).complete()
}

// disruptionAllowed is the disruption controller's answer, in which gated pods count as unavailable.
func (w *world) disruptionAllowed(p *pod) bool {
	a := p.set.app
	desired := a.minAvailable
	if a.maxUnavailable > 0 {
		desired = a.replicas - a.maxUnavailable
	}
	return !p.ready || w.readyPods(a) > desired
}

func (w *world) disruptionBudgetOf(a *app) (*policyv1.PodDisruptionBudget, []corev1.Pod) {
	var pods []corev1.Pod
	for _, other := range w.podsWhere(func(other *pod) bool { return other.set.app == a }) {
		pods = append(pods, *other.render())
	}
	budget := &policyv1.PodDisruptionBudget{
		Spec: policyv1.PodDisruptionBudgetSpec{MinAvailable: intOrPercent(a.minAvailable)}, Status: policyv1.PodDisruptionBudgetStatus{ExpectedPods: int32(len(pods))},
	}
	if a.maxUnavailable > 0 {
		budget.Spec, budget.Status.ExpectedPods = policyv1.PodDisruptionBudgetSpec{MaxUnavailable: intOrPercent(a.maxUnavailable)}, int32(a.replicas)
	}
	return budget, pods
}
