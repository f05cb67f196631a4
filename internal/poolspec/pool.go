// Package poolspec reads the pools annotation, and holds its limits.
package poolspec

import (
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/driver"
)

// Limits of the pools annotation.
const (
	// MaxPools is the most pools in one pod.
	MaxPools = 32
	// MaxPodConnections is the most that one pod's pools may add up to at their largest.
	MaxPodConnections = 1_000_000

	maxPoolsBytes           = 16 << 10
	maxWeight               = 1000
	maxPoolVariables        = 32
	maxRequestsPerSecond    = 10_000_000
	maxHoldTime             = 24 * time.Hour
	maxConnectionsPerThread = 1000
	maxPods                 = 1_000_000
)

// Pool is one entry of the pools annotation, as ParsePools returns it: checked,
// and with its defaults filled in.
type Pool struct {
	// Min and Max bound the size. The field size sets both, though a driver may raise Max.
	Min, Max int
	// Fixed is set when the entry said size.
	Fixed bool

	// Driver names a preset that knows the variables to set, in lower case.
	Driver string
	// Env holds further variables to set.
	Env map[string]string
	// Variable names the variable that holds the connection string, for the
	// drivers that are sized through it.
	Variable string
	// Separator joins a setting to that string, where the operator cannot read it.
	Separator string
	// Container is the only container to inject into; empty means every one.
	Container string

	// Processes is the number of copies of the pool in a pod.
	Processes int
	// Overflow is what each copy may open beyond its size.
	Overflow int
	// Overhead is each pod's direct connections outside the pool.
	Overhead int
	// Weight is the pool's part of what is left above the floors.
	Weight int

	// Budget names another budget than the label's.
	Budget string
	// Reserve names the reserve that the pool draws on, outside the plan.
	Reserve string
	// User is the PostgreSQL role.
	User string
	// Via names the pooler that the pool connects through.
	Via string

	// Load raises the floor by Little's law.
	Load *Load
	// Nested raises the floor to where the pool cannot deadlock.
	Nested *Nested

	// Injected and Unprepared stand in for Env where that is not kept: whether the
	// program is told its size, and whether its prepared statements are turned off.
	Injected, Unprepared bool
}

// Load is the whole workload's traffic at its ceiling.
type Load struct {
	RequestsPerSecond float64
	HoldTime          time.Duration
}

// Nested describes threads that hold several connections at once.
type Nested struct {
	Threads              int
	ConnectionsPerThread int
}

// InClaim is the pool as a claim has it, without its defaults.
func (p Pool) InClaim() v1alpha1.Pool {
	unless := func(fallback, n int) int32 {
		if n == fallback {
			return 0
		}
		return int32(n)
	}
	pool := v1alpha1.Pool{
		Driver: p.Driver, Min: int32(p.Min), Max: int32(p.Max), Env: p.Env, Variable: p.Variable, Separator: p.Separator, Container: p.Container,
		Processes: unless(driver.DefaultProcesses(p.Driver), p.Processes), Overflow: int32(p.Overflow), Overhead: int32(p.Overhead), Weight: unless(1, p.Weight),
		Budget: p.Budget, Reserve: p.Reserve, User: p.User, Via: p.Via,
	}
	if p.Fixed {
		pool.Size, pool.Min, pool.Max = pool.Min, 0, 0
	}
	if p.Load != nil {
		pool.Load = &v1alpha1.PoolLoad{RequestsPerSecond: p.Load.RequestsPerSecond, HoldTime: p.Load.HoldTime.String()}
	}
	if p.Nested != nil {
		pool.Nested = &v1alpha1.PoolNesting{Threads: int32(p.Nested.Threads), ConnectionsPerThread: int32(p.Nested.ConnectionsPerThread)}
	}
	return pool
}

// Largest is what a pod may open with each of these pools at its max.
func Largest(pools []Pool) (total int64) {
	for _, pool := range pools {
		total += int64(pool.Processes)*int64(pool.Max+pool.Overflow) + int64(pool.Overhead)
	}
	return total
}
