package model

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/disruption"
	"github.com/poolbudget/poolbudget/internal/workload"
)

var (
	errTimeout   = apierrors.NewTimeoutError("no answer", 0)
	errConflict  = apierrors.NewConflict(schema.GroupResource{}, "", errors.New("it has changed"))
	errNotLeader = errors.New("the term has ended")
)

// request is a write on its way to the API server.
type request struct {
	from    *replica
	arrives time.Time
	apply   func() error
	// answer lets its sender go on; nil once that has.
	answer func(error)
	evicts bool
}

// send returns the answer to a request, or the lack of one. Meanwhile the world goes on.
func (r *replica) send(ctx context.Context, q *request) (err error) {
	if err := r.Check(); err != nil {
		return err
	}
	c := ctx.Value(coroutineKey{}).(*coroutine)
	q.from, q.arrives, q.answer = r, r.now, func(answer error) {
		err, q.answer = answer, nil
		c.resume()
	}
	if r.chance(r.slowWrites) {
		q.arrives = r.within(20)
	}
	r.requests = append(r.requests, q)
	c.rest()
	return err
}

// hangUp ends the waits of a replica that no longer leads.
func (w *world) hangUp(r *replica) {
	r.wakeSleepers(w.now)
	for _, q := range w.requests {
		if q.from == r && q.answer != nil {
			q.answer(errNotLeader)
		}
	}
}

// serve lets a request land, get lost, land without an answer, or land after its sender has given up.
func (w *world) serve(q *request) bool {
	if w.now.Before(q.arrives) || !slices.Contains(w.requests, q) {
		return false
	}
	fails := w.chance(w.failedWrites)
	if fails && q.answer != nil {
		w.log("a request times out")
		w.tally.timeouts++
		if q.answer(errTimeout); !q.evicts && w.chance(30) {
			q.arrives = w.within(20)
			return true
		}
	}
	w.requests = slices.DeleteFunc(slices.Clone(w.requests), func(other *request) bool { return other == q })
	if fails && w.chance(50) {
		return true
	}
	if q.from != w.leader {
		w.tally.lateWrites++
	}
	if err := q.apply(); q.answer != nil {
		q.answer(err)
	}
	return true
}

// The methods from here on are gate.API.

func (r *replica) Check() error {
	if r != r.leader {
		return errNotLeader
	}
	return nil
}

func (r *replica) Grant(ctx context.Context, granted *workload.Pod) error {
	r.log("leader sends to %s: %v", granted.Name, granted.Grant)
	return r.send(ctx, &request{apply: func() error {
		p := r.podNamed(granted.Name)
		if r.releaseOddPod(granted.Name); p == nil || p.version != granted.Version {
			return errConflict
		}
		if r.start(p, granted); r.lenient.Has(granted) {
			r.startsUnasked(p)
		}
		return nil
	}})
}

func (w *world) start(p *pod, granted *workload.Pod) {
	p.annotations = map[string]string{v1alpha1.GrantAnnotation: granted.GrantText()}
	var sizes [2]int
	for i, size := range granted.Sizes {
		sizes[i], p.annotations[v1alpha1.SizeAnnotation(i)] = size, strconv.Itoa(size)
	}
	t := p.template
	if t.counted && !t.claimed {
		sizes[0] = t.min
	}
	p.gated, p.opens, p.changed, p.next = false, t.costs(sizes[0], sizes[1]), w.now, w.within(5)
	if t.pooler {
		p.granted = granted.Grant[0].Connections
		w.mount(p)
	} else if !t.allows(sizes) && !slices.ContainsFunc(p.set.app.claims, func(later template) bool { return later.allows(sizes) }) {
		fail("guarantee 2: %s starts with sizes %v, outside its declaration %+v", p.name, granted.Sizes, t)
	}
	w.log("%s starts with %v", p.name, p.opens)
	w.tally.grants++
	w.storePod(p)
}

