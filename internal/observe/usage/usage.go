// Package usage attributes a server's connections to workloads, and decides
// who holds more than it was granted. It does no I/O.
package usage

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/postgres"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// KindRole is the kind of a holder that is known only by its PostgreSQL role.
const KindRole = "Role"

// Ref names a holder of connections.
type Ref workload.Ref

// Role is the holder that is known only by this role.
func Role(name string) Ref { return Ref{Kind: KindRole, Name: name} }

// String is the holder's name in messages.
func (r Ref) String() string {
	if r.Kind == KindRole {
		return "role " + strconv.Quote(r.Name)
	}
	return workload.Ref(r).String()
}

// Workload is a member of the budget.
type Workload struct {
	Ref
	// Roles are the roles that it says it connects to the server as.
	Roles []string
	Pods  []Pod
}

// Pod is a live pod.
type Pod struct {
	Name string
	// Addresses must be its own, so a pod on its node's network has none.
	Addresses []string
	// Granted is what it may open on the server.
	Granted int
	// Sized is set if the operator gave its pools their sizes.
	Sized bool
}

// Input is one reading of the server, with what was granted at the time.
type Input struct {
	Sessions  []postgres.Sessions
	Workloads []Workload
	// UnknownClients names the owners of addresses outside the budget, where they are known.
	UnknownClients map[string]Ref
	// FreeReserve is the part of the named reserves that no pod has been granted.
	FreeReserve int
	// SuperuserReserve and ProviderReserve are the server's own.
	SuperuserReserve, ProviderReserve int
}

// Holder is a workload or a role with its connections.
type Holder struct {
	Ref
	v1alpha1.ConnectionCounts
	Granted int
	// Reserved is the part of an undeclared holder's connections that the server's own reserves cover.
	Reserved int
	Sessions []postgres.Sessions
}

func count(counts *v1alpha1.ConnectionCounts, sessions postgres.Sessions) {
	number := int64(sessions.Count)
	counts.Connections += number
	switch sessions.State {
	case postgres.Active:
		counts.Active += number
	case postgres.IdleInTransaction:
		counts.IdleInTransaction += number
	case postgres.Idle:
	}
}

// Report says who holds what.
type Report struct {
	v1alpha1.ConnectionCounts
	// Declared are the workloads with connections, and the roles that several of
	// them share; Undeclared are all others. Both come largest first.
	Declared, Undeclared  []Holder
	UndeclaredConnections int64
	// Excesses has one for each holder at most, and PodExcesses one for each pod above its grant.
	Excesses, PodExcesses []Excess
}

// Holders returns the declared holders and then the undeclared.
func (r Report) Holders() []Holder { return slices.Concat(r.Declared, r.Undeclared) }

type holders map[Ref]*Holder

func (h holders) get(ref Ref) *Holder {
	if h[ref] == nil {
		h[ref] = &Holder{Ref: ref}
	}
	return h[ref]
}

func (h holders) largestFirst() []Holder {
	var list []Holder
	for _, holder := range h {
		if holder.Connections > 0 {
			list = append(list, *holder)
		}
	}
	slices.SortFunc(list, func(a, b Holder) int {
		return cmp.Or(cmp.Compare(b.Connections, a.Connections), workload.Ref(a.Ref).Compare(workload.Ref(b.Ref)))
	})
	return list
}
