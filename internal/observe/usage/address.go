package usage

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/poolbudget/poolbudget/internal/postgres"
)

// UnknownAddresses returns the addresses of the sessions that no member has.
func UnknownAddresses(sessions []postgres.Sessions, workloads []Workload) []string {
	known := index(Input{Workloads: workloads}).byAddress
	var unknown []string
	for _, s := range sessions {
		if _, found := known[normal(s.Address)]; !found && s.Address != "" {
			unknown = append(unknown, normal(s.Address))
		}
	}
	slices.Sort(unknown)
	return slices.Compact(unknown)
}

// Owners returns a function that names the workload of the pod at an address, or none.
func (in Input) Owners() func(address string) Ref {
	pods := index(in).byAddress
	return func(address string) Ref {
		return cmp.Or(pods[normal(address)].workload, in.UnknownClients[normal(address)])
	}
}

// ByAddress is a holder's sessions by their address, spelled as a pod's status has it.
func (h Holder) ByAddress() map[string][]postgres.Sessions {
	byAddress := map[string][]postgres.Sessions{}
	for _, sessions := range h.Sessions {
		address := normal(sessions.Address)
		byAddress[address] = append(byAddress[address], sessions)
	}
	return byAddress
}

// normal gives an address one spelling: a dual-stack socket reports 10.0.0.1 as ::ffff:10.0.0.1.
func normal(address string) string {
	if parsed, err := netip.ParseAddr(address); err == nil {
		return parsed.Unmap().String()
	}
	return address
}
