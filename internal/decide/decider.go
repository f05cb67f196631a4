// Package decide makes every decision of the leader: the plan, the guarantees,
// which pods start, which are evicted, and what the status says. It reads an
// index and a clock value, and does no I/O.
package decide

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Decider is one leader's term. Like its index, it is not safe for concurrent use.
type Decider struct {
	index    *demand.Index
	leader   string
	memories map[string]*memory
	// waits is by pod, which may be held in one budget now and in another next.
	waits map[types.UID]waitNote
	// failedGrants holds the pods that are still gated, since their patches keep failing.
	failedGrants map[types.UID]failedGrant
}

// New starts a term. leader must differ from that of every earlier term.
func New(index *demand.Index, leader string) *Decider {
	return &Decider{index: index, leader: leader, memories: map[string]*memory{}, waits: map[types.UID]waitNote{}, failedGrants: map[types.UID]failedGrant{}}
}

// memory is what the leader knows of a budget beyond the cluster's objects.
// Losing it delays things, and never makes a grant unsafe.
type memory struct {
	uid types.UID

	// recording is the status in a write that may yet land on version recordingOn.
	recording   *v1alpha1.DatabaseBudgetStatus
	records     demand.Records
	recordingOn string
	// refusedSince is when the API server began to refuse every write, and outlasted
	// is set once that has gone on for longer than any earlier leader's request can.
	refusedSince time.Time
	outlasted    bool

	longWait *trouble

	files      map[string]File
	roleLimits map[string]int

	// unevenSince is when there were first pods to evict, and lacking whether that was for lack of room.
	unevenSince time.Time
	lacking     bool
	shrunk      map[workload.Ref]*shrunk
	turn        *turn
	owed        map[workload.Ref]int
	refusals    map[workload.Ref]refusal
}

func (d *Decider) memory(name string) *memory {
	var uid types.UID
	budget := d.index.Budget(name)
	if budget != nil {
		uid = budget.UID
	}
	m := d.memories[name]
	if m == nil || m.uid != uid {
		m = &memory{uid: uid, files: map[string]File{}, owed: map[workload.Ref]int{}, refusals: map[workload.Ref]refusal{}, shrunk: map[workload.Ref]*shrunk{}}
		d.memories[name] = m
	}
	if budget == nil || m.recordingOn != budget.ResourceVersion {
		m.recording, m.records = nil, nil
	}
	return m
}

// Open reads a budget's book as it stands; nil for a budget that does not exist.
func (d *Decider) Open(name string, now time.Time) *Book {
	budget := d.index.Budget(name)
	if budget == nil {
		return nil
	}
	return open(d.index, budget, d.memory(name), now)
}

// Leader is what a status of this term carries.
func (d *Decider) Leader() string { return d.leader }

// File is what a pooler's ConfigMap holds.
type File struct {
	// Shares is nil when it holds none, or they cannot be read.
	Shares []v1alpha1.Share
	// Stuck is set when the operator cannot write it, so that pods do not wait for that.
	Stuck bool
	// Changing is set while a write may have replaced Shares. The pooler's new pods wait meanwhile.
	Changing bool
}

// SetFile notes what a pooler's ConfigMap holds. With nil that is not known, and the pooler's new pods wait.
func (d *Decider) SetFile(budget, pooler string, file *File) {
	if files := d.memory(budget).files; file == nil {
		delete(files, pooler)
	} else {
		files[pooler] = *file
	}
}

// Regrant changes what a live pooler pod may hold, and returns the pod as the
// patch should leave it. A rise counts from now, and a fall once the patch is seen.
func (d *Decider) Regrant(budget string, uid types.UID, connections int) (*workload.Pod, error) {
	pod, b := d.index.Pod(uid), d.index.Budget(budget)
	if pod == nil || b == nil || pod.Gated {
		return nil, fmt.Errorf("the pod or DatabaseBudget %q is gone", budget)
	}
	account := workload.ServerAccount(budget)
	regranted := pod.Granted([]workload.Charge{{Account: account, Connections: connections}}, nil)
	if held := chargeIn(pod.Grant, account); held == 0 || connections <= held {
		return regranted, nil
	}
	for _, records := range []demand.Records{b.Records, d.memory(budget).records} {
		if records == nil {
			continue
		}
		if recorded, _ := guaranteeIn(records[d.index.Root(pod.Owner)], account); b.Enforces() && recorded.Connections < connections {
			return nil, fmt.Errorf("%s has room for %d connections in %s, not %d", b, recorded.Connections, pod, connections)
		}
	}
	d.index.AssumePod(regranted)
	return regranted, nil
}
