package explain_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/ledger"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

var update = flag.Bool("update", false, "rewrite testdata/messages.txt")

// samples has every reason, in each of its wordings.
func samples(t *testing.T) []explain.Reason {
	c := fixture.New(t, "maxConnections: 100, poolers: [{name: main, namespace: shop, configMap: limits, maxClientConnections: 50, users: [{name: app, size: 4, poolMode: session}]}]")
	api := fixture.Deployment("api", 3, "min: 4, max: 15")
	api.Surge = intstr.FromString("25%")
	c.Put(fixture.HPA("api", 20))
	pooler := fixture.Deployment("pgbouncer", 1)
	pooler.Declaration = workload.PoolerDeclaration(fixture.Orders, "main")
	member := func(object *workload.Object) *demand.Member { return c.Memberships(c.Add(object).Ref)[0] }
	terms, forked, pooled := member(api), member(fixture.Deployment("web", 8, "min: 4, max: 15, processes: 2, overflow: 1, overhead: 1")), member(pooler)
	client := member(fixture.Deployment("client", 8, "size: 9, user: app, via: main"))
	budget, limits := c.Budget(fixture.Orders), c.Snapshot().Limits
	limit, slots := limits[0], limits[1]
	timed := *terms
	timed.Peak.Deadline = 300
	paired := *terms
	paired.PairedWith, paired.Unselected, paired.Declaration = workload.Ref{Kind: "Deployment", Name: "api-primary"}, "app=api-primary", new(*terms.Declaration)
	paired.Declaration.Claim = "api"
	doesNotFit := explain.DoesNotFit{Shortfall: demand.ShortfallOf(budget, terms, limit, 36)}

	set, job := workload.Ref{Kind: "ReplicaSet", Namespace: "shop", Name: "api-7d9f6"}, workload.Ref{Kind: "Job", Namespace: "shop", Name: "import"}
	pod := &workload.Pod{Namespace: "shop", Name: "api-7d9f6-x2x8q", Owner: set, Declaration: api.Declaration, Ready: true}
	batch := &workload.Pod{Namespace: "shop", Name: "import-k4k2p", Owner: job, Declaration: api.Declaration, Batch: true}
	unlabelled := &workload.Pod{Namespace: "shop", Name: pod.Name, Owner: set}
	guarantee, goal, problem := ledger.Guarantee{Pods: 2, Connections: 4}, ledger.Guarantee{Pods: 3, Connections: 4}, errors.New("PROBLEM")
	need := explain.Need{Connections: 7, Account: fixture.Orders, Workload: api.Ref, Guarantee: guarantee}
	unplanned := explain.Need{Connections: 1, Account: workload.ReserveAccount(fixture.Orders, "batch")}
	shortage := explain.Shortage{Workload: api.Ref, Guarantee: guarantee, Goal: goal, Limit: limit, Outlook: explain.Outlook{Lacking: 39, Evictions: 2}}
	inTheWay := explain.InTheWay{Holds: 10, Planned: 4, Blocker: explain.Blocker{Kind: explain.OnlyReadyPod}, Remedy: explain.Remedy{Pod: pod, Workload: api.Ref, Restart: true}}
	rollout, refused := &explain.UnfinishedRollout{Workload: api.Ref, Floor: 10}, &demand.Member{Budget: fixture.Orders, Problem: problem}

	reasons := []explain.Reason{
		doesNotFit,
		explain.DoesNotFit{Shortfall: demand.ShortfallOf(budget, forked, limit, 16), Pending: 15 * time.Second},
		explain.DoesNotFit{Shortfall: demand.ShortfallOf(budget, client, slots, 0)},

		explain.NoSpare{Need: need, Pods: 4, Draining: 3, Spare: 1}, explain.NoSpare{Need: unplanned, InQuota: true}, explain.KeptForTraffic{Need: need},
		explain.ReserveFull{Need: unplanned, Held: 10, Capacity: 10, Holders: 2, Holder: batch}, explain.GuaranteeRising{Need: need, Goal: goal},
		explain.OtherDeclaration{Need: need}, explain.ScaleUpHeld{Need: need, Replicas: 3}, explain.NotAdmitted{Need: need, Cause: doesNotFit},
		explain.BudgetMissing{Budget: "other", Timeout: 30 * time.Second}, explain.PodRefused{Terms: refused}, explain.StatusUnwritten{Budget: fixture.Orders},
		explain.FileUnwritten{Terms: pooled}, explain.RoleLimitRising{Role: "app", Limit: 33, Timeout: 3 * time.Second},
		explain.PatchFails{Cause: problem}, explain.PatchRefused{Cause: problem}, explain.InternalError{Fault: problem},
		explain.Granted{Pod: pod.Granted([]workload.Charge{{Account: fixture.Orders, Connections: 5}, {Account: "standby", Connections: 4}}, []int{5, 4}), Reduced: true, Waited: 3 * time.Second},
		explain.Granted{Pod: pod.Granted([]workload.Charge{{Account: "other", Connections: 1}}, []int{1}), Unbudgeted: "other"}, explain.Granted{Pod: pod},

		explain.Resized{Account: fixture.Orders, Holds: 9, Planned: 4, Lacking: 12}, explain.Resized{Account: fixture.Orders, Holds: 2, Planned: 4, GrowsBack: true},
		explain.Resized{Account: fixture.Orders, Holds: 2, Planned: 4},
		explain.Outlook{Lacking: 4, InTheWay: &inTheWay}, explain.Outlook{Lacking: 4, Rollout: rollout}, explain.Outlook{Lacking: 4, Rollout: rollout, Stalled: true}, explain.Outlook{Lacking: 4},
		explain.Outlook{Lacking: 4, Rollout: &explain.UnfinishedRollout{Workload: api.Ref, Floor: 10, ScaledFrom: 1}, Stalled: true},
		explain.Remedy{Pod: pod}, explain.Remedy{Outdated: pod}, explain.Remedy{Pod: batch}, explain.Remedy{Pod: unlabelled, JoinsByRollout: true, Workload: api.Ref}, explain.Remedy{Pod: unlabelled, JoinsByRollout: true, Workload: api.Ref, Partitioned: true},

		explain.Guaranteed{Workloads: 2}, explain.Guaranteed{Workloads: 1, Underloaded: api.Ref}, explain.Guaranteed{Workloads: 1, BelowFloor: &inTheWay.Remedy},
		explain.Observing{Workloads: 2}, explain.Observing{Workloads: 2, Finding: explain.Overdraft{Limit: limit, Reserved: 120, Outlook: explain.Outlook{Lacking: 23, Observing: true}}},
		explain.Fits{Floors: 52, Capacity: 97}, explain.InvalidBudget{Problem: problem}, explain.InvalidWorkload{Workload: api.Ref, Problem: problem, More: 2},
		explain.OverBudget{Limit: limit, First: &doesNotFit}, explain.Overdraft{Limit: limit, Reserved: 120}, shortage, explain.ReplacementNeeded{Reason: shortage},
		explain.LongWait{Pod: pod, Why: explain.KeptForTraffic{Need: need}, Outdated: true}, explain.LongWait{Pod: pod, Why: explain.KeptForTraffic{Need: need}, Holder: batch},
		explain.LongWait{Pod: batch, Why: explain.KeptForTraffic{Need: need}, Holder: pod}, explain.StatusRefused{Cause: problem}, explain.StatusWriteFailed{Cause: problem},

		explain.Invalid{Object: api.Ref, Problem: problem}, explain.Tolerated{Refusal: explain.Invalid{Object: api.Ref, Budget: budget, Problem: problem}, Mode: v1alpha1.ModeWarn},
		explain.Doubtful{Workload: api.Ref, Doubt: "DOUBT"}, explain.Unchecked{Cause: problem}, explain.NoSuchBudget{Budget: "other", Timeout: 30 * time.Second},
		explain.Crowded{Namespace: "shop", Pods: 5000}, explain.ScalesWhileJoining{Workload: api.Ref, Limit: limit, PodCost: 20, Needs: 100, Room: 97, Replicas: 2},
		explain.LeftWithoutPod{Workload: api.Ref, Limit: limit, Needs: 6, Room: 5, RollingHelps: true, InjectingHelps: true},
		explain.BreaksWorkload{Budget: budget, Workload: api.Ref, Problem: problem, InUse: true}, explain.BelowFloors{First: doesNotFit},
		explain.PoolsShrink{Budget: budget, First: []explain.Shrink{{Workload: api.Ref, From: 20, To: 10}}, More: 1}, explain.PodsWillWait{Shortage: shortage},
		explain.PodsNotSelected{Member: &paired}, explain.DoesNotFit{Shortfall: demand.ShortfallOf(budget, &paired, limit, 16)},
		explain.DeadlineAtGate{Member: &timed}, explain.DeadlineAtGate{Member: &timed, Reserve: "batch"},
		explain.PodWillWait{Needs: 8, Limit: limit}, explain.PoolerTooSmall{Pooler: pooler.Ref, Limit: slots}, explain.ReserveTooSmall{Member: terms, Request: &terms.Requests[0], Capacity: 12},
	}
	room := snapshot.StepRoom{Member: shared(terms), Replicas: 14, Limit: limit, PodCost: 4, Free: 14, Holds: 44}
	full, promised, lack := room, room, snapshot.Switch{Limit: limit, Floors: 90, Needs: 110, Largest: &snapshot.PodUsage{Pod: pod}}
	full.Free, promised.Promised = 3, true
	ways := func(together ...string) explain.Ways {
		return explain.Ways{Ways: demand.Ways{Together: together}, Shown: 2}
	}
	reasons = append(reasons,
		explain.OnLoan{Need: need, Borrowers: []snapshot.PodUsage{{Pod: &workload.Pod{Deadline: c.Now}}}}, explain.OnLoan{Need: need, Borrowers: []snapshot.PodUsage{{Pod: pod}}},
		explain.DoesNotFit{Shortfall: demand.ShortfallOf(budget, client, limits[2], 0)}, explain.PoolerTooSmall{Pooler: pooler.Ref, Limit: limits[2]},
		explain.PoolerWithoutWorkload{Pooler: pooled.Pooler}, explain.LinesReplaced{Pooler: "main"}, explain.PoolerFallLags{Pooler: pooler.Ref, Holds: 8},
		explain.PoolerRiseNotFree{Pooler: pooler.Ref, Limit: limit, PodCost: 16, Needs: 20, Free: 3, Growing: "other"}, explain.Remedy{Pod: pod, Pooler: true},
		explain.StepRefused{Room: full, From: 14, Asked: 20}, explain.StepRefused{Room: room, From: 3, Asked: 20}, explain.StepShortened{Room: room, Asked: 20},
		explain.StepRefused{Room: full, From: 14, Asked: 20, InTheWay: &inTheWay}, explain.StepRefused{Room: full, From: 14, Asked: 20, InTheWay: &explain.InTheWay{}},
		explain.Resized{Account: fixture.Orders, Holds: 9, Planned: 4, ForSteps: true}, explain.Overstepped{Room: promised}, explain.Reach{Room: room}, explain.AutoscalersHeld{room, full}, explain.NoneHeld{},
		explain.Outlook{Lacking: 4, Steps: &explain.StepsInTheWay{Member: room.Member, Holds: 44, Replicas: 13}},
		explain.StillShared{Switch: snapshot.Switch{Limit: limit, Floors: 100}}, explain.StillShared{Switch: lack}, explain.StillShared{Switch: lack, Remedy: &inTheWay.Remedy},
		explain.Ways{Ways: demand.Ways{SharedFloor: 52}, Limit: limit}, ways("ONE"), ways("ONE", "TWO"), ways("ONE", "TWO", "THREE"),
	)
	read, err := workload.ClaimKind.Decode([]byte(`{"metadata": {"namespace": "shop", "name": "api"}, "spec": {"budget": "orders", "selector": {"matchLabels": {"app": "api"}}, "pools": []}}`))
	fixture.Equal(t, err, nil)
	claim, overrides := read.Object, explain.Overrides{Workload: api.Ref, Claim: "api"}
	claim.Claim.Err = problem
	reasons = append(reasons,
		explain.ClaimConflict{Workload: api.Ref, Has: "first", Other: "second"}, explain.NothingSelected{Claim: claim}, overrides, explain.InvalidClaim{Claim: claim},
		explain.Leaves{First: api.Ref, More: 2, Budget: fixture.Orders}, explain.SizeHasNoEffect{Workload: api.Ref, Variable: "POOL", Container: "app", Pool: 1},
		explain.NotRouted{}, explain.NotRouted{Cause: problem}, explain.ClaimOverBudget{Reason: doesNotFit}, explain.ClaimShort{Shortage: shortage, Elsewhere: true},
		explain.NoPlannedPods{Owner: api.Ref}, explain.EarlierPodsDoNotFit{Claim: claim.Ref, Limit: limit, Excess: 36}, explain.Superseded{Claim: "api"},
		explain.Unsized{Need: need}, explain.Unsized{Need: need, Replaceable: true},
		explain.UnsizedEvicted{Budget: "reports"}, explain.Granted{Pod: pod.Granted([]workload.Charge{{Account: fixture.Orders, Connections: 5}}, []int{5, 0})},
		explain.EarlierPodInTheWay{Holds: 20, Remedy: inTheWay.Remedy}, explain.ReleaseArriving{Timeout: 10 * time.Second},
		explain.ClaimWaits{Pod: pod}, explain.NoPools{Workloads: 2}, explain.Claimed{Workloads: 1}, explain.Claimed{Workloads: 3, Unplanned: 1, Earlier: 4, Overrides: &overrides},
		explain.Claimed{Workloads: 1, InObserve: []string{"reports"}},
		explain.Claimed{Workloads: 1, Overrides: &overrides, InObserve: []string{"orders", "reports"}, Finding: explain.OverBudget{Limit: limit}},
		explain.Remedy{Pod: unlabelled, Workload: api.Ref, Restart: true},
	)
	for kind := explain.ModeLenient; kind <= explain.EvictionRefused; kind++ {
		reasons = append(reasons, explain.Blocker{Kind: kind, Detail: "DETAIL."})
	}
	return reasons
}

func shared(member *demand.Member) *demand.Member {
	copied := *member
	copied.Shared, copied.Peak.Replicas = true, 18
	return &copied
}

func TestTheWording(t *testing.T) {
	const golden = "testdata/messages.txt"
	var got strings.Builder
	for _, reason := range samples(t) {
		name := reflect.TypeOf(reason).Name()
		if code := explain.Code(reason); code != v1alpha1.ReasonInternalError {
			name += " (" + code + ")"
		}
		fmt.Fprintf(&got, "%s: %s\n", name, explain.Message(reason))
	}
	if *update {
		fixture.Equal(t, os.WriteFile(golden, []byte(got.String()), 0o644), nil)
	}
	want, err := os.ReadFile(golden)
	if diff := cmp.Diff(string(want), got.String()); err != nil || diff != "" {
		t.Errorf("the wording has changed; -update accepts it (%v):\n%s", err, diff)
	}
}
