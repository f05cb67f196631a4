package decide

import (
	"cmp"
	"slices"

	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// stayingOf counts the live pods of one of its parts that are not draining.
func (l *Line) stayingOf(part workload.Ref) (pods int) {
	for i := range l.Pods {
		pods += boolToInt(l.Pods[i].Owner == part && !l.Pods[i].Terminating())
	}
	return pods
}

// wanted is the number of pods that the workload asks for now, between rollouts.
func (l *Line) wanted() (pods int) {
	if l.Member == nil {
		return 0
	}
	switch kind := workload.KindNamed(l.Kind); {
	case kind == nil:
		return min(l.Member.Peak.Pods, l.staying+l.waiting)
	case !kind.Batch || kind.Runs == "":
		return l.Member.Peak.Replicas
	}
	for _, run := range l.parts {
		pods += run.Replicas
	}
	return min(pods, l.Member.Peak.Pods)
}

// running is the number of pods that run, or that drain and are being replaced.
func (l *Line) running() int { return max(l.staying, min(l.wanted(), len(l.Pods))) }

// rollsOut reports whether pods of an earlier revision are still to be replaced.
func (l *Line) rollsOut() bool { return l.strays || len(l.parts) > 1 }

// noteRunning tells the ledger what a workload runs, where some of it started without asking.
func (b *Book) noteRunning(line *Line) {
	allUnasked := !b.Budget.Enforces() || b.latest.ObservedGeneration <= 0
	if line.Member == nil || len(line.Pods) == 0 || !allUnasked && !slices.ContainsFunc(line.Pods, func(pod Holding) bool { return !pod.Granted }) {
		return
	}
	peak, running, wanted := line.Member.Peak, line.running(), line.wanted()
	// A rollout replaces nothing while further pods than it can do without are held back.
	surge := 0
	if running >= wanted || line.rollsOut() && running >= wanted-peak.UnavailableAt(wanted) {
		running = min(running, max(1, wanted))
		surge = peak.SurgeAt(running)
	}
	for _, e := range line.entries {
		if len(e.Pods) > 0 {
			smallest := slices.MinFunc(e.Pods, func(p, q ledger.Pod) int { return cmp.Compare(p.Cost, q.Cost) })
			e.Running = ledger.Guarantee{Pods: min(running, len(e.Pods)), Connections: smallest.Cost}
			e.Surge, e.HeldBack, e.Joining = surge, running < wanted, line.strays
		}
	}
}

// settleReplicas follows what the workload wants, except in an overdraft: there it keeps to what has run.
func (l *Line) settleReplicas() {
	if l.replicas = l.wanted(); !slices.ContainsFunc(l.entries, func(e *entry) bool { return e.account.FreeFor(&e.Entry) < 0 }) {
		return
	}
	if l.latest == nil || l.latest.Replicas == 0 {
		l.replicas = min(l.replicas, l.running())
		return
	}
	// A rollout's surge must not count as replicas, or each use of it would earn another.
	ran := l.staying
	if l.rollsOut() {
		ran = 0
		for _, part := range l.parts {
			ran = max(ran, l.stayingOf(part.Ref))
		}
	}
	l.replicas = min(l.replicas, max(int(l.latest.Replicas), ran))
}

// adds reports whether a further pod would be a scale-up that began in an overdraft.
func (l *Line) adds() bool {
	if l.wanted() <= l.replicas {
		return false
	}
	most := l.replicas
	if l.rollsOut() {
		most += l.Member.Peak.SurgeAt(l.replicas)
	}
	return l.staying >= most
}

// unavailable reports whether the workload lacks more pods than its own strategy
// would take away, or lacks one in this pod's revision, which takes traffic.
func (l *Line) unavailable(pod *workload.Pod) bool {
	if pod.Batch {
		return false
	}
	wanted := l.wanted()
	return l.staying < min(wanted, max(1, wanted-l.Member.Peak.UnavailableAt(wanted))) || l.serves(pod) && l.lacking(pod.Owner) > 0
}

// serves reports whether the pod's revision takes traffic, in a workload where only some do.
func (l *Line) serves(pod *workload.Pod) bool {
	return slices.Contains(l.Member.Object.Serving, pod.Owner.Name)
}

// behind is the number of places that the pod must leave to revisions that take traffic.
func (l *Line) behind(pod *workload.Pod) (places int) {
	if l.serves(pod) {
		return 0
	}
	for _, part := range l.parts {
		if slices.Contains(l.Member.Object.Serving, part.Name) {
			places += l.lacking(part.Ref)
		}
	}
	return places
}

// lacking is the number of pods that one of its parts wants and does not have.
func (l *Line) lacking(ref workload.Ref) int {
	for _, part := range l.parts {
		if part.Ref == ref {
			return max(0, part.Replicas-l.stayingOf(ref))
		}
	}
	return 0
}
