package snapshot

import (
	"slices"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// Adopting reports whether the workload has pods from before it joined.
func (u *WorkloadUsage) Adopting() bool { return u.Member != nil && len(u.Source.Unlabelled) > 0 }

// Wanted is the number of pods that the workload asks for now, between rollouts.
func (u *WorkloadUsage) Wanted() (pods int) {
	if u.Member == nil {
		return 0
	}
	switch kind := u.Traits(); {
	case !u.Known():
		return min(u.Member.Peak.Pods, u.Staying+u.WaitingPods)
	case !kind.Batch || kind.Runs == "":
		return u.Member.Peak.Replicas
	}
	for _, run := range u.Source.Parts {
		pods += run.Replicas
	}
	return min(pods, u.Member.Peak.Pods)
}

// Replicas follows what the workload wants, except in an overdraft: there it keeps to what has run.
func (u *WorkloadUsage) Replicas() int {
	if !slices.ContainsFunc(u.Entries, func(e *Entry) bool { return e.Account.OverdrawnFor(&e.Entry) }) {
		return u.Wanted()
	}
	if u.inFlight == nil || u.inFlight.Replicas == 0 {
		return min(u.Wanted(), u.running())
	}
	// A rollout's surge must not count as replicas, or each use of it would earn another.
	ran := u.Staying
	if u.rollsOut() {
		ran = 0
		for _, part := range u.Source.Parts {
			ran = max(ran, u.stayingOf(part.Ref))
		}
	}
	return min(u.Wanted(), max(int(u.inFlight.Replicas), ran))
}

// Adds reports whether a further pod would be a scale-up that began in an overdraft.
func (u *WorkloadUsage) Adds() bool {
	most := u.Replicas()
	if u.Wanted() <= most {
		return false
	}
	if u.rollsOut() {
		most += u.Member.Peak.SurgeAt(most)
	}
	return u.Staying >= most
}

// Lacking is the number of pods that one of its parts wants and does not have.
func (u *WorkloadUsage) Lacking(part workload.Ref) int {
	if i := slices.IndexFunc(u.Source.Parts, func(p Part) bool { return p.Ref == part }); i >= 0 {
		return max(0, u.Source.Parts[i].Replicas-u.stayingOf(part))
	}
	return 0
}

func (u *WorkloadUsage) stayingOf(part workload.Ref) (pods int) {
	for i := range u.Pods {
		if u.Pods[i].Owner == part && !u.Pods[i].Terminating() {
			pods++
		}
	}
	return pods
}

// running is the number of pods that run, or that drain and are being replaced.
func (u *WorkloadUsage) running() int { return max(u.Staying, min(u.Wanted(), len(u.Pods))) }

// rollsOut reports whether pods of an earlier revision are still to be replaced.
func (u *WorkloadUsage) rollsOut() bool {
	return u.Adopting() && u.Member.JoinsByRollout() || len(u.Source.Parts) > 1
}
