package usage

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

// named is how many holders or addresses a message lists.
const named = 3

// Excess is a holder with more connections than it may have.
type Excess struct {
	// Holder is zero for the undeclared connections as a whole.
	Holder Ref
	// Pod is empty where the server does not see which pod it is.
	Pod           string
	Held, Allowed int
	// Message names the offender, the numbers and the way out.
	Message string
}

// Undeclared reports whether the excess is that of the connections that nobody declared.
func (e Excess) Undeclared() bool { return e.Holder == Ref{} }

// Compare puts the larger excess first.
func (e Excess) Compare(other Excess) int {
	return cmp.Or(cmp.Compare(other.Held-other.Allowed, e.Held-e.Allowed), cmp.Compare(e.Message, other.Message))
}

// excesses names a workload by its worst pod, which idle siblings would hide in a total.
func (a *attribution) excesses(report Report) []Excess {
	worst := map[Ref]Excess{}
	for _, excess := range slices.Backward(report.PodExcesses) {
		worst[excess.Holder] = excess
	}
	var all []Excess
	for _, holder := range report.Declared {
		if excess, found := worst[holder.Ref]; found {
			all = append(all, excess)
		} else if int(holder.Connections) > holder.Granted {
			all = append(all, holderExcess(holder))
		}
	}
	if excess := a.undeclaredExcess(report); excess.Held > excess.Allowed {
		all = append(all, excess)
	}
	return all
}

// podExcesses come worst first.
func (a *attribution) podExcesses() (all []Excess) {
	for pod, held := range a.heldByPod {
		if held <= pod.granted {
			continue
		}
		remedy := "The operator did not size its pools, so they count as declared: declare the sizes that they really have, and"
		if pod.sized {
			remedy = "Check that it reads its pool size from the injected variable, and declare"
		}
		all = append(all, Excess{Holder: pod.workload, Pod: pod.pod, Held: held, Allowed: pod.granted, Message: fmt.Sprintf(
			"Pod %s of %s holds %d connections on a grant of %d. %s every pool, processes, overflow and overhead.",
			pod.pod, pod.workload, held, pod.granted, remedy)})
	}
	slices.SortFunc(all, Excess.Compare)
	return all
}

// drawOnReserves covers superusers' and a provider's connections, as far as their reserves go.
func (a *attribution) drawOnReserves(undeclared []Holder) {
	superuser, provider := a.SuperuserReserve, a.ProviderReserve
	for i := range undeclared {
		for _, sessions := range undeclared[i].Sessions {
			var fromProvider, fromSuperuser int
			if sessions.Reserve == postgres.ProviderReserve {
				fromProvider = min(sessions.Count, provider)
			}
			// Some providers keep their agents' connections in the superusers' reserve.
			if sessions.Reserve != "" {
				fromSuperuser = min(sessions.Count-fromProvider, superuser)
			}
			superuser, provider = superuser-fromSuperuser, provider-fromProvider
			undeclared[i].Reserved += fromSuperuser + fromProvider
		}
	}
}

func holderExcess(holder Holder) Excess {
	who := holder.String()
	if holder.Kind == KindRole {
		who = "The " + who + ", which several workloads declare,"
	}
	return Excess{Holder: holder.Ref, Held: int(holder.Connections), Allowed: holder.Granted, Message: fmt.Sprintf(
		"%s holds %d connections on grants of %d, from %s. Some are known only by their role, and may be another client's. "+
			"Declare every pool, processes, overflow and overhead, and give other clients a role of their own.",
		who, holder.Connections, holder.Granted, addresses(holder))}
}

func (a *attribution) undeclaredExcess(report Report) Excess {
	var anonymous int
	var who []string
	for _, holder := range report.Undeclared {
		held := int(holder.Connections) - holder.Reserved
		if held == 0 {
			continue
		}
		if holder.Kind == KindRole && !a.seenFromPods[holder.Name] {
			anonymous += held
		}
		who = append(who, fmt.Sprintf("%s holds %d (from %s)", holder.Ref, held, addresses(holder)))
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
