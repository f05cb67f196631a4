package pooler

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
)

const (
	// drainInterval is how often a pod is read while its pools shrink. It leaves
	// PgBouncer time to close idle connections by itself, which needs no RECONNECT.
	drainInterval = 500 * time.Millisecond
	// drainPeriod is how long that goes on before the pod is read as usual.
	drainPeriod = 30 * time.Second
	// longestReloadPause spares a pod that never loads the file: up to 1.23 each RELOAD replaces its connections.
	longestReloadPause = 2 * time.Minute
)

// podState is what the worker knows of one pod.
type podState struct {
	visiting bool
	visited  time.Time
	// last is the last snapshot taken. failure is why the latest visit took none.
	last     *pgbouncer.PodSnapshot
	failure  error
	attempts retry

	progress progress
	dormancy dormancy
	regrant  *regrant
}

// progress is how far a pod has come with one revision of the file.
type progress struct {
	revision int
	since    time.Time
	// reloads counts those after which the pod still had another file.
	reloads retry
	shrunk  bool
	// refusal is why the last command failed.
	refusal error
}

// current returns nil unless the latest visit took a snapshot.
func (p *podState) current() *pgbouncer.PodSnapshot {
	if p.failure != nil {
		return nil
	}
	return p.last
}

func (w *worker) track(pod decide.Holding) *podState {
	if w.pods[pod.UID] == nil {
		w.pods[pod.UID] = &podState{}
	}
	return w.pods[pod.UID]
}

func (w *worker) trackPods(v *view) {
	live := map[types.UID]bool{}
	for _, pod := range v.pods {
		live[pod.UID] = true
		w.track(pod)
	}
	// The book may not show a pod yet that a fresher one did.
	maps.DeleteFunc(w.pods, func(uid types.UID, p *podState) bool {
		return !live[uid] && (p.regrant == nil || time.Since(p.regrant.at) > lookInterval)
	})
}

// visitable leaves out a terminating pod: PgBouncer stops listening on SIGTERM,
// and the address may soon be another pod's.
func visitable(pod decide.Holding) bool { return pod.IP != "" && !pod.Terminating() }

func (w *worker) startVisits(ctx context.Context, v *view, now time.Time) {
	if w.login.User == "" {
		for _, p := range w.pods {
			p.last = nil
		}
		return
	}
	for _, pod := range v.pods {
		p := w.pods[pod.UID]
		ip, err := netip.ParseAddr(pod.IP)
		if err != nil || !visitable(pod) || p.visiting {
			continue
		}
		if p.progress.revision != w.file.Revision {
			p.progress = progress{revision: w.file.Revision, since: now}
		}
		task, at := w.nextTask(v, pod, p, now)
		if !w.due(at, now) {
			continue
		}
		p.visiting = true
		next := visit{
			Controller: w.Controller, pooler: w.name, pod: pod.Pod, login: w.login, file: w.file.File, task: task,
			address: netip.AddrPortFrom(ip, uint16(cmp.Or(v.pooler.Port, v1alpha1.DefaultPoolerPort))),
		}
		w.visits.Go(func() {
			var result visited
			if err := recovered(ctx, func() { result = next.run(ctx) }); err != nil {
				result.failure = err
			}
			result.pod = p
			select {
			case w.visited <- result:
			case <-ctx.Done():
			}
		})
	}
}

// nextTask says what the next visit to a pod is for, and when it is due.
func (w *worker) nextTask(v *view, pod decide.Holding, p *podState, now time.Time) (task, time.Time) {
	seen, routine := p.current(), p.visited.Add(lookInterval)
	switch {
	case seen == nil:
		return taskRead, p.attempts.at
	case !w.applies(v, seen):
		return taskRead, routine
	case !seen.Loaded(w.file.File):
		if at := p.progress.reloads.at; at.Before(routine) || !at.After(now) {
			return taskReload, at
		}
		return taskRead, routine
	}
	if v.grantOf(pod) > v.podCost() && now.Sub(p.progress.since) < drainPeriod {
		routine = p.visited.Add(drainInterval)
	}
	if p.progress.shrunk {
		return taskRead, routine
	}
	return taskShrink, routine
}

// applies reports whether the operator is to make this process load the file.
func (w *worker) applies(v *view, seen *pgbouncer.PodSnapshot) bool {
	return w.file.known() && v.Budget.Injects() && canLoad(seen.Snapshot, w.file.File)
}

func canLoad(now pgbouncer.Snapshot, file pgbouncer.File) bool {
	return now.Version.AtLeast(pgbouncer.SinceUserLimits) && now.Version.AtLeast(file.Version)
}

func (p *podState) record(result visited, now time.Time) {
	p.visiting, p.visited, p.failure = false, now, result.failure
	if result.failure != nil {
		p.attempts.fail(now, lookInterval)
		return
	}
	p.last, p.attempts = &result.snapshot, retry{}
	if result.task != taskRead {
		p.progress.refusal = result.refusal
	}
	p.progress.shrunk = p.progress.shrunk || result.shrunk
	if result.snapshot.Revision == p.progress.revision {
		p.progress.reloads = retry{}
	} else if result.task == taskReload {
		p.progress.reloads.fail(now, longestReloadPause)
	}
}
