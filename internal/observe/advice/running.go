package advice

import (
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

// Running is a workload's pools that lead straight to the server, as its staying pods have them.
type Running struct {
	Workload usage.Ref
	Pods     []RunningPod
	// Planned holds the pools that it declares now, by their place in the declaration.
	Planned map[int]PlannedPool
}

// RunningPod is a pod with its pools.
type RunningPod struct {
	Name      string
	Addresses []string
	Pools     []RunningPool
}

// RunningPool is one pool of a pod.
type RunningPool struct {
	poolspec.Pool
	Index int
	// Size is 0 unless the operator has told the program its size.
	Size int
}

// PlannedPool is what new pods get.
type PlannedPool struct {
	poolspec.Pool
	Floor int
	// LargestFloor is the highest min that admission would accept.
	LargestFloor int
}

// poolKey names a pod's pools of one role, which the server cannot tell apart. Where the server
// sees no pod's address, pod is empty, and all the workload's pods are taken together.
type poolKey struct {
	workload  usage.Ref
	pod, role string
}

// poolUse is one reading of the pools under a key.
type poolUse struct {
	// pool is the first of them.
	pool RunningPool
	// They open between least and most connections, which differ where the program chooses its own size.
	least, most, overhead int
	open, inUse           int
	// These are parts of inUse.
	blocked, idleInTransaction, slow int
}

// slowAge is the age at which the transactions that a reading catches, on average halfway, last a second.
const slowAge = 500 * time.Millisecond

func (u *poolUse) addPool(pool RunningPool) {
	least, most := pool.Min, pool.Max
	if pool.Size > 0 {
		least, most = pool.Size, pool.Size
	}
	u.least += pool.Processes * (least + pool.Overflow)
	u.most += pool.Processes * (most + pool.Overflow)
	u.overhead += pool.Overhead
}

func (u *poolUse) addSessions(s postgres.Sessions) {
	u.open, u.inUse, u.blocked = u.open+s.Count, u.inUse+s.InUse, u.blocked+s.Blocked
	if s.State == postgres.IdleInTransaction && s.Longest >= noticeableWait {
		u.idleInTransaction += s.Count
	}
	if s.TransactionAge > slowAge {
		u.slow += s.Count
	}
}

// size is what the pools can open, as far as the server shows it.
func (u *poolUse) size() int { return max(u.least, u.open-u.overhead) }

// full allows a large pool a tenth that is between two statements. One that may have room
// to grow is full only if it has not grown, and one connection shows nothing about it.
func (u *poolUse) full(openBefore int) bool {
	return 10*u.inUse >= 9*u.size() && (u.size() >= u.most || u.open == openBefore && u.inUse > 1)
}

// uses joins the pods' pools with the holder's sessions.
func (r Running) uses(holder usage.Holder) map[poolKey]*poolUse {
	byAddress, uses := holder.ByAddress(), map[poolKey]*poolUse{}
	hidden := !slices.ContainsFunc(r.Pods, func(pod RunningPod) bool {
		return slices.ContainsFunc(pod.Addresses, func(address string) bool { return len(byAddress[address]) > 0 })
	})
	add := func(pod string, sessions []postgres.Sessions) {
		for _, s := range sessions {
			for _, role := range []string{s.Role, ""} {
				if use := uses[poolKey{r.Workload, pod, role}]; use != nil {
					use.addSessions(s)
					break
				}
			}
		}
	}
	for _, pod := range r.Pods {
		key := poolKey{workload: r.Workload}
		if !hidden {
			key.pod = pod.Name
		}
		for _, pool := range pod.Pools {
			key.role = pool.User
			if uses[key] == nil {
				uses[key] = &poolUse{pool: pool}
			}
			uses[key].addPool(pool)
		}
		for _, address := range pod.Addresses {
			add(pod.Name, byAddress[address])
		}
	}
	if hidden {
		add("", holder.Sessions)
	}
	return uses
}
