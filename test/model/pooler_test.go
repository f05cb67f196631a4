package model

import (
	"reflect"
	"slices"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/snapshot"
)

const poolerName = "pgbouncer"

// poolerTemplate is that of the pooler, whose floor is its users' in poolerSpec.
var poolerTemplate = template{labelled: true, pooler: true, min: 3, processes: 1}

func poolerSpec() []v1alpha1.Pooler {
	return []v1alpha1.Pooler{{Name: poolerName, Namespace: "shop", ConfigMap: "limits", Users: []v1alpha1.PoolerUser{
		{Name: "api", Min: 2, Max: 30}, {Name: "reports", Min: 1, Max: 20},
	}}}
}

// poolSizes holds the pool size of each of the pooler's users.
type poolSizes [2]int

func (l poolSizes) total() int { return l[0] + l[1] }

// load lets a pooler's pod open what the file allows. It keeps what it had, until it shrinks.
func (w *world) load(p *pod) {
	p.sizes = poolSizes{max(p.sizes[0], w.file[0]), max(p.sizes[1], w.file[1])}
	p.opens = map[string]int{primary: p.sizes.total()}
}

// keepPooler makes one move of the controller that writes the pooler's file:
// it raises the grants before it writes, and lowers them once a pod has shrunk.
func (w *world) keepPooler() bool {
	r := w.leader
	shares := snapshot.SharesIn(&r.cache.Budget(primary).Status, poolerName)
	if r.gate == nil {
		return false
	}
	if len(shares) == 0 {
		return w.tellFile(false)
	}
	wanted := poolSizes{int(shares[0].Size), int(shares[1].Size)}
	if wanted != w.file {
		moved := w.tellFile(true)
		if rises := wanted[0] > w.file[0] || wanted[1] > w.file[1]; rises && !w.raiseGrants(wanted.total()) {
			return moved
		}
		w.log("the pooler's file has %v", wanted)
		w.tally.poolerFiles++
		w.file = wanted
		for _, p := range w.podsWhere(func(p *pod) bool { return p.set.template.pooler && !p.gated }) {
			w.load(p)
		}
		return true
	}
	if w.tellFile(false) {
		return true
	}
	for _, p := range w.podsWhere(func(p *pod) bool { return p.set.template.pooler && !p.gated && !p.terminating() && !p.lost }) {
		if p.sizes != w.file {
			w.log("%s shrinks to %v", p.name, w.file)
			p.sizes = poolSizes{}
			w.load(p)
			return true
		}
		if p.granted > w.file.total() && w.regrant(p, w.file.total()) {
			return true
		}
	}
	return false
}

func (w *world) tellFile(changing bool) (news bool) {
	r, file := w.leader, &snapshot.File{Changing: changing}
	if w.file.total() > 0 {
		file.Shares = []v1alpha1.Share{{User: "api", Size: int64(w.file[0]), Databases: 1}, {User: "reports", Size: int64(w.file[1]), Databases: 1}}
	}
	if reflect.DeepEqual(file, r.toldFile) {
		return false
	}
	r.toldFile = file
	r.gate.SetFile(primary, poolerName, file)
	return true
}

// raiseGrants reports whether every pod that the leader counts now has so many connections.
func (w *world) raiseGrants(connections int) bool {
	var pods []snapshot.PodUsage
	for _, line := range w.leader.gate.Snapshot(primary).Workloads {
		pods = append(pods, line.Pods...)
	}
	slices.SortFunc(pods, func(a, b snapshot.PodUsage) int { return a.Older(b.Pod) })
	return !slices.ContainsFunc(pods, func(holding snapshot.PodUsage) bool {
		p := w.podNamed(holding.Name)
		return holding.Terms.Managed() && (p == nil || p.gated || p.granted < connections && !w.regrant(p, connections))
	})
}

func (w *world) regrant(p *pod, connections int) bool {
	known := w.leader.cache.Pod(p.uid())
	if known == nil || known.Version != p.version {
		return false
	}
	w.leader.news = true
	return w.leader.gate.Regrant(quiet, primary, known.UID, connections) == nil
}
