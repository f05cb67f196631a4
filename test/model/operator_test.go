package model

import (
	"context"
	"reflect"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/gate"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/leader"
	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// replica is one process of the operator: its real cache and controllers, with the model's watches, queues and API server.
type replica struct {
	*world
	cache *cache.Cache
	// delivered counts the events that each watch has had, and reached is the last one's version.
	delivered [watches]int
	reached   [watches]workload.Version
	stalled   [watches]time.Time
	seen      map[types.UID]workload.Version
	// unlabelled holds those pods as of the pod watch, and listed the workloads that follow them.
	unlabelled map[*app][]*workload.Pod
	listed     map[*app]bool

	// gate is nil until the replica leads, which it does no sooner than leadsAt.
	gate    *gate.Gate
	leadsAt time.Time
	queues
	poolerControllers
	serverController
	// news is set from an event until its budgets have been queued.
	news    bool
	refused *refusedEviction
	// sent is the last status of each budget that was sent.
	sent map[string]*v1alpha1.DatabaseBudget
	// entitled holds since when each waiting pod has been within its guarantee.
	entitled map[*pod]time.Time
	// lenient holds the grants that were decided in mode Warn.
	lenient sets.Set[*workload.Pod]
}

func (w *world) newReplica() *replica {
	r := &replica{
		world: w, cache: cache.New(), seen: map[types.UID]workload.Version{}, unlabelled: map[*app][]*workload.Pod{}, listed: map[*app]bool{},
		sent: map[string]*v1alpha1.DatabaseBudget{}, entitled: map[*pod]time.Time{}, lenient: sets.New[*workload.Pod](),
	}
	for watch := range watches {
		w.deliver(r, watch, w.version)
	}
	return r
}

// deliver brings one watch up to a version.
func (w *world) deliver(r *replica, watch int, upTo workload.Version) (moved bool) {
	for _, e := range w.history[watch][r.delivered[watch]:] {
		if e.version > upTo {
			break
		}
		r.delivered[watch]++
		r.reached[watch], r.news, moved = e.version, true, true
		r.receive(e)
	}
	return moved
}

func (r *replica) receive(e event) {
	switch {
	case e.budget != nil:
		if known := r.cache.Budget(primary); e.budget.Name == primary && known != nil && known.UID != e.budget.UID {
			r.toldFile = nil // the pooler's controller starts afresh with a new budget
		}
		r.cache.SetBudget(e.budget)
	case e.object != nil:
		r.seen[e.object.UID] = e.version
		if r.cache.Put(e.object); e.deleted {
			r.cache.Delete(e.object.Ref)
		}
	case e.pod.Declaration == nil:
		pods := slices.DeleteFunc(slices.Clone(r.unlabelled[e.app]), func(p *workload.Pod) bool { return p.UID == e.pod.UID })
		if !e.deleted {
			pods = append(pods, e.pod)
		}
		if r.unlabelled[e.app] = pods; r.listed[e.app] && r.knowsUnlabelled(e.app) {
			r.cache.SetUnlabelled(e.app.Ref, pods)
		}
	case e.deleted:
		r.cache.DeletePod(e.pod.UID)
	default:
		pod := *e.pod
		pod.Seen = r.now
		r.cache.PutPod(&pod)
	}
}

func (r *replica) knowsUnlabelled(a *app) bool {
	_, known := r.cache.Unlabelled(a.Ref)
	return known
}

// knows reports whether the replica has had every event of the workload in these watches.
func (r *replica) knows(a *app, in ...int) bool {
	return !slices.ContainsFunc(in, func(watch int) bool { return r.reached[watch] < a.changed[watch] })
}

// hasDecided reports whether the replica has acted on all that it has seen. A status may wait over a second.
func (r *replica) hasDecided() bool {
	_, unlisted := r.cache.AnyUnlisted()
	return r.gate != nil && !r.news && !unlisted && r.budgetQueue.idleFor(idleDelay) && r.statusQueue.idleFor(1200*time.Millisecond)
}

const idleDelay = 100 * time.Millisecond

// inFlight is the status of a write whose outcome the leader does not know.
func (r *replica) inFlight(budget string) (status *v1alpha1.DatabaseBudgetStatus) {
	if sent := r.sent[budget]; sent != nil && sent.ResourceVersion == r.cache.Budget(budget).ResourceVersion {
		r.gate.With(budget, func(b *leader.Budget) { status = b.Write.InFlight() })
	}
	return status
}

func (w *world) upToDate(r *replica) bool {
	for watch := range watches {
		if r.delivered[watch] < len(w.history[watch]) {
			return false
		}
	}
	return true
}

// restart ends the leader's term. Its requests stay under way, and the follower's view may be older than its own.
func (w *world) restart() {
	w.log("the leader stops")
	w.tally.restarts++
	old := w.leader
	w.leader, w.follower = w.follower, w.newReplica()
	w.leader.leadsAt = w.within(pick(w, 1, 15))
	w.hangUp(old)
}

func (w *world) takeOver() bool {
	r := w.leader
	if r.gate != nil || w.now.Before(r.leadsAt) {
		return false
	}
	w.serial++
	term := &leader.Term{Identity: "leader-" + strconv.Itoa(w.serial), Cache: r.cache, Clock: leadertest.Clock{At: &w.now}}
	w.log("%s takes over", term.Identity)
	r.gate = gate.New(term, r, r, r, gate.Queues{
		Budgets: &r.budgetQueue, Statuses: &r.statusQueue, Evictions: &r.evictionQueue, Grants: &r.grantQueue, Unlisted: &r.unlistedQueue,
	})
	r.openQueues()
	if poolers := r.startPoolerControllers(); w.db != nil {
		r.startServerController(poolers)
	}
	if err := r.gate.Scheduler.TakeOver(quiet); err != nil {
		fail("the takeover fails: %v", err)
	}
	r.news = true
	// Nothing fences an eviction; the lease's margin outlasts the request.
	w.requests = slices.DeleteFunc(w.requests, func(q *request) bool { return q.evicts })
	return true
}

// RelistPods is part of scheduler.Watcher.
func (r *replica) RelistPods(context.Context) error {
	r.deliver(r, podWatch, r.version)
	return nil
}

// ListUnlabelled is part of scheduler.Watcher.
func (r *replica) ListUnlabelled(_ context.Context, ref workload.Ref) error {
	for _, a := range r.apps {
		if a.Ref == ref && !r.knowsUnlabelled(a) {
			r.deliver(r, podWatch, r.version)
			r.listed[a], r.news = true, true
			r.cache.SetUnlabelled(a.Ref, r.unlabelled[a])
		}
	}
	return nil
}

// listUnlabelled stands for the leader's work in the background.
func (w *world) listUnlabelled(a *app) bool {
	r := w.leader
	return r.gate != nil && !r.knowsUnlabelled(a) && r.ListUnlabelled(quiet, a.Ref) == nil
}

// Event is part of record.EventRecorder.
func (r *replica) Event(object runtime.Object, _, reason, message string) {
	about, isPod := object.(*corev1.ObjectReference)
	switch {
	case reason == v1alpha1.ReasonInternalError:
		fail("a decision panicked: %s", message)
	case !isPod || reason == explain.ReasonGranted:
	case reason == explain.ReasonResized:
		r.log("%s: %s", about.Name, message)
	default:
		r.log("leader tells %s: %s", about.Name, message)
		if p := r.podNamed(about.Name); p != nil {
			p.explained = true
		}
	}
}

func (r *replica) Eventf(runtime.Object, string, string, string, ...any) { panic("not used") }

func (r *replica) AnnotatedEventf(runtime.Object, map[string]string, string, string, string, ...any) {
	panic("not used")
}

// schedule is the scheduler's Reconcile, with the checks of what it has decided.
func (r *replica) schedule(ctx context.Context, name string) (reconcile.Result, error) {
	queued := len(r.grantQueue.items)
	result, err := r.gate.Scheduler.Reconcile(ctx, name)
	var grants []*workload.Pod
	for _, item := range r.grantQueue.items[queued:] {
		granted := item.key.Pod
		if grants = append(grants, granted); slices.ContainsFunc(granted.Declaration.Budgets, func(name string) bool { return !r.cache.Budget(name).Enforces() }) {
			r.lenient.Insert(granted)
		} else {
			r.checkLastLeaderIsFenced(granted)
			r.checkFileIsSettled(granted)
		}
	}
	r.checkRoleLimitsAreKnown()
	r.checkSpareOrLoan(grants)
	r.checkGrants(grants)
	r.checkNobodyIsBlocked(name)
	r.checkRunningTotals(name)
	return result, err
}

// checkRunningTotals holds what the leader has updated to a budget that is joined and worked out from nothing.
func (r *replica) checkRunningTotals(name string) {
	r.gate.With(name, func(b *leader.Budget) {
		if b.Fault != nil {
			fail("a decision panicked: %v\n%s", b.Fault.Value, b.Fault.Stack)
		}
		kept := b.Snapshot
		anew := snapshot.New(r.cache.ForkBudget(kept.Budget).Input(name), b.Write.InFlight(), r.now)
		checkShortWays(r.cache.Input(name), r.now)
		sameTotals := slices.EqualFunc(kept.Accounts, anew.Accounts, func(a, b *snapshot.Account) bool { return slices.Equal(a.Limits, b.Limits) })
		if got, want := kept.Status(), anew.Status(); !sameTotals || !reflect.DeepEqual(got, want) {
			fail("the running totals of %s are %+v with %+v, and should be %+v with %+v", name, kept.Accounts[0].Limits, got, anew.Accounts[0].Limits, want)
		}
	})
}

// checkShortWays holds what admission finds without a snapshot to what one says.
func checkShortWays(in snapshot.Input, now time.Time) {
	whole := snapshot.New(in, nil, now)
	planned, _ := in.Plan()
	for _, p := range planned {
		if sizes := whole.Workload(p.Ref).EntryIn(whole.Accounts[0]).Sizes; !slices.Equal(sizes, p.Sizes) {
			fail("admission plans %s at %v, and the leader at %v", p.Ref, p.Sizes, sizes)
		}
	}
}
