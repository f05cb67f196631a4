package shares

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/plan"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

// longIdle is longer than an ordinary client takes between two statements.
const longIdle = 100 * time.Millisecond

// Input is one pooler at one moment.
type Input struct {
	Pooler *v1alpha1.Pooler
	// Planned are the shares that the ledger has made room for, and Current those in the pooler's file.
	Planned, Current []v1alpha1.Share
	Pods             int
	// Loan is the most that each pod may hold above the planned shares.
	Loan int
	// Useful is the number of connections that the server serves at once; 0 if that is not known.
	Useful int
	// Server is nil if the server's connections are not seen.
	Server *Server
	// Held are users who may not grow for a reason of the caller's.
	Held sets.Set[string]
}

// Server is a reading of the server's connections.
type Server struct {
	At time.Time
	// Pooler holds the pooler's, and ActiveElsewhere counts the other active ones.
	Pooler          []postgres.Sessions
	ActiveElsewhere int
}

// Target gives each user who queues what others leave idle, and then what may be borrowed.
// Contested room goes by weight, and nobody gives up a planned connection that it uses.
func (d Demand) Target(in Input) []v1alpha1.Share {
	var pod plan.Workload
	var planned, current, kept, wanted []int
	for _, share := range in.Planned {
		var user v1alpha1.PoolerUser
		if i := slices.IndexFunc(in.Pooler.Users, func(user v1alpha1.PoolerUser) bool { return user.Name == share.User }); i >= 0 {
			user = in.Pooler.Users[i]
		}
		size, has := int(share.Size), int(Of(in.Current, share.User).Size)
		wants := d.wants(in, user, size, has)
		pod.Pools = append(pod.Pools, plan.Pool{Processes: int(max(1, share.Databases)), Weight: int(max(1, user.Weight))})
		planned, kept, wanted = append(planned, size), append(kept, min(size, wants)), append(wanted, wants)
		current = append(current, min(has, wants))
	}
	room := pod.PodCost(planned) + in.Loan
	if in.Useful > 0 {
		useful := in.Useful
		if in.Server != nil {
			useful -= in.Server.ActiveElsewhere
		}
		// A busy server stops growth, and takes nothing back: its load varies from one reading to the next.
		room = min(room, max(useful/max(1, in.Pods), pod.PodCost(kept), pod.PodCost(current)))
	}
	sizes := pod.Within(room, kept, wanted)

	// What nobody wants stays where the plan has put it.
	restored := make([]int, len(sizes))
	for i := range sizes {
		restored[i] = max(sizes[i], planned[i])
	}
	target := slices.Clone(in.Planned)
	for i, size := range pod.Within(pod.PodCost(planned), sizes, restored) {
		target[i].Size = int64(size)
	}
	return target
}

func (d Demand) wants(in Input, user v1alpha1.PoolerUser, planned, has int) int {
	u, wants := d[user.Name], has
	switch {
	// In session mode a connection is given back only when its client leaves.
	case user.Min == 0 || has == 0 || user.PoolMode == pgbouncer.ModeSession || u != nil && u.session:
		return planned
	case u != nil:
		wants = max(u.wants, min(u.former, planned))
	}
	unseen := u != nil && in.Server != nil && in.Server.At.Before(u.raisedAt)
	if unseen || in.Held.Has(user.Name) || in.Server.idlesInTransactions(user.Name) {
		wants = min(wants, max(planned, has))
	}
	return min(max(wants, min(planned, int(user.Min))), max(planned, int(user.Max)))
}

// idlesInTransactions reports whether most of a role's connections that are in use wait for their clients.
func (s *Server) idlesInTransactions(role string) bool {
	if s == nil {
		return false
	}
	counts, longest := map[postgres.State]int{}, time.Duration(0)
	for _, sessions := range s.Pooler {
		if sessions.Role != role {
			continue
		}
		counts[sessions.State] += sessions.Count
		if sessions.State == postgres.IdleInTransaction {
			longest = max(longest, sessions.Longest)
		}
	}
	return longest >= longIdle && counts[postgres.IdleInTransaction] >= counts[postgres.Active]
}
