// Package model runs the operator's real controllers against a model of
// Kubernetes, with users and faults drawn from a seed, and checks the
// guarantees against what the model knows to be true.
package model

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

var (
	totalSteps = flag.Int("steps", 150_000, "run seeds until this many steps have been made")
	firstSeed  = flag.Uint64("seed", 1, "the first seed")
	traceLines = flag.Int("events", 80, "how many of the last events to show of a failure")
)

// tally counts what has happened, so that a model that has stopped exercising something is noticed.
type tally struct {
	steps, grants, refusals, evictions, remedies, restarts, lateWrites, timeouts, lostPods, overdrawn, poolerFiles    int
	openedGates, restores, oddPods, refusedWrites, deletions, grownBack, reloads, shrinks                             int
	loans, lendersHeld, shortenedSteps, refusedSteps, racingSteps, switches, poolerLoans, recalls, claims, superseded int
	roleFalls, serverChanges                                                                                          int
}

func TestGuarantees(t *testing.T) {
	var total tally
	seed := *firstSeed
	for ; total.steps < *totalSteps; seed++ {
		if _, failure := run(seed, &total, nil); failure != "" {
			trace, _ := run(seed, &tally{}, []string{})
			t.Fatalf("%s\n\nseed %d: %s\nRepeat it with: go test ./test/model -run Guarantees -seed %[2]d -steps 1 -events 9999",
				strings.Join(trace[max(0, len(trace)-*traceLines):], "\n"), seed, failure)
		}
	}
	t.Logf("%d seeds: %+v", seed-*firstSeed, total)
	counts := []int{total.grants, total.refusals, total.evictions, total.remedies, total.restarts, total.lateWrites, total.timeouts, total.lostPods, total.overdrawn, total.poolerFiles,
		total.openedGates, total.restores, total.oddPods, total.refusedWrites, total.deletions, total.grownBack, total.reloads, total.shrinks,
		total.loans, total.lendersHeld, total.shortenedSteps, total.refusedSteps, total.racingSteps, total.switches, total.poolerLoans, total.recalls, total.claims, total.superseded,
		total.roleFalls, total.serverChanges}
	if *totalSteps >= 100_000 && slices.Contains(counts, 0) {
		t.Error("something that the model is meant to cover never happened")
	}
}

func TestOneSeedGivesOneHistory(t *testing.T) {
	for seed := range uint64(5) {
		first, _ := run(seed, &tally{}, []string{})
		second, _ := run(seed, &tally{}, []string{})
		if !slices.Equal(first, second) {
			t.Errorf("seed %d gave two histories", seed)
		}
	}
}

// weather holds, in percent, how often each kind of trouble comes. It differs by seed, so that none hides another.
type weather struct {
	bypasses, unlabelled, secondPools, greedyPools, byHand, sharing         int
	slowWrites, failedWrites, stalledWatches, crashes, podTrouble, refusals int
}

func run(seed uint64, count *tally, trace []string) (events []string, failure violation) {
	w := newWorld(seed, count, trace)
	defer func() {
		if recovered := recover(); recovered != nil {
			var expected bool
			if failure, expected = recovered.(violation); !expected {
				panic(recovered)
			}
		}
		events, w.trace = w.trace, nil
		old := w.leader
		w.leader = w.follower
		w.hangUp(old)
	}()
	for range w.between(3, 40) {
		w.step(func() bool { w.act(); return true })
		w.step(w.makeTrouble)
		for range pick(w, 0, 1, 3, 10, 25) {
			w.letThingsMove()
		}
	}
	w.checkRolloutsFinish()
	return nil, ""
}

