package model

import (
	"context"
	"flag"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/gate"
	"github.com/poolbudget/poolbudget/controllers/pooler"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	poolerName, poolerNamespace  = "pgbouncer", "shop"
	consoleUser, consolePassword = "admin", "hunter2"

	wakeDelay = 50 * time.Millisecond
	// moveDelay is longer than the condition hides a step that follows demand.
	moveDelay = 15 * time.Second
)

var poolerSeeds = flag.Int("poolers", 25, "in how many of 100 seeds the pooler has pods")

// poolerTemplate is that of the pooler, whose floor is its users' in poolerSpec.
var poolerTemplate = template{labelled: true, pooler: true, min: 3, processes: 1}

func poolerSpec() []v1alpha1.Pooler {
	return []v1alpha1.Pooler{{
		Name: poolerName, Namespace: poolerNamespace, Version: "1.24", ConfigMap: "limits", ConsoleSecretRef: &v1alpha1.LocalReference{Name: "console"},
		Users: []v1alpha1.PoolerUser{{Name: "api", Min: 2, Max: 30}, {Name: "reports", Min: 1, Max: 20}},
	}}
}

// poolerControllers are a leader's two for the pooler, with what they need of the model.
type poolerControllers struct {
	poolerQueue    queue[string]
	poolerPodQueue queue[*pooler.Mailbox]
	sleepers       []*sleeper
	// toldFile is what they last told the gate.
	toldFile *snapshot.File
	// acted is set once a reconcile has done more than read, and fault once one has panicked.
	acted bool
	fault string
}

// sleeper is a reconcile that waits for the time, and for no request.
type sleeper struct {
	*coroutine
	until time.Time
}

func (r *replica) startPoolerControllers() *pooler.Reconciler {
	reconciler := &pooler.Reconciler{
		Gate: poolerGate{r.gate, r}, API: poolerAPI{r: r}, Dial: r.dial, Clock: leadertest.Clock{At: &r.now}, Sleep: r.sleep,
		Namespaces: []string{poolerNamespace}, Budgets: &r.poolerQueue, Pods: &r.poolerPodQueue,
	}
	r.poolerQueue.open(r, reconciler.Reconcile)
	r.poolerPodQueue.open(r, reconciler.ReconcilePod)
	r.gate.Subscribe(func(budget string) {
		if budget == primary {
			r.poolerQueue.AddAfter(budget, wakeDelay)
		}
	})
	return reconciler
}

// moveReaders is for the pooler's controllers and the server's. It counts as a move only if they do more than read.
func (r *replica) moveReaders() bool {
	r.acted = false
	r.wakeSleepers(r.now)
	r.serverQueue.work()
	r.poolerPodQueue.work()
	if r.poolerQueue.work(); r.fault != "" {
		fail("%s", r.fault)
	}
	return r.acted
}

func (r *replica) sleep(ctx context.Context, pause time.Duration) error {
	if r.Check() == nil {
		c := ctx.Value(coroutineKey{}).(*coroutine)
		r.sleepers = append(r.sleepers, &sleeper{c, r.now.Add(pause)})
		c.rest()
	}
	return r.Check()
}

// wakeSleepers wakes those that are due, and all of a replica that no longer leads.
func (r *replica) wakeSleepers(now time.Time) {
	sleepers := r.sleepers
	r.sleepers = nil
	for _, s := range sleepers {
		if r == r.leader && now.Before(s.until) {
			r.sleepers = append(r.sleepers, s)
		} else {
			s.resume()
		}
	}
}

// poolerAlarms leaves out the resyncs of a pooler that is in sync, which would read the same for ever.
// They still run whenever the time has come for another reason.
func (r *replica) poolerAlarms() (alarms []time.Time) {
	for _, s := range r.sleepers {
		alarms = append(alarms, s.until)
	}
	quiet := r.poolerIsInSync() && r.now.After(r.fileStored.Add(moveDelay))
	for _, due := range slices.Concat(r.poolerQueue.alarms(), r.poolerPodQueue.alarms()) {
		if due.Before(r.now) {
			alarms = append(alarms, r.now.Add(wakeDelay))
		} else if !quiet || due.Sub(r.now) <= wakeDelay {
			alarms = append(alarms, due)
		}
	}
	return alarms
}

