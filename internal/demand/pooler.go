package demand

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	pgbouncerDefaultMaxClientConn = 100
	// cnpgAuthUser looks passwords up, in a pool like any other, on the database postgres.
	cnpgAuthUser = "cnpg_pooler_pgbouncer"
)

// resolvePooler gives the member one pool for each of the pooler's users.
func (m *Member) resolvePooler(b *Budget, find func(workload.Ref) *workload.Object) error {
	pooler := b.Pooler(m.Declaration.Pooler)
	if pooler == nil {
		return m.Declaration.Fault(v1alpha1.PoolerAnnotation, unknownPooler(b, m.Declaration.Pooler))
	}
	var limits *workload.PoolerLimits
	if pooler.PoolerRef != nil {
		if object := find(poolerObject(pooler)); object != nil {
			limits = object.Pooler
		}
		switch {
		case limits == nil:
			return fmt.Errorf("pooler %q is counted from %s, which does not exist; create it, or correct poolerRef", pooler.Name, poolerObject(pooler))
		case limits.PoolSize == 0 && limits.MaxUserConnections == 0 && limits.MaxDatabaseConnections == 0:
			return fmt.Errorf("spec.pgbouncer.parameters.default_pool_size of %s sets no limit; make it a number above 0", poolerObject(pooler))
		}
	}
	m.Pooler, m.PoolerLimits, m.ClientSlots = pooler, limits, clientSlots(pooler, limits)
	request := m.requestIn(workload.ServerAccount(b.Name))
	request.Fixed = int(pooler.Overhead)
	databases := 0
	for index, user := range pooler.Users {
		pool, _ := floorOf(poolOfUser(user, limits), 0) // it has no rule that could fail
		pool.Index, databases = index, max(databases, int(user.Databases), 1)
		m.add(pool)
	}
	if limits == nil {
		return nil
	}
	if slices.ContainsFunc(pooler.Users, func(user v1alpha1.PoolerUser) bool { return user.Name == cnpgAuthUser }) {
		databases++
	} else {
		request.Fixed = max(request.Fixed, poolOfUser(v1alpha1.PoolerUser{}, limits).Max)
	}
	request.Most = databases * limits.MaxDatabaseConnections
	return nil
}

// Managed reports whether the member is a pooler whose limits the operator writes.
func (m *Member) Managed() bool { return m.Pooler != nil && m.Pooler.ConfigMap != "" }

// CountOnly reports whether it is a pooler whose limits somebody else sets.
func (m *Member) CountOnly() bool { return m.Pooler != nil && m.Pooler.ConfigMap == "" }

// ByReference reports whether it has joined through poolerRef alone, so that its pods never have the label.
func (m *Member) ByReference() bool {
	return m.Object != nil && m.Object.Pooler != nil && m.Object.Declaration == nil
}

func poolOfUser(user v1alpha1.PoolerUser, limits *workload.PoolerLimits) poolspec.Pool {
	pool := poolspec.Pool{
		User: user.Name, Fixed: user.Min == 0,
		Min: int(cmp.Or(user.Min, user.Size)), Max: int(cmp.Or(user.Max, user.Size)),
		Processes: int(max(1, user.Databases)), Weight: int(max(1, user.Weight)),
	}
	if limits != nil {
		size := limits.PoolSize
		if most := limits.MaxDatabaseConnections; most > 0 && (size == 0 || most < size) {
			size = most
		}
		if most := limits.MaxUserConnections; most > 0 && (size == 0 || most < size*pool.Processes) {
			size, pool.Processes = most, 1
		}
		pool.Min = min(size, poolspec.MaxPodConnections)
		pool.Max = pool.Min
	}
	return pool
}

// clientSlots is what one of the pooler's pods accepts.
func clientSlots(pooler *v1alpha1.Pooler, limits *workload.PoolerLimits) int {
	declared := int(pooler.MaxClientConnections)
	if limits != nil {
		return min(limits.MaxClientConnections, cmp.Or(declared, limits.MaxClientConnections))
	}
	return cmp.Or(declared, pgbouncerDefaultMaxClientConn)
}
