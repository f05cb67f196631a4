package usage

import (
	"slices"

	"github.com/poolbudget/poolbudget/internal/postgres"
)

// memberPod is one pod of a workload in the budget.
type memberPod struct {
	workload Ref
	pod      string
	granted  int
	sized    bool
}

type attribution struct {
	Input
	// byAddress holds the zero memberPod for an address that two pods claim.
	byAddress            map[string]memberPod
	byRole               map[string][]Ref
	declared, undeclared holders
	heldByPod            map[memberPod]int
	// seenFromPods holds the roles of the connections that came from members' own addresses.
	seenFromPods map[string]bool
	// unseen holds the workloads with a pod from whose address no connection comes.
	unseen map[Ref]bool
}

// Attribute gives each connection to the pod at its address, or else to the
// workload that declared its role: behind NAT, the server sees no pod's address.
func Attribute(in Input) Report {
	a := index(in)
	for _, sessions := range in.Sessions {
		if pod := a.byAddress[normal(sessions.Address)]; pod != (memberPod{}) {
			a.heldByPod[pod] += sessions.Count
			a.seenFromPods[sessions.Role] = true
		}
	}
	a.unseen = a.withUnseenPods()
	var report Report
	for _, sessions := range in.Sessions {
		holder := a.holderOf(sessions)
		holder.Sessions = append(holder.Sessions, sessions)
		count(&holder.ConnectionCounts, sessions)
		count(&report.ConnectionCounts, sessions)
	}
	a.grantSharedRoles()
	report.Declared, report.Undeclared = a.declared.largestFirst(), a.undeclared.largestFirst()
	a.drawOnReserves(report.Undeclared)
	for _, holder := range report.Undeclared {
		report.UndeclaredConnections += holder.Connections - int64(holder.Reserved)
	}
	report.PodExcesses = a.podExcesses()
	report.Excesses = a.excesses(report)
	return report
}

func index(in Input) *attribution {
	a := &attribution{
		Input: in, byAddress: map[string]memberPod{}, byRole: map[string][]Ref{},
		declared: holders{}, undeclared: holders{}, heldByPod: map[memberPod]int{}, seenFromPods: map[string]bool{},
	}
	for _, workload := range in.Workloads {
		holder := a.declared.get(workload.Ref)
		for _, role := range slices.Compact(slices.Sorted(slices.Values(workload.Roles))) {
			a.byRole[role] = append(a.byRole[role], workload.Ref)
		}
		for _, pod := range workload.Pods {
			holder.Granted += pod.Granted
			for _, address := range pod.Addresses {
				owner := memberPod{workload.Ref, pod.Name, pod.Granted, pod.Sized}
				if _, taken := a.byAddress[normal(address)]; taken {
					owner = memberPod{}
				}
				a.byAddress[normal(address)] = owner
			}
		}
	}
	return a
}

func (a *attribution) holderOf(sessions postgres.Sessions) *Holder {
	address, role := normal(sessions.Address), Role(sessions.Role)
	if pod := a.byAddress[address]; pod != (memberPod{}) {
		return a.declared.get(pod.workload)
	}
	owners := a.byRole[sessions.Role]
	// If a declared role only ever comes from an unknown client, that is a proxy.
	if owner, known := a.UnknownClients[address]; known && (len(owners) == 0 || a.seenFromPods[sessions.Role]) {
		// A member's pod that the budget does not count, such as one from before it joined.
		if holder, isMember := a.declared[owner]; isMember {
			return holder
		}
		return a.undeclared.get(owner)
	}
	switch {
	case len(owners) == 0, len(owners) == 1 && !a.unseen[owners[0]]:
		return a.undeclared.get(role)
	case len(owners) == 1:
		return a.declared.get(owners[0])
	default:
		return a.declared.get(role)
	}
}

// withUnseenPods finds the workloads that a connection from an unknown address may belong to.
func (a *attribution) withUnseenPods() map[Ref]bool {
	unseen := map[Ref]bool{}
	for _, workload := range a.Workloads {
		unseen[workload.Ref] = len(workload.Pods) == 0 || slices.ContainsFunc(workload.Pods, func(pod Pod) bool {
			return a.heldByPod[memberPod{workload.Ref, pod.Name, pod.Granted, pod.Sized}] == 0
		})
	}
	return unseen
}

// grantSharedRoles gives a role that several workloads declare whatever they leave unused.
func (a *attribution) grantSharedRoles() {
	for role, owners := range a.byRole {
		shared, inUse := a.declared[Role(role)]
		if !inUse {
			continue
		}
		for _, owner := range owners {
			shared.Granted += max(0, a.declared[owner].Granted-int(a.declared[owner].Connections))
		}
	}
}