func (w *world) poolerIsInSync() bool {
	condition := meta.FindStatusCondition(w.budgets[primary].Status.Conditions, v1alpha1.ConditionPoolersInSync)
	runs := slices.ContainsFunc(w.apps, func(a *app) bool { return a.exists && a.template.pooler && a.template.labelled })
	return condition != nil && (condition.Reason == v1alpha1.ReasonInSync || condition.Reason == v1alpha1.ReasonNoWorkload && !runs && len(w.poolerPods()) == 0)
}

// checkPoolerIsDone is for a cluster at rest: each pod holds the file's shares, is granted just those, and borrows what is above the plan.
func (w *world) checkPoolerIsDone() {
	status := &w.budgets[primary].Status
	if !w.poolerIsInSync() {
		fail("guarantee 3: the pooler does not come in sync: %+v", meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionPoolersInSync))
	}
	planned, inFile, borrowed := 0, 0, 0
	for user, share := range snapshot.SharesIn(status, poolerName) {
		planned, inFile = planned+int(share.Size), inFile+w.file.limits[user]
		if spec := poolerSpec()[0].Users[user]; len(w.poolerPods()) > 0 && (w.file.limits[user] < int(min(int64(spec.Min), share.Size)) || w.file.limits[user] > int(spec.Max)) {
			fail("user %s has a share of %d", spec.Name, w.file.limits[user])
		}
	}
	for _, p := range w.poolerPods() {
		if w.reckon(p); p.opens[primary] != inFile || p.granted != inFile || p.granted-p.borrowed != planned {
			fail("guarantee 3: %s may open %d connections on a grant of %d with %d on loan; the file has %d, and the plan %d", p.name, p.opens[primary], p.granted, p.borrowed, inFile, planned)
		}
		borrowed += p.borrowed
	}
	if idle := w.capacity(primary) - w.countedUse(w.bounds[0]).open + borrowed; borrowed > max(0, idle/2) {
		fail("guarantee 2: the pooler has borrowed %d of the %d that are idle", borrowed, idle)
	}
}

// checkPoolerKeepsToGrants is guarantee 1 for each of its pods.
func (w *world) checkPoolerKeepsToGrants() {
	for _, p := range w.poolerPods() {
		if w.reckon(p); p.live(w.now) && !p.unasked && p.opens[primary] > p.granted {
			fail("guarantee 1: %s may open %d connections on a grant of %d", p.name, p.opens[primary], p.granted)
		}
	}
}

// poolerGate is the real gate, and notes what it is told.
type poolerGate struct {
	*gate.Gate
	r *replica
}

func (g poolerGate) SetFile(budget, name string, file *snapshot.File) {
	g.r.log("leader takes the pooler's file to be %+v", file)
	g.r.toldFile, g.r.acted = file, true
	g.Gate.SetFile(budget, name, file)
}

func (g poolerGate) Amend(budget *demand.Budget, owner string, amend func(*v1alpha1.DatabaseBudgetStatus)) {
	var status v1alpha1.DatabaseBudgetStatus
	if amend(&status); len(status.Conditions) > 0 && status.Conditions[0].Reason == v1alpha1.ReasonWorkerFailed {
		g.r.fault = status.Conditions[0].Message // the controller would recover from fail
	}
	g.r.acted = true
	g.Gate.Amend(budget, owner, amend)
}

// Regrant is part of gate.API.
func (r *replica) Regrant(ctx context.Context, regranted *workload.Pod) error {
	r.log("leader sends to %s: %v", regranted.Name, regranted.Grant)
	r.news, r.acted = true, true
	lenient := !r.cache.Budget(primary).Enforces()
	return r.send(ctx, &request{apply: func() error {
		p := r.podNamed(regranted.Name)
		if p == nil || p.version != regranted.Version {
			return errConflict
		}
		if p.gated {
			r.storePod(p) // it has overtaken the pod's first grant, and voids that
			return nil
		}
		if r.log("%s is granted %d, %d on loan", p.name, regranted.GrantTotal(), regranted.Borrowed); lenient {
			r.startsUnasked(p) // its shares follow the plan, whatever the room
		}
		if regranted.Borrowed > p.borrowed {
			r.tally.poolerLoans++
		}
		p.granted, p.borrowed, p.annotations[v1alpha1.GrantAnnotation] = regranted.GrantTotal(), regranted.Borrowed, regranted.GrantText()
		r.storePod(p)
		r.checkPoolerKeepsToGrants()
		return nil
	}})
}

