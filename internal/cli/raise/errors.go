package raise

import (
	"errors"
	"fmt"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// The refusals. All but NotJoinedError leave it to the caller to name the workload.
var (
	ErrNoTemplate = errors.New("it has no pod template that the operator reads; write a PoolClaim that selects its pods")
	ErrNoSelector = errors.New("no pod label sets it apart from the other workloads there, so no claim can select it alone; edit its annotation " + v1alpha1.PoolsAnnotation)
	ErrNotRaised  = errors.New("it has not been raised, or its claim has been edited since and must be edited back or deleted; there is nothing to undo")
)

// NotJoinedError is a workload with neither a claim nor the label.
type NotJoinedError struct{ Workload workload.Ref }

func (e NotJoinedError) Error() string {
	return fmt.Sprintf(`%s has not joined a budget, so its own settings apply; "kubectl poolbudget scan -n %s" proposes a claim`, e.Workload, e.Workload.Namespace)
}

// PoolerError is a workload that runs a pooler.
type PoolerError struct{ Pooler string }

func (e PoolerError) Error() string {
	return fmt.Sprintf("it is pooler %q, whose pools are its users in the budget; raise the user's min there", e.Pooler)
}

// NoSuchPoolError is an index past the workload's pools.
type NoSuchPoolError struct{ Pool, Pools int }

func (e NoSuchPoolError) Error() string {
	return fmt.Sprintf("it has no pool %d; they are counted from 0 to %d", e.Pool, e.Pools-1)
}

// OnlyCountedError is a pool that the operator does not size.
type OnlyCountedError struct{ Pool int }

func (e OnlyCountedError) Error() string {
	return fmt.Sprintf("pools[%d] is only counted, and its program decides its size; give it a driver or an env, or raise both its size and the program's own setting", e.Pool)
}

// HasMinError is a floor that is as high as the request already.
type HasMinError struct{ Pool, Min int }

func (e HasMinError) Error() string {
	return fmt.Sprintf("pools[%d] has min %d already; a pod that started smaller gets that once it is replaced", e.Pool, e.Min)
}

// HasReplicasError is a workload that asks for more guaranteed replicas than the request.
type HasReplicasError struct{ Replicas int }

func (e HasReplicasError) Error() string {
	return fmt.Sprintf("it asks for %d guaranteed replicas already", e.Replicas)
}
