package pgbouncer

import (
	"fmt"
	"maps"
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
)

// maxNamedUsers bounds a message.
const maxNamedUsers = 5

// Problem is one way in which a pooler is not as declared.
type Problem struct {
	// Reason is a reason of the PoolersInSync condition.
	Reason  string
	Message string
}

// Problemf formats a Problem's message.
func Problemf(reason, format string, arguments ...any) *Problem {
	return &Problem{reason, fmt.Sprintf(format, arguments...)}
}

func (p *Problem) Error() string { return p.Message }

// Loaded reports whether the process has read this file to its end.
func (s Snapshot) Loaded(file File) bool { return file.Revision > 0 && s.Revision == file.Revision }

// Enforces reports whether the file's limits are those in force.
func (s Snapshot) Enforces(file File) bool {
	return s.Loaded(file) && !slices.ContainsFunc(file.Limits, func(limit Limit) bool { return s.Users[limit.User].MaxConnections != limit.Connections() })
}

// Excess returns the server connections that the file's users hold above their limits, and those that they hold in all.
func (s Snapshot) Excess(file File) (excess, total int) {
	held := s.ServersByUser()
	for _, limit := range file.Limits {
		excess, total = excess+max(0, held[limit.User]-limit.Connections()), total+held[limit.User]
	}
	return excess, total
}

// Diagnose compares one process with its declaration. file holds what was counted,
// and has no revision when the pooler is only counted. Each message continues a
// sentence that begins with the pod's name.
func Diagnose(pooler v1alpha1.Pooler, file File, now Snapshot) []*Problem {
	return slices.DeleteFunc([]*Problem{
		wrongVersion(pooler, now), wrongLimit(pooler, file, now), undeclaredDatabase(pooler, now), unlistedUsers(pooler, file, now), lowClientLimit(pooler, now),
	}, func(problem *Problem) bool { return problem == nil })
}

// Holds returns the connections that a process may still hold: its limits, its
// overhead, and whatever it has open above them. It is false while that is not
// known, because the file's limits are not in force.
func Holds(pooler v1alpha1.Pooler, file File, now Snapshot) (int, bool) {
	if !now.Loaded(file) {
		return 0, false
	}
	held := now.ServersByUser()
	total := 0
	for _, limit := range file.Limits {
		inForce := now.Users[limit.User].MaxConnections
		if inForce <= 0 {
			return 0, false
		}
		total += max(limit.Connections(), inForce, held[limit.User])
	}
	_, others := unlisted(pooler, file, now)
	return total + max(int(pooler.Overhead), others), true
}

// CountedHolds is Holds for a pooler that is only counted, whose users are counted at so much together.
func CountedHolds(pooler v1alpha1.Pooler, file File, together int, now Snapshot) int {
	excess, total := now.Excess(file)
	_, others := unlisted(pooler, file, now)
	return max(together+excess, total) + max(int(pooler.Overhead), others)
}

func wrongVersion(pooler v1alpha1.Pooler, now Snapshot) *Problem {
	if pooler.ConfigMap != "" && !now.Version.AtLeast(SinceUserLimits) {
		return Problemf(v1alpha1.ReasonVersionTooOld,
			"runs PgBouncer %s, and limits for each user need %s. Upgrade it, or leave configMap out and give each user its fixed size",
			now.Version, SinceUserLimits)
	}
	if declared, err := ParseVersion(pooler.Version); err == nil && declared != now.Version {
		return Problemf(v1alpha1.ReasonVersionDiffers,
			"runs PgBouncer %s, and the budget says %s. Set version to %q", now.Version, declared, now.Version)
	}
	return nil
}

func wrongLimit(pooler v1alpha1.Pooler, file File, now Snapshot) *Problem {
	held := now.ServersByUser()
	for _, limit := range file.Limits {
		// A counted pooler is judged by what it holds: no version shows every setting that bounds a user.
		if pooler.ConfigMap == "" && held[limit.User] > limit.Connections() {
			return Problemf(v1alpha1.ReasonLimitDiffers,
				"holds %d server connections for user %q, and %d were counted. Make the user's size and databases match the ini, reserve_pool_size included",
				held[limit.User], limit.User, limit.Connections())
		}
		if inForce := now.Users[limit.User].MaxConnections; now.Loaded(file) && inForce != limit.Connections() {
			return Problemf(v1alpha1.ReasonLimitDiffers,
				"has max_user_connections %d for user %q, and its share is %d. A later [users] line replaces the operator's: make the %%include the ini's last line",
				inForce, limit.User, limit.Connections())
		}
	}
	return nil
}

// undeclaredDatabase matters because PgBouncer does not share a user's limit
// fairly: the pools that came first can keep all of it.
func undeclaredDatabase(pooler v1alpha1.Pooler, now Snapshot) *Problem {
	inUse := map[string]int{}
	for _, pool := range now.Pools {
		if pool.Servers+pool.ClientsWaiting > 0 {
			inUse[pool.User]++
		}
	}
	for _, user := range pooler.Users {
		if used, declared := inUse[user.Name], max(1, int(user.Databases)); used > declared {
			return Problemf(v1alpha1.ReasonUndeclaredDatabase,
				"serves user %q on %d databases, and the budget says %d, so one can starve another. Set the user's databases to %d",
				user.Name, used, declared, used)
		}
	}
	return nil
}

func unlistedUsers(pooler v1alpha1.Pooler, file File, now Snapshot) *Problem {
	users, total := unlisted(pooler, file, now)
	if total <= int(pooler.Overhead) {
		return nil
	}
	var names []string
	for _, user := range slices.Sorted(maps.Keys(users)) {
		names = append(names, fmt.Sprintf("%.63q has %d", user, users[user]))
	}
	return Problemf(v1alpha1.ReasonUnlistedUser,
		"holds %d server connections for users who are not listed (%s), and overhead is %d. Add them to users",
		total, bounded.List(names, maxNamedUsers, ", ", ", and %d more"), pooler.Overhead)
}

// unlisted returns the server connections of the users that nobody has declared.
// One who is declared and has no limit yet is left out: it gets that limit only
// once the pods' grants have come down, so it must not hold them up.
func unlisted(pooler v1alpha1.Pooler, file File, now Snapshot) (users map[string]int, total int) {
	users = now.ServersByUser()
	for _, user := range pooler.Users {
		delete(users, user.Name)
	}
	for _, limit := range file.Limits {
		delete(users, limit.User)
	}
	for _, held := range users {
		total += held
	}
	return users, total
}

func lowClientLimit(pooler v1alpha1.Pooler, now Snapshot) *Problem {
	if actual := now.Config.Int("max_client_conn"); actual < int(pooler.MaxClientConnections) {
		return Problemf(v1alpha1.ReasonClientLimitTooLow,
			"has max_client_conn %d, and maxClientConnections is %d. Raise the one or lower the other",
			actual, pooler.MaxClientConnections)
	}
	return nil
}