func newWorld(seed uint64, count *tally, trace []string) *world {
	w := &world{
		Rand: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), tally: count, trace: trace,
		budgets: map[string]*v1alpha1.DatabaseBudget{}, bounds: newBounds(), reservations: &verdict.Reservations{},
	}
	w.weather = weather{
		bypasses: pick(w, 0, 0, 20, 100), unlabelled: pick(w, 0, 0, 0, 30), secondPools: pick(w, 0, 0, 40, 100), greedyPools: pick(w, 0, 100),
		slowWrites: pick(w, 0, 5, 30), failedWrites: pick(w, 0, 5, 30), stalledWatches: pick(w, 0, 5, 20), crashes: pick(w, 0, 1, 4), podTrouble: pick(w, 0, 5, 15),
		byHand: pick(w, 0, 0, 10, 30), refusals: pick(w, 0, 0, 1), sharing: pick(w, 0, 50, 90),
	}
	for _, name := range budgetNames {
		budget := &v1alpha1.DatabaseBudget{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Generation: 1}, Spec: v1alpha1.DatabaseBudgetSpec{
			NamespaceSelector: metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{outsideNamespace}},
			}},
			MaxConnections: int32(w.between(30, 70)), Resize: pick(w, resizePolicies...), Autoscaling: w.policy(),
			Quotas: []v1alpha1.Quota{{Name: "previews", Max: pick[int32](w, 25, 50, 1000), NamespaceSelector: metav1.LabelSelector{
				MatchLabels: map[string]string{corev1.LabelMetadataName: quotaNamespace},
			}}},
		}}
		if name == primary {
			budget.Spec.MaxConnections *= 2
			budget.Spec.Poolers = poolerSpec()
			budget.Spec.Reserves.Named = []v1alpha1.NamedReserve{{Name: reserveName, Connections: 8}}
			if int(seed%20)*5 < *serverSeeds {
				w.connectTo(&budget.Spec)
			}
		}
		w.storeBudget(budget)
		w.log("%s has capacity %d, quota %d, resize %s, %s", name, w.capacity(name), w.quota(name), budget.Spec.Resize, budget.Spec.Autoscaling)
	}
	refs := [][3]string{
		{"Deployment", "shop", "api"}, {"Deployment", "shop", "web"}, {"Deployment", quotaNamespace, "demo"}, {"Deployment", quotaNamespace, "trial"},
		{"StatefulSet", "shop", "queue"}, {"StatefulSet", quotaNamespace, "cache"}, {"Job", "shop", "import"}, {"Job", "shop", "report"}, {"CronJob", "shop", "nightly"},
	}
	w.Shuffle(len(refs), func(i, j int) { refs[i], refs[j] = refs[j], refs[i] })
	for _, ref := range refs[:w.between(2, 6)] {
		w.apps = append(w.apps, &app{Ref: workload.Ref{Kind: ref[0], Namespace: ref[1], Name: ref[2]}})
	}
	for i := 0; int(seed%100) < *claimSeeds && i < len(w.apps); i++ {
		w.apps[i].claimed = i != 1
	}
	if w.chance(*poolerSeeds) {
		w.apps = append(w.apps, &app{Ref: workload.Ref{Kind: "Deployment", Namespace: "shop", Name: poolerName}})
	}
	w.leader, w.follower = w.newReplica(), w.newReplica()
	return w
}

// step lets one actor move, and checks guarantee 1 if it has.
func (w *world) step(actor func() bool) bool {
	before := w.version
	if !actor() && w.version == before {
		return false
	}
	w.tally.steps++
	w.checkNeverOver()
	return true
}

// actors lists everything that moves by itself, in a random order.
func (w *world) actors() []func() bool {
	actors := append(w.controllers(), w.takeOver)
	for _, a := range w.apps {
		actors = append(actors, func() bool { w.syncDeployment(a); w.syncStatefulSet(a); return false }, func() bool { return w.listUnlabelled(a) })
	}
	for _, set := range w.sets {
		actors = append(actors, func() bool { w.syncSet(set); return false })
	}
	for _, p := range w.pods {
		actors = append(actors, func() bool { w.syncPod(p); return false })
	}
	for _, q := range w.requests {
		actors = append(actors, func() bool { return w.serve(q) })
	}
	for watch := range watches {
		actors = append(actors, func() bool {
			if w.now.After(w.follower.stalled[watch]) {
				w.deliver(w.follower, watch, w.version)
			}
			return !w.now.Before(w.leader.stalled[watch]) && w.deliver(w.leader, watch, w.version-workload.Version(w.IntN(1+w.stalledWatches/4)))
		})
	}
	w.Shuffle(len(actors), func(i, j int) { actors[i], actors[j] = actors[j], actors[i] })
	return actors
}

func (w *world) letThingsMove() {
	for _, actor := range w.actors() {
		if w.chance(80) {
			w.step(actor)
		}
	}
	w.step(w.makeTrouble)
	w.now = w.within(pick(w, 1, 1, 1, 5))
}

func (w *world) makeTrouble() bool {
	switch {
	case w.chance(w.crashes):
		w.restart()
	case w.chance(w.stalledWatches):
		r, watch := pick(w, w.leader, w.leader, w.follower), w.IntN(watches)
		r.stalled[watch] = w.within(30)
		w.log("the %s watch stalls until %s; on the leader: %t", [...]string{"pod", "ReplicaSet", "workload", "HPA", "budget"}[watch], r.stalled[watch].Format(time.TimeOnly), r == w.leader)
	case w.chance(w.refusals):
		w.refusesUntil = w.within(pick(w, 10, 150))
		w.log("statuses are refused until %s", w.refusesUntil.Format(time.TimeOnly))
	case len(w.pods) > 0 && w.chance(w.podTrouble):
		w.disturbPod(pick(w, w.pods...))
	default:
		return false
	}
	return true
}