// poolerAPI is pooler.API, and the client of the eviction subresource.
type poolerAPI struct{ r *replica }

// read lets a read fail, or its answer be old when it comes.
func (api poolerAPI) read(ctx context.Context) error {
	r := api.r
	if r.chance(r.failedWrites / 3) {
		return errTimeout
	}
	if r.chance(r.slowWrites) {
		return r.sleep(ctx, r.within(2).Sub(r.now))
	}
	return nil
}

func (api poolerAPI) write(ctx context.Context, q *request) error {
	api.r.acted = true
	return api.r.send(ctx, q)
}

func (api poolerAPI) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	if secret, is := object.(*corev1.Secret); is {
		secret.Data = map[string][]byte{corev1.BasicAuthUsernameKey: []byte(consoleUser), corev1.BasicAuthPasswordKey: []byte(consolePassword)}
	} else if api.r.configMap == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	} else {
		api.r.configMap.DeepCopyInto(object.(*corev1.ConfigMap))
	}
	return api.read(ctx)
}

func (api poolerAPI) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	name, _ := new(client.ListOptions).ApplyOptions(options).FieldSelector.RequiresExactMatch("metadata.name")
	if p := api.r.podNamed(name); p != nil {
		list.(*corev1.PodList).Items = []corev1.Pod{*p.render()}
	}
	return api.read(ctx)
}

func (api poolerAPI) Create(ctx context.Context, object client.Object, _ ...client.CreateOption) error {
	return api.Update(ctx, object)
}

func (api poolerAPI) Update(ctx context.Context, object client.Object, _ ...client.UpdateOption) error {
	r, sent := api.r, object.(*corev1.ConfigMap).DeepCopy()
	r.log("leader sends the pooler's file: %v", readUsersFile(sent))
	return api.write(ctx, &request{apply: func() error {
		if stored := r.configMap; stored != nil && stored.ResourceVersion != sent.ResourceVersion {
			return errConflict
		} else if stored != nil && maps.Equal(stored.Data, sent.Data) && maps.Equal(stored.Annotations, sent.Annotations) {
			return nil // a write that changes nothing leaves the version as it was
		}
		r.version++
		r.tally.poolerFiles++
		sent.ResourceVersion = r.version.String()
		r.configMap, r.file, r.fileStored = sent, readUsersFile(sent), r.now
		r.log("the pooler's file has %v", r.file)
		r.checkPoolerKeepsToGrants()
		return nil
	}})
}

// Patch annotates a pod.
func (api poolerAPI) Patch(ctx context.Context, object client.Object, _ client.Patch, _ ...client.PatchOption) error {
	r := api.r
	return api.write(ctx, &request{apply: func() error {
		p := r.podNamed(object.GetName())
		if p == nil {
			return errConflict
		}
		r.log("%s is annotated", p.name)
		r.syncVolume(p)
		r.storePod(p)
		return nil
	}})
}

func (api poolerAPI) SubResource(string) client.SubResourceClient { return poolerEvictions{api: api} }

type poolerEvictions struct {
	client.SubResourceClient
	api poolerAPI
}

func (e poolerEvictions) Create(ctx context.Context, object, _ client.Object, _ ...client.SubResourceCreateOption) error {
	r := e.api.r
	return e.api.write(ctx, &request{evicts: true, apply: func() error {
		p := r.podNamed(object.GetName())
		if p == nil || p.version.String() != object.GetResourceVersion() {
			return errConflict
		}
		if p.bouncer.state != creating {
			fail("guarantee 4: %s is evicted for its limits, though it has started", p.name)
		}
		r.deletePod(p)
		return nil
	}})
}
