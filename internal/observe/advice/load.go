package advice

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/poolbudget/poolbudget/internal/observe/usage"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

const (
	// A few connections are always between two statements of a transaction.
	fewConnections = 3
	// farTooMany is the multiple of cores × 2 + spindles that counts as overload.
	farTooMany = 2
)

func (e *evaluation) idleInTransaction(holder usage.Holder) {
	var longest time.Duration
	for _, sessions := range holder.Sessions {
		if sessions.State == postgres.IdleInTransaction {
			longest = max(longest, sessions.Longest)
		}
	}
	idle := holder.IdleInTransaction
	if idle > 0 && (longest >= e.LongIdle || idle > fewConnections && idle*2 >= holder.Connections) {
		e.advise(IdleInTransaction, holder.String(),
			fmt.Sprintf("%d of its %d connections are idle inside a transaction, the longest for %s.", idle, holder.Connections, brief(longest)),
			"Shorten the hold time: commit before calling other services, and end the transaction on every path. "+
				"A larger pool would only hold more locks.")
	}
}

func (e *evaluation) tooManyActive() {
	counts := e.Server.Usage.ConnectionCounts
	if e.Spec.Server == nil || counts.Active <= int64(farTooMany*e.Spec.Server.UsefulConnections()) {
		return
	}
	e.advise(TooManyActive, "",
		fmt.Sprintf("%d connections are active, and the server serves about %d at once (cores × 2 + spindles). "+
			"With work_mem %s, one sort or hash on each of the %d open connections takes %s of memory.",
			counts.Active, e.Spec.Server.UsefulConnections(), bytes(e.Server.WorkMem), counts.Connections, bytes(e.Server.WorkMem*counts.Connections)),
		"Lower the pools' max, or put a pooler in transaction mode in front, so that requests queue outside the server. "+
			"Look for slow statements and lock waits.")
}

func bytes(size int64) string { return resource.NewQuantity(size, resource.BinarySI).String() + "B" }
