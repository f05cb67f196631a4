package forecast

import (
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/detect"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/spelling"
)

// warnOfOutsiders names the clients and the poolers in the files that no budget counts.
func (f *Forecast) warnOfOutsiders(state *inventory.Inventory) {
	const advice = `, and has joined no budget. "kubectl poolbudget scan" proposes how.`
	for w := range state.Scannable {
		if w.Joined || !w.InFile {
			continue
		}
		pod := detect.Template(w.Template, w.Namespace, state.Store)
		var read int64
		for _, pool := range pod.Pools {
			read += w.PeakPods * pool.ReadConnections()
		}
		switch {
		case pod.Server != nil:
		case pod.Pooler != nil || w.Object.Pooler != nil:
			f.warn("%s is a pooler"+advice, w)
		case read > 0:
			f.warn("%s is a likely PostgreSQL client of %s"+advice, w, spelling.Count(read, "connection"))
		case len(pod.Pools) > 0:
			f.warn("%s is a likely PostgreSQL client"+advice, w)
		}
	}
}

func (f *Forecast) warnOfMissingPoolers(snap *snapshot.Snapshot) {
	for _, limit := range snap.Limits {
		if limit.NoWorkload {
			f.warn("%s: %s", snap.Budget, explain.PoolerWithoutWorkload{Pooler: snap.Budget.Pooler(limit.Account.Pooler())})
		}
	}
}
