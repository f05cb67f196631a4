package explain

import (
	"cmp"
	"fmt"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// PoolerTooSmall is a pooler with fewer client slots than its clients' floors.
type PoolerTooSmall struct {
	Pooler workload.Ref
	Limit  demand.Limit
}

func (r PoolerTooSmall) String() string {
	outcome, raise := "be turned away", "a higher "+cmp.Or(r.Limit.Setting, "max_client_conn")
	if r.Limit.Session {
		outcome, raise = "wait for each other to disconnect", "larger pools, or transaction mode"
	}
	return fmt.Sprintf("%s, which %s has with %s available in a rollout. Clients may %s: give it more replicas, or %s.",
		floorsAbove(&r.Limit), r.Pooler, count(r.Limit.PoolerPods, "pod"), outcome, raise)
}

// PoolerWithoutWorkload is a pooler that the budget declares, and that no workload runs.
type PoolerWithoutWorkload struct{ Pooler *v1alpha1.Pooler }

func (r PoolerWithoutWorkload) String() string {
	remedy := fmt.Sprintf("give its pod template in namespace %s the budget's label and the annotation %s: %s", r.Pooler.Namespace, v1alpha1.PoolerAnnotation, r.Pooler.Name)
	if ref := r.Pooler.PoolerRef; ref != nil {
		remedy = fmt.Sprintf("create Pooler %s/%s, or correct poolerRef", r.Pooler.Namespace, ref.Name)
	}
	return fmt.Sprintf("No workload runs pooler %q yet, so its server connections are not counted, and its client slots are those of one pod: %s.", r.Pooler.Name, remedy)
}

// LinesReplaced is a pooler whose [users] lines the operator begins to write.
type LinesReplaced struct{ Pooler string }

func (r LinesReplaced) String() string {
	return fmt.Sprintf("The operator's [users] lines for pooler %q replace any of yours whole. Move a user's own pool_mode, timeouts and "+
		"max_user_client_connections to its entry in spec.poolers.", r.Pooler)
}

// PoolerRiseNotFree is a change of limits that running pods would load before there is room.
type PoolerRiseNotFree struct {
	Pooler               workload.Ref
	Limit                demand.Limit
	PodCost, Needs, Free int
	// Growing is a pooler whose shares would take the room back, if there is one.
	Growing string
}

func (r PoolerRiseNotFree) String() string {
	room := fmt.Sprintf("add a named reserve of %d to the budget", r.Needs)
	if r.Limit.Quota != "" {
		room = fmt.Sprintf("lower the quota's max by %d", r.Needs)
	}
	undo := "undo that"
	if r.Growing != "" {
		undo = fmt.Sprintf("lower the max of each user of pooler %q to its share, undo the first change", r.Growing)
	}
	return fmt.Sprintf("%s would let its running pods open %d more connections of %s at once, %d each in all, and %d are free now. "+
		"Make the room first: %s, wait until the budget is Ready and any evicted pod is replaced, %s, and apply this again at once.", r.Pooler, r.Needs, &r.Limit, r.PodCost, r.Free, room, undo)
}

// PoolerFallLags is a change of limits that busy pods do not follow.
type PoolerFallLags struct {
	Pooler workload.Ref
	Holds  int
}

func (r PoolerFallLags) String() string {
	return fmt.Sprintf("The running pods of %s still count at %d connections each, since a busy PgBouncer keeps what it has. "+
		"To free the room, replace them, or run RECONNECT on each console if the budget reads those.", r.Pooler, r.Holds)
}
