package demand

import (
	"fmt"
	"math"

	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/spelling"
)

// The rules that can set a pool's floor.
const (
	RuleMin    = "min"
	RuleSize   = "size"
	RuleDriver = "driver"
	RuleNested = "nested"
	RuleLoad   = "load"
)

// SmallestSize is a pool's floor before its load is counted, which takes the
// workload's ceiling. A pod can always run with it.
func SmallestSize(declared poolspec.Pool) int {
	pool, _ := floorOf(declared, 0)
	return pool.Smallest
}

// LeastSize is the smallest that the pool can work at, whatever its min: that of its driver and nested rules.
func LeastSize(pool *Pool) int {
	if !pool.Injected {
		return pool.Smallest
	}
	return floorWithoutMin(pool, 0)
}

func floorWithoutMin(pool *Pool, pods int) int {
	unbound := pool.Pool
	unbound.Min = 1
	lowest, _ := floorOf(unbound, pods)
	return lowest.Floor
}

// LoadError says that a workload has too few pods for its declared load. They run all the same, at max.
type LoadError struct{ error }

// floorOf applies the sizing rules to a pool in a workload of so many pods. A
// floor above max is an error, and is cut to max for the pods that run anyway.
func floorOf(declared poolspec.Pool, pods int) (Pool, error) {
	pool := Pool{Pool: declared, Floor: declared.Min, FloorRule: RuleMin}
	limit := "max"
	if declared.Fixed {
		pool.FloorRule, limit = RuleSize, "size"
	}
	var err error
	raise := func(rule string, floor int, arithmetic func() string) {
		if floor > declared.Max && err == nil {
			err = fmt.Errorf("%s: the floor is %d (%s), above %s %d; raise %s to %d", rule, floor, arithmetic(), limit, declared.Max, limit, floor)
		}
		if floor = min(floor, declared.Max); floor > pool.Floor {
			pool.Floor, pool.FloorRule = floor, rule
		}
	}

	raise(RuleDriver, driver.SmallestSize(declared.Driver), func() string { return "the least that " + declared.Driver + " starts with" })
	if nested := declared.Nested; nested != nil {
		raise(RuleNested, nested.Threads*(nested.ConnectionsPerThread-1)+1, func() string {
			return fmt.Sprintf("%d threads × (%d connections − 1) + 1", nested.Threads, nested.ConnectionsPerThread)
		})
	}
	pool.Smallest = pool.Floor
	if load := declared.Load; load != nil && pods > 0 {
		// The margin keeps 100 × 0.07, which is 7.000000000000001, at 7.
		busy := int(min(math.Ceil(load.RequestsPerSecond*load.HoldTime.Seconds()-1e-9), math.MaxInt32))
		copies, faulty := pods*declared.Processes, err != nil
		raise(RuleLoad, (busy+copies-1)/copies, func() string {
			return fmt.Sprintf("%g requests a second × %s = %d connections, over %s × processes %d", load.RequestsPerSecond, load.HoldTime, busy, spelling.Count(pods, "pod"), declared.Processes)
		})
		if perPod := declared.Max * declared.Processes; err != nil && !faulty {
			err = LoadError{fmt.Errorf("%w, or allow %s; an autoscaler counts only once it exists, so apply it first or set replicas",
				err, spelling.Count((busy+perPod-1)/perPod, "pod"))}
		}
	}
	return pool, err
}
