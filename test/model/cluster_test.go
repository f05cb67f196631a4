package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	primary, standby = "orders", "replica"
	reserveName      = "batch"
	reserveAccount   = primary + "/reserve/" + reserveName
	quotaNamespace   = "preview"
	// outsideNamespace is the one that no budget allows.
	outsideNamespace = "outside"
	gracePeriod      = 15 * time.Second
)

// world is a cluster, its users and the operator. Its arithmetic is its own,
// so that the checks do not share a mistake with the code that they check.
type world struct {
	*rand.Rand
	weather
	now     time.Time
	version workload.Version
	serial  int

	budgets map[string]*v1alpha1.DatabaseBudget
	apps    []*app
	sets    []*replicaSet
	pods    []*pod
	// configMap is the pooler's, which has held file since fileStored.
	configMap  *corev1.ConfigMap
	file       usersFile
	fileStored time.Time
	// db is nil unless the primary has a connection.
	db *database
	// history is what each watch delivers.
	history [watches][]event

	leader, follower *replica
	reservations     *verdict.Reservations
	requests         []*request
	// bounds holds what each limit allows for now.
	bounds []*bound
	// odd holds pods that users made by hand, which run no program.
	odd []*corev1.Pod
	// refusesUntil is how long the API server turns down every status.
	refusesUntil time.Time

	tally *tally
	// trace is nil unless the run is repeated to explain a failure.
	trace []string
}

// template is a pod template. Two that are equal belong to one ReplicaSet.
type template struct {
	labelled, pooler bool
	// claimed is set where a claim for the label app has all of it but the release, and whether that is broken.
	claimed             bool
	app                 string
	min, max, processes int
	// second is the floor of a further pool, on the standby.
	second   int
	reserved bool
	// counted is set for a fixed size that the program is not told.
	counted bool
	// guaranteed is the annotation of that name, or 0.
	guaranteed int
	release    int
	broken     bool
}

// costs is what a pod opens in each account with pools of these sizes.
func (t template) costs(size, secondSize int) map[string]int {
	account := primary
	if t.reserved {
		account = reserveAccount
	}
	return map[string]int{account: t.processes * size, standby: secondSize}
}

func (t template) secondMax() int { return t.second * t.max / t.min }

func (t template) floor(budget string) int {
	switch {
	case !t.labelled:
		return 0
	case budget == standby:
		return t.second
	case t.reserved:
		return 0
	}
	return t.processes * t.min
}

// strategy holds maxSurge and maxUnavailable: a number, or below 0 a percentage.
type strategy struct {
	recreate           bool
	surge, unavailable int
}

func (s strategy) surgeAt(replicas int) int {
	switch {
	case s.recreate || replicas == 0:
		return 0
	case s.surge < 0:
		return (-s.surge*replicas + 99) / 100
	}
	return s.surge
}

func (s strategy) unavailableAt(replicas int) int {
	unavailable := s.unavailable
	if unavailable < 0 {
		unavailable = -unavailable * replicas / 100
	}
	if unavailable == 0 && s.surgeAt(replicas) == 0 {
		unavailable = 1
	}
	return min(unavailable, replicas)
}

// spec is what users say of a workload and of its autoscaler.
type spec struct {
	exists   bool
	replicas int
	strategy
	template    template
	maxReplicas int
	// completions is what a Job has left to do.
	completions int
}

// app is a name, under which a workload may come and go.
type app struct {
	workload.Ref
	spec
	uid, created int
	previous     template
	// keepsHistory is false for revisionHistoryLimit 0.
	keepsHistory bool
	// Its PodDisruptionBudget has maxUnavailable if that is above 0, and else minAvailable.
	minAvailable, maxUnavailable int
	// protected is set while it runs, and each change to it has been admitted in full knowledge.
	protected bool

	// changed holds the version of its last event in each watch.
	changed [watches]workload.Version
	// claimed is set for one that always joins through a claim, which was last stored at claimVersion.
	claimed      bool
	claimVersion workload.Version
	// claims holds every version of that.
	claims []template
	// disturbed is when a pod's readiness last changed, other than by eviction.
	disturbed workload.Version
}

func (a *app) isJob() bool        { return a.Kind == "Job" }
func (a *app) isCronJob() bool    { return a.Kind == "CronJob" }
func (a *app) isBatch() bool      { return a.isJob() || a.isCronJob() }
func (a *app) isDeployment() bool { return a.Kind == "Deployment" }

// peak is the pods that its spec is guaranteed.
func (a *app) peak(shared bool) int {
	ceiling := max(a.replicas, a.maxReplicas)
	switch {
	case !a.exists || !a.template.labelled:
		return 0
	case a.isJob() && a.completions == 0:
		return 0
	case a.isBatch():
		return a.replicas
	case !shared:
		return ceiling + a.surgeAt(ceiling)
	case a.maxReplicas == 0:
		return a.withSurgePod(max(a.replicas, a.template.guaranteed))
	}
	return a.withSurgePod(max(a.minReplicas(), min(a.template.guaranteed, a.maxReplicas)))
}

