package demand

import (
	"fmt"
	"iter"
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// mostClientSlots keeps the plan's arithmetic far from overflow.
const mostClientSlots = 1 << 31

// poolerPoolSize is a Pooler's setting for all its users.
const poolerPoolSize = "default_pool_size"

// UserLimit is the part of a Limit that bounds the clients of one of a pooler's users.
type UserLimit struct {
	User string
	// Session is set where each client holds one of the user's server connections. Else they are within its maxClientConnections.
	Session bool
	// Setting is what sets the capacity, which grows by Step with each 1 of it. Step is 0 where that is not so simple.
	Setting string
	Step    int
}

// UserVia is the user as whom the member connects through a pooler; empty if there is none, or more than one.
func (m *Member) UserVia(pooler string) (user string) {
	for i := range m.Pools {
		if pool := &m.Pools[i]; pool.Via == pooler {
			if user != "" && user != pool.User {
				return ""
			}
			user = pool.User
		}
	}
	return user
}

// PoolerStatus returns an empty one for a pooler that the status does not have.
func PoolerStatus(status *v1alpha1.DatabaseBudgetStatus, name string) v1alpha1.PoolerStatus {
	if i := slices.IndexFunc(status.Poolers, func(p v1alpha1.PoolerStatus) bool { return p.Name == name }); i >= 0 {
		return status.Poolers[i]
	}
	return v1alpha1.PoolerStatus{}
}

// poolerLimits has each pooler's client slots, followed by the limits of its users.
func (b *Budget) poolerLimits(members iter.Seq[*Member]) (limits []Limit) {
	for i := range b.Spec.Poolers {
		pooler := &b.Spec.Poolers[i]
		// Its clients may be applied before the pooler is.
		runner, pods := &Member{ClientSlots: clientSlots(pooler, nil)}, 0
		for member := range members {
			if member.Pooler != nil && member.Pooler.Name == pooler.Name {
				runner, pods = member, pods+member.Peak.Available
			}
		}
		slots := Limit{Account: workload.PoolerAccount(b.Name, pooler.Name), PoolerPods: max(1, pods)}
		slots.Capacity = min(slots.PoolerPods*runner.ClientSlots, mostClientSlots)
		limits = append(limits, slots)
		limits[len(limits)-1].NoWorkload = runner.Pooler == nil
		for _, user := range pooler.Users {
			limit := slots
			if limit.UserLimit, limit.Capacity = b.userLimit(pooler, runner, user, slots.PoolerPods); limit.Capacity > 0 {
				limits = append(limits, limit)
			}
		}
	}
	return limits
}

// userLimit returns a capacity of 0 for a user whose clients only the pooler's slots bound.
func (b *Budget) userLimit(pooler *v1alpha1.Pooler, runner *Member, user v1alpha1.PoolerUser, pods int) (UserLimit, int) {
	declared := pods * int(user.MaxClientConnections)
	session := user.PoolMode == "session" || user.PoolMode == "" && slices.Contains(PoolerStatus(&b.Status, pooler.Name).SessionUsers, user.Name)
	if pooler.PoolerRef != nil {
		session = runner.PoolerLimits != nil && runner.PoolerLimits.Session
	}
	pool := poolOfUser(user, runner.PoolerLimits)
	limit := UserLimit{User: user.Name, Session: true, Setting: RuleMin, Step: pods * pool.Processes}
	capacity := pool.Min * limit.Step
	switch counted := runner.PoolerLimits; {
	case !session || declared > 0 && declared <= capacity:
		return UserLimit{User: user.Name, Setting: "maxClientConnections", Step: pods}, declared
	case counted != nil && counted.MaxUserConnections+counted.MaxDatabaseConnections > 0:
		// Nothing keeps users who share a database's limit from each other's connections, so each counts on its part.
		request := &runner.Requests[0]
		uncapped := *request
		uncapped.Most = 0
		capacity = max(1, capacity*(request.MaxCost()-request.Fixed)/(uncapped.MaxCost()-request.Fixed))
		limit.Setting, limit.Step = "limits in the Pooler's parameters", 0
	case counted != nil:
		limit.Setting = poolerPoolSize
	case pool.Fixed:
		limit.Setting = RuleSize
	}
	return limit, min(capacity, mostClientSlots)
}

// raisedTo says what would give the user's clients this capacity.
func (l UserLimit) raisedTo(capacity int) string {
	change := "higher " + l.Setting
	if l.Step > 0 {
		change = fmt.Sprintf("%s %d", l.Setting, (capacity+l.Step-1)/l.Step)
	}
	if l.Step > 0 && l.Setting != poolerPoolSize {
		change += fmt.Sprintf(" for user %q", l.User)
	}
	if l.Session {
		change += ", or transaction mode"
	}
	return change
}
