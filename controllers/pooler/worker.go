package pooler

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	// lookInterval is how often the ConfigMap, the Secret and each console are read when nothing changes.
	lookInterval   = 5 * time.Second
	requestTimeout = 10 * time.Second
	firstRetry     = 100 * time.Millisecond
)

// worker looks after one pooler. Only wake, visited, checked and report are shared with other goroutines.
type worker struct {
	*Controller
	budget, name string
	wake         chan struct{}
	visited      chan visited
	checked      chan checked
	visits       sync.WaitGroup
	report       atomic.Pointer[report]

	state
	// next is when the worker must act again though nothing has changed.
	next time.Time
}

// state is what the worker has learnt. It is dropped when the pooler becomes another one.
type state struct {
	identity   identity
	generation int64
	looked     time.Time

	file  fileState
	login pgbouncer.Login
	// loginProblem is why there is no login.
	loginProblem *pgbouncer.Problem
	pods         map[types.UID]*podState
	regrants     retry
}

type identity struct {
	budget               types.UID
	namespace, configMap string
}

// view is a pooler as one book shows it.
type view struct {
	*decide.Book
	pooler *v1alpha1.Pooler
	// shares are those in the stored status, which the ledger has made room for.
	shares []v1alpha1.Share
	// pods are its live, labelled pods, by age.
	pods []decide.Holding
}

func newWorker(c *Controller, budget, name string) *worker {
	w := &worker{Controller: c, budget: budget, name: name, wake: make(chan struct{}, 1), visited: make(chan visited), checked: make(chan checked)}
	w.report.Store(&report{})
	return w
}

// viewOf returns nil if the budget or the pooler has gone.
func viewOf(book *decide.Book, name string) *view {
	if book == nil || book.Budget.Pooler(name) == nil {
		return nil
	}
	v := &view{Book: book, pooler: book.Budget.Pooler(name)}
	if v.managed() && book.Budget.Injects() {
		v.shares = decide.SharesIn(&book.Budget.Status, name)
	}
	for _, line := range book.Lines {
		// The console's password goes to these pods, so the namespace is checked here too.
		if line.Namespace != v.pooler.Namespace {
			continue
		}
		for _, pod := range line.Pods {
			if pod.Declaration != nil && pod.Terms.Pooler != nil && pod.Terms.Pooler.Name == name {
				v.pods = append(v.pods, pod)
			}
		}
	}
	slices.SortFunc(v.pods, func(a, b decide.Holding) int { return a.Older(b.Pod) })
	return v
}

func (v *view) managed() bool { return v.pooler.ConfigMap != "" }

func (v *view) identity() identity {
	return identity{v.Budget.UID, v.pooler.Namespace, v.pooler.ConfigMap}
}

// podCost is the grant that goes with the shares.
func (v *view) podCost() int { return decide.PoolerPodCost(v.pooler, v.shares) }

func (v *view) grantOf(pod decide.Holding) int {
	return pod.Cost(workload.ServerAccount(v.Budget.Name))
}

func (w *worker) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(log.IntoContext(ctx, log.Log.WithName("pooler").WithValues("budget", w.budget, "pooler", w.name)))
	// A visit that has changed a setting for a moment must get to change it back.
	defer w.visits.Wait()
	defer cancel()
	for recovered(ctx, func() { w.follow(ctx) }) != nil {
		w.reportPanic()
		select {
		case <-ctx.Done():
			return
		case <-time.After(lookInterval):
		}
	}
}

// follow returns once the pooler has gone, or the leader's term has ended.
func (w *worker) follow(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case result := <-w.visited:
			result.pod.record(result, time.Now())
		case result := <-w.checked:
			result.pod.dormancy.record(result, time.Now())
		case <-w.wake:
		case <-timer.C:
		}
		v := viewOf(w.gate.Book(w.budget), w.name)
		if v == nil {
			w.tellFile(nil)
			w.retire(w)
			return
		}
		w.step(ctx, v, time.Now())
		timer.Reset(time.Until(w.next))
	}
}

// errPanic leaves the panic's text to the log, since it could hold anything.
var errPanic = errors.New("the operator's work on it panicked, and is tried again; report the stack in the operator's log as a bug")

// recovered keeps a panic from ending the process.
func recovered(ctx context.Context, work func()) error {
	if fault := recovery.Catch(work); fault != nil {
		log.FromContext(ctx).Error(fault, "Work on a pooler panicked", "stack", fault.Stack)
		return errPanic
	}
	return nil
}

// reportPanic also lets new pods start, as when the file cannot be written.
func (w *worker) reportPanic() {
	w.looked = time.Time{} // A write may have been cut short, so the next step reads the file.
	w.tellFile(&decide.File{Shares: sharesOf(w.file.Limits), Stuck: true})
	if book := w.gate.Book(w.budget); book != nil {
		problem := pgbouncer.Problemf(v1alpha1.ReasonWorkerFailed, "Pooler %q: %v.", w.name, errPanic)
		w.report.Store(&report{generation: book.Budget.Generation, problems: []pgbouncer.Problem{*problem}})
		w.amend(book.Budget)
	}
}

func (w *worker) step(ctx context.Context, v *view, now time.Time) {
	if w.identity != v.identity() {
		w.tellFile(nil)
		w.state = state{identity: v.identity(), pods: map[types.UID]*podState{}}
		w.report.Store(&report{})
	}
	look := w.generation != v.Budget.Generation || !now.Before(w.looked.Add(lookInterval))
	if look {
		w.generation, w.looked = v.Budget.Generation, now
	}
	w.next = w.looked.Add(lookInterval)
	w.trackPods(v)

	if v.managed() {
		w.keepFile(ctx, v, look, now)
	}
	if look {
		w.login, w.loginProblem = w.readLogin(ctx, v.pooler)
	}
	w.settleGrants(ctx, v, now)
	w.startVisits(ctx, v, now)
	w.startChecks(ctx, v, now)
	w.publish(v, now)
}

// due reports whether a time has come. If not, the worker will act again then.
func (w *worker) due(at, now time.Time) bool {
	if at.After(now) && at.Before(w.next) {
		w.next = at
	}
	return !at.After(now)
}

// retry spaces the attempts at something that keeps failing. The zero value has not failed.
type retry struct {
	failures int
	// since is the first failure, and at the next attempt.
	since, at time.Time
}

// fail doubles the pause before the next attempt, up to the longest.
func (r *retry) fail(now time.Time, longest time.Duration) {
	if r.failures == 0 {
		r.since = now
	}
	r.at = now.Add(min(firstRetry<<min(r.failures, 20), longest))
	r.failures++
}

func (r *retry) failingFor(period time.Duration, now time.Time) bool {
	return r.failures > 0 && now.Sub(r.since) >= period
}
