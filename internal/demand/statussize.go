package demand

import (
	"fmt"
	"iter"
)

// The most that one budget holds, so that its status stays within etcd's 1.5 MiB.
const (
	MaxWorkloads = 2500
	MaxPools     = 5000
	MaxNameBytes = 400_000
)

// StatusSize counts members against those limits.
type StatusSize struct{ workloads, pools, nameBytes int }

// Add counts one member, unless that would pass a limit, which the error then names.
// One from a namespace that is not allowed takes no place from the others.
func (s *StatusSize) Add(m *Member) error {
	if m.NamespaceDenied {
		return nil
	}
	next := StatusSize{s.workloads + 1, s.pools + len(m.Pools), s.nameBytes + len(m.Kind) + len(m.Namespace) + len(m.Name)}
	for i := range m.Requests {
		next.nameBytes += len(m.Requests[i].Account.Pooler())
	}
	const advice = "; remove some, or divide the server's connections between two budgets"
	switch {
	case next.workloads > MaxWorkloads:
		return fmt.Errorf("a budget holds at most %d workloads"+advice, MaxWorkloads)
	case next.pools > MaxPools:
		return fmt.Errorf("a budget holds at most %d pools"+advice, MaxPools)
	case next.nameBytes > MaxNameBytes:
		return fmt.Errorf("the names of a budget's workloads add up to at most %d bytes"+advice, MaxNameBytes)
	}
	*s = next
	return nil
}

// CheckStatusSize names the limit that the members pass, if any.
func CheckStatusSize(members iter.Seq[*Member]) error {
	var size StatusSize
	for member := range members {
		if err := size.Add(member); err != nil {
			return err
		}
	}
	return nil
}
