package explain

import (
	"fmt"
	"strings"
	"time"

	"github.com/poolbudget/poolbudget/internal/demand"
)

// DoesNotFit is a workload whose floor is too large for a limit.
type DoesNotFit struct {
	demand.Shortfall
	// Pending is how long the reservations last that count among the other floors; 0 if there are none.
	Pending time.Duration
}

func (r DoesNotFit) String() string {
	request, slots := r.Limit.RequestOf(r.Member), ""
	if r.Limit.PoolerPods > 0 {
		slots = fmt.Sprintf(" (max_client_conn %d × %s available in a rollout)", r.Limit.Capacity/r.Limit.PoolerPods, count(r.Limit.PoolerPods, "pod"))
	}
	text := fmt.Sprintf("%s does not fit %s: it needs at least %s (%s × %d: %s%s), and %d of %d%s are free above the other floors. It would fit with %s.",
		r.Member.Ref, &r.Limit, count(r.Needs, "connection"), count(request.Peak, "pod"), request.FloorCost(), r.Member.Peak, podArithmetic(request),
		r.Free, r.Limit.Capacity, slots, strings.Join(r.Fixes, ", or "))
	if r.Pending > 0 {
		text += fmt.Sprintf(" The other floors include changes that were admitted in the last %s and are not stored yet.", r.Pending)
	}
	return text
}

// podArithmetic shows how a pod's cost comes about, unless it is one plain pool.
func podArithmetic(request *demand.Request) string {
	const shown = 6
	if len(request.Pools) > shown || len(request.Pools) == 1 && request.FloorCost() == request.Pools[0].Floor {
		return ""
	}
	var terms []string
	overhead := request.Fixed
	for _, pool := range request.Pools {
		term := fmt.Sprint(pool.Floor)
		if pool.Overflow > 0 {
			term = fmt.Sprintf("(%d + overflow %d)", pool.Floor, pool.Overflow)
		}
		if pool.Processes > 1 {
			term = fmt.Sprintf("%d × %s", pool.Processes, term)
		}
		terms, overhead = append(terms, term), overhead+pool.Overhead
	}
	if overhead > 0 {
		terms = append(terms, fmt.Sprintf("overhead %d", overhead))
	}
	return "; each pod " + strings.Join(terms, " + ")
}