// EachGatedPod does the touching too, since the takeover's own comes from goroutines.
func (r *replica) EachGatedPod(context.Context, func(*workload.Pod)) error {
	for _, p := range r.podsWhere(func(p *pod) bool { return p.gated }) {
		r.storePod(p)
	}
	return nil
}

func (r *replica) Annotate(context.Context, *workload.Pod, string, string) error { return nil }

func (r *replica) Evict(ctx context.Context, budget string, victim *workload.Pod) error {
	r.log("leader evicts %s", victim.Name)
	if victim.Gated {
		return r.evictAtTheGate(ctx, victim)
	}
	r.checkEvictionIsNeeded(budget, victim)
	saw := r.reached[podWatch]
	return r.send(ctx, &request{evicts: true, apply: func() error {
		p := r.podNamed(victim.Name)
		switch {
		case p == nil:
			return errConflict
		case p.terminating():
		case r.disruptionAllowed(p):
			r.evict(p, victim, budget, saw)
		default:
			// What the controller does about the refusal follows at once.
			r.refused = &refusedEviction{budget, saw}
			refusal := apierrors.NewTooManyRequests("it would violate the disruption budget", 0)
			refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause}}
			return refusal
		}
		return nil
	}})
}

type refusedEviction struct {
	budget string
	saw    workload.Version
}

func (w *world) evict(p *pod, victim *workload.Pod, budget string, saw workload.Version) {
	w.checkEvictionIsHarmless(p, budget, saw)
	if w.tally.evictions++; victim.Wanted > 0 {
		w.tally.grownBack++
	}
	p.evictedFor = budget
	w.deletePod(p)
}

func (r *replica) DisruptionBudgetOf(_ context.Context, victim *workload.Pod) (*policyv1.PodDisruptionBudget, []corev1.Pod, error) {
	p := r.podNamed(victim.Name)
	budget, pods := r.disruptionBudgetOf(p.set.app)
	if !disruption.AllowsWithoutGated(budget, pods, victim.UID) {
		r.checkRefusalIsNeeded(p)
	}
	return budget, pods, nil
}

func (r *replica) Delete(_ context.Context, victim *workload.Pod) error {
	p := r.podNamed(victim.Name)
	r.checkDisruptionBudgetHolds(p)
	r.tally.deletions++
	r.evict(p, victim, r.refused.budget, r.refused.saw)
	return nil
}

func (r *replica) UpdateStatus(ctx context.Context, budget *v1alpha1.DatabaseBudget) error {
	name, sent := budget.Name, budget.DeepCopy()
	if !reflect.DeepEqual(sent, r.sent[name]) {
		r.checkGuaranteesAreKept(r.cache.Budget(name).DatabaseBudget, &sent.Status)
		checkStatusIsSound(&sent.Status)
		r.log("leader sends the status of %s: %v", name, guaranteesOf{&sent.Status})
	}
	r.sent[name] = sent
	var stored *v1alpha1.DatabaseBudget
	err := r.send(ctx, &request{apply: func() error {
		switch {
		case r.now.Before(r.refusesUntil):
			r.tally.refusedWrites++
			return apierrors.NewForbidden(schema.GroupResource{}, name, errors.New("the status is frozen"))
		case r.budgets[name].ResourceVersion != sent.ResourceVersion:
			return errConflict
		}
		if was, is := r.budgets[name].Status.Server, sent.Status.Server; !reflect.DeepEqual(was, is) {
			r.log("the status of %s has the server %+v", name, is)
			r.tally.serverChanges++
			r.forgetOverdrafts()
		}
		stored = sent.DeepCopy()
		r.log("the status of %s is stored: %s", name, stored.Status.Conditions[0].Message)
		r.storeBudget(stored)
		return nil
	}})
	if r.news = true; err == nil {
		*budget = *stored
	}
	return err
}

func (r *replica) GetBudget(_ context.Context, name string) (*v1alpha1.DatabaseBudget, error) {
	return r.budgets[name], nil
}