// scaled is that with its autoscaler's steps.
func (a *app) scaled(shared bool) int {
	if !shared || a.isBatch() || a.peak(shared) == 0 {
		return a.peak(shared)
	}
	return max(a.peak(shared), a.withSurgePod(a.replicas))
}

func (a *app) withSurgePod(replicas int) int { return replicas + min(1, a.surgeAt(replicas)) }

func (a *app) minReplicas() int { return (a.maxReplicas + 2) / 3 }

// isShared is the policy that applies.
func isShared(budget *v1alpha1.DatabaseBudget) bool {
	return budget.Spec.Autoscaling == v1alpha1.AutoscalingShared || budget.Status.Autoscaling == v1alpha1.AutoscalingShared && budget.Spec.Mode != v1alpha1.ModeWarn
}

func (w *world) shared(budget string) bool { return isShared(w.budgets[budget]) }

// replicaSet also stands for a Job, a CronJob's run and a StatefulSet's revision.
type replicaSet struct {
	name     string
	app      *app
	owner    int
	template template
	replicas int
	// desired and most are the Deployment's replicas, without and with surge, when it last scaled the set.
	desired, most int
	deleted       bool
}

type pod struct {
	name    string
	set     *replicaSet
	ordinal int
	// template is its set's, or what a claim made of that.
	template template
	// unasked is set for a pod that started whatever the room.
	unasked bool
	version workload.Version
	// annotations are the operator's, and opens is what the program makes of them.
	annotations map[string]string
	opens       map[string]int
	// bouncer is set for a pooler's pod past the gate, and granted is its grant, of which borrowed is on loan.
	bouncer           *bouncer
	granted, borrowed int

	created, changed, deadline time.Time
	// next is when the kubelet has news of it.
	next               time.Time
	gated, ready, lost bool
	evictedFor         string
	explained, gone    bool
}

func (p *pod) uid() types.UID { return types.UID(p.name) }

func (p *pod) terminating() bool { return !p.deadline.IsZero() }

func (p *pod) staying() bool { return !p.gated && !p.terminating() }

// live ends half a minute past the grace period, where the guarantees give a lost node up.
func (p *pod) live(now time.Time) bool {
	return !p.gated && (!p.terminating() || now.Before(p.deadline.Add(30*time.Second)))
}

func (w *world) podsWhere(match func(*pod) bool) []*pod {
	var found []*pod
	for _, p := range w.pods {
		if match(p) {
			found = append(found, p)
		}
	}
	return found
}

func (w *world) podNamed(name string) *pod {
	if i := slices.IndexFunc(w.pods, func(p *pod) bool { return p.name == name }); i >= 0 {
		return w.pods[i]
	}
	return nil
}

func (w *world) readyPods(a *app) int {
	return len(w.podsWhere(func(p *pod) bool { return p.set.app == a && p.ready && !p.terminating() }))
}

func (w *world) capacity(account string) int {
	if account == reserveAccount {
		return int(w.budgets[primary].Spec.Reserves.Named[0].Connections)
	}
	budget := w.budgets[account]
	slots := int(budget.Spec.MaxConnections)
	if server := budget.Status.Server; server != nil {
		slots = min(slots, int(server.MaxConnections))
	}
	return slots - w.setAside(account)
}

// setAside is what the superusers, the reserve and the operator's connection take.
func (w *world) setAside(budget string) int {
	spec, slots := &w.budgets[budget].Spec, 3
	for _, reserve := range spec.Reserves.Named {
		slots += int(reserve.Connections)
	}
	if spec.Connection != nil {
		slots++
	}
	return slots
}

// floors adds up a budget's workloads, and those in its quota.
func (w *world) floors(budget string, shared bool) (all, inQuota int) {
	for _, a := range w.apps {
		floor := a.peak(shared) * a.template.floor(budget)
		if all += floor; a.Namespace == quotaNamespace {
			inQuota += floor
		}
	}
	return all, inQuota
}

func (w *world) quota(budget string) int { return int(w.budgets[budget].Spec.Quotas[0].Max) }

func (w *world) warns(budget string) bool { return w.budgets[budget].Spec.Mode == v1alpha1.ModeWarn }

func (w *world) fits(budget string) bool {
	all, inQuota := w.floors(budget, w.shared(budget))
	return all <= w.capacity(budget) && inQuota <= w.quota(budget)
}

func (w *world) chance(percent int) bool { return w.IntN(100) < percent }

func (w *world) between(least, most int) int { return least + w.IntN(most-least+1) }

func (w *world) within(seconds int) time.Time {
	return w.now.Add(time.Duration(w.between(1, 10*seconds)) * 100 * time.Millisecond)
}

func pick[T any](w *world, among ...T) T { return among[w.IntN(len(among))] }

func (w *world) log(format string, args ...any) {
	if w.trace != nil {
		w.trace = append(w.trace, w.now.Format("15:04:05.0 ")+fmt.Sprintf(format, args...))
	}
}
