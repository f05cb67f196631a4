package pooler

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/shares"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// statusPart is this controller's part of a pooler's status.
type statusPart struct {
	pooler  string
	current []v1alpha1.Share
	// sessionUsers is nil until a console has been read.
	sessionUsers []string
	// holds is for the pods that count at more than their consoles show.
	holds map[types.UID]int
}

func (p *pooler) statusOf(v *view, consoles []pgbouncer.PodSnapshot) statusPart {
	s := statusPart{pooler: p.name, holds: map[types.UID]int{}}
	if len(v.planned) > 0 {
		s.current = p.file.Shares()
	}
	if len(consoles) > 0 {
		s.sessionUsers = sessionUsers(v.pooler, consoles)
	}
	for _, pod := range v.pods {
		if holds, known := countedHolds(pod); known && holds < pod.grant {
			s.holds[pod.UID] = holds
		}
	}
	return s
}

// sessionUsers lists those whose mode nothing states, and whom every console shows in session mode.
func sessionUsers(pooler *v1alpha1.Pooler, consoles []pgbouncer.PodSnapshot) []string {
	users := []string{}
	for _, user := range pooler.Users {
		inOtherMode := func(console pgbouncer.PodSnapshot) bool {
			return slices.ContainsFunc(console.Modes(user.Name), func(mode string) bool { return mode != pgbouncer.ModeSession })
		}
		if user.PoolMode == "" && pooler.PoolerRef == nil && !slices.ContainsFunc(consoles, inOtherMode) {
			users = append(users, user.Name)
		}
	}
	return users
}

func (s statusPart) amend(status *v1alpha1.DatabaseBudgetStatus) {
	at := slices.IndexFunc(status.Poolers, func(p v1alpha1.PoolerStatus) bool { return p.Name == s.pooler })
	if at < 0 {
		return
	}
	pooler := &status.Poolers[at]
	if !shares.Equal(s.current, pooler.Shares) {
		pooler.CurrentShares = s.current
	}
	if s.sessionUsers != nil {
		pooler.SessionUsers = s.sessionUsers
	}
	for i, pod := range pooler.Pods {
		if holds, known := s.holds[pod.UID]; known {
			pooler.Pods[i].Connections = min(pod.Connections, int64(holds))
		}
	}
}

// counted is a count-only pod's pooler and limits, as they are counted.
func counted(pod livePod) (v1alpha1.Pooler, pgbouncer.File) {
	pooler, file := *pod.Terms.Pooler, pgbouncer.File{}
	pooler.Overhead = int32(pod.Terms.Requests[0].Fixed)
	for _, pool := range pod.Terms.Pools {
		file.Limits = append(file.Limits, pgbouncer.Limit{User: pool.User, PoolSize: pool.Max, Databases: pool.Processes})
	}
	return pooler, file
}

// countedHolds is what such a pod may still hold, once its console shows that it has loaded the limits of its Pooler, if it has one.
func countedHolds(pod livePod) (int, bool) {
	console := pod.current()
	if !pod.Terms.CountOnly() || console == nil || !pod.addressable() {
		return 0, false
	}
	if limits := pod.Terms.PoolerLimits; limits != nil && *limits != workload.ReadPoolerLimits(console.Config["pool_mode"], console.Config) {
		return 0, false
	}
	pooler, file := counted(pod)
	request := &pod.Terms.Requests[0]
	return pgbouncer.CountedHolds(pooler, file, request.MaxCost()-request.Fixed, console.Snapshot), true
}
