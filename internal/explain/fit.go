package explain

import (
	"fmt"
	"slices"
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
	switch pods := count(r.Limit.PoolerPods, "pod"); {
	case r.Limit.Session:
		slots = fmt.Sprintf(" (its pools in %s available in a rollout: in session mode each client holds a server connection)", pods)
	case r.Limit.User != "":
		slots = fmt.Sprintf(" (its maxClientConnections × %s available in a rollout)", pods)
	case r.Limit.PoolerPods > 0:
		slots = fmt.Sprintf(" (max_client_conn %d × %s available in a rollout)", r.Limit.Capacity/r.Limit.PoolerPods, pods)
	}
	paired := ""
	if !r.Member.PairedWith.IsZero() {
		paired = fmt.Sprintf(", as many again for %q under Flagger", r.Member.PairedWith.Name)
	}
	text := fmt.Sprintf("%s does not fit %s: it needs at least %s (%s × %d: %s%s)%s, and %d of %d%s are free above the other floors. It would fit with %s.",
		r.Member.Ref, &r.Limit, count(r.Needs, "connection"), count(request.Peak, "pod"), request.FloorCost(), r.Member.Guaranteed(), podArithmetic(request), paired,
		r.Free, r.Limit.Capacity, slots, strings.Join(append(slices.Clip(r.Fixes), r.LargerLimit), ", or "))
	if ways := (Ways{Ways: r.Ways, Limit: r.Limit, Shown: 10}).String(); ways != "" {
		text += " " + ways
	}
	if r.Pending > 0 {
		text += fmt.Sprintf(" The other floors include changes that were admitted in the last %s and are not stored yet.", r.Pending)
	}
	return text
}

// Ways are those out of a limit that the floors exceed. Their text is empty if there is none.
type Ways struct {
	demand.Ways
	Limit demand.Limit
	// Shown is the most changes to list.
	Shown int
}

func (r Ways) String() string {
	switch more := len(r.Together) - r.Shown; {
	case r.SharedFloor > 0:
		return fmt.Sprintf("With spec.autoscaling: Shared, autoscalers share the room above their minimums, and the floors fit: they take %d of %d.", r.SharedFloor, r.Limit.Capacity)
	case len(r.Together) == 0:
		return ""
	case more > 0:
		return fmt.Sprintf("These changes together are enough: %s; and %d more, which kubectl poolbudget plan lists.", strings.Join(r.Together[:r.Shown], "; "), more)
	case len(r.Together) == 1:
		return fmt.Sprintf("This change is enough too: %s.", r.Together[0])
	}
	return fmt.Sprintf("These changes together are enough: %s.", strings.Join(r.Together, "; "))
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
	if request.Most > 0 && request.FloorCost() == request.Fixed+request.Most {
		return fmt.Sprintf("; each pod %d under max_db_connections + overhead %d", request.Most, request.Fixed)
	}
	return "; each pod " + strings.Join(terms, " + ")
}
