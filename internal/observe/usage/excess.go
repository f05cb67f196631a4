package usage

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/poolbudget/poolbudget/internal/bounded"
)

// named is how many holders or addresses a message lists.
const named = 3

// Excess is a holder with more connections than it may have.
type Excess struct {
	// Holder is zero for the undeclared connections as a whole.
	Holder        Ref
	Held, Allowed int
	// Message names the offender, the numbers and the way out.
	Message string
}

// Undeclared reports whether the excess is that of the connections that nobody declared.
func (e Excess) Undeclared() bool { return e.Holder == Ref{} }

func (a *attribution) excesses(report Report) []Excess {
	worstPods := a.worstPods()
	var all []Excess
	for _, holder := range report.Declared {
		if pod, found := worstPods[holder.Ref]; found {
			all = append(all, podExcess(pod, a.heldByPod[pod]))
		} else if int(holder.Connections) > holder.Granted {
			all = append(all, holderExcess(holder))
		}
	}
	if excess := a.undeclaredExcess(report); excess.Held > excess.Allowed {
		all = append(all, excess)
	}
	return all
}

// worstPods finds each workload's worst pod, which idle siblings would hide in a total.
func (a *attribution) worstPods() map[Ref]member {
	worst := map[Ref]member{}
	over := func(pod member) int { return a.heldByPod[pod] - pod.granted }
	for pod := range a.heldByPod {
		rival := worst[pod.workload]
		if cmp.Or(cmp.Compare(over(pod), over(rival)), cmp.Compare(rival.pod, pod.pod)) > 0 {
			worst[pod.workload] = pod
		}
	}
	return worst
}

func podExcess(pod member, held int) Excess {
	return Excess{Holder: pod.workload, Held: held, Allowed: pod.granted, Message: fmt.Sprintf(
		"Pod %s of %s holds %d connections on a grant of %d. "+
			"Check that it reads its pool size from the injected variable, and declare every pool, processes, overflow and overhead.",
		pod.pod, pod.workload, held, pod.granted)}
}

func holderExcess(holder Holder) Excess {
	who := holder.String()
	if holder.Kind == KindRole {
		who = "The " + who + ", which several workloads declare,"
	}
	return Excess{Holder: holder.Ref, Held: int(holder.Connections), Allowed: holder.Granted, Message: fmt.Sprintf(
		"%s holds %d connections on grants of %d, from %s. Declare every pool, processes, overflow and overhead, and give other clients a role of their own.",
		who, holder.Connections, holder.Granted, addresses(holder))}
}

func (a *attribution) undeclaredExcess(report Report) Excess {
	var anonymous int
	var who []string
	for _, holder := range report.Undeclared {
		if holder.Kind == KindRole && !a.seenFromPods[holder.Name] {
			anonymous += int(holder.Connections)
		}
		who = append(who, fmt.Sprintf("%s holds %d (from %s)", holder.Ref, holder.Connections, addresses(holder)))
	}
	excess := Excess{Held: int(report.UndeclaredConnections), Allowed: a.FreeReserve}
	room := fmt.Sprintf("the named reserves have room for %d", a.FreeReserve)
	if unseen := min(a.unrecognisable(), anonymous); unseen > 0 {
		excess.Allowed += unseen
		room += fmt.Sprintf(", and %d may be those of workloads whose pools name no user", unseen)
	}
	excess.Message = fmt.Sprintf("%d connections belong to no workload, and %s: %s. Add their workloads to the budget, or a named reserve for them.",
		excess.Held, room, firstFew(who))
	return excess
}

// unrecognisable is what was granted to workloads that name no role and were seen
// at no address. Behind NAT, their connections look like anybody's.
func (a *attribution) unrecognisable() int {
	var granted int
	for _, workload := range a.Workloads {
		if holder := a.declared[workload.Ref]; len(workload.Roles) == 0 && holder.Connections == 0 {
			granted += holder.Granted
		}
	}
	return granted
}

func addresses(holder Holder) string {
	var list []string
	for _, sessions := range holder.Sessions {
		list = append(list, cmp.Or(normal(sessions.Address), "a Unix socket"))
	}
	slices.Sort(list)
	return firstFew(slices.Compact(list))
}

func firstFew(items []string) string { return bounded.List(items, named, ", ", " and %d more") }
