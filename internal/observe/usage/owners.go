package usage

import "cmp"

// Owners returns a function that names the workload of the pod at an address, or none.
func (in Input) Owners() func(address string) Ref {
	members := index(in).byAddress
	return func(address string) Ref {
		return cmp.Or(members[normal(address)].workload, in.UnknownClients[normal(address)])
	}
}
