package explain

import (
	"fmt"
	"strings"

	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Resized is a pod that is evicted so that its replacement gets another size.
type Resized struct {
	Account        workload.Account
	Holds, Planned int
	// Lacking is the room that the guarantees lack. With none, the pod grows back, holds the autoscalers' room, or resize is Always.
	Lacking             int
	GrowsBack, ForSteps bool
}

func (r Resized) String() string {
	why := "resize is Always"
	switch {
	case r.Lacking > 0:
		why = fmt.Sprintf("the guarantees lack %d", r.Lacking)
	case r.ForSteps:
		why = "the autoscalers need the rest"
	case r.GrowsBack:
		why = "the room that it was made smaller for is back"
	}
	return fmt.Sprintf("Evicted to change its size: it holds %d connections of %s, the plan gives it %d, and %s.", r.Holds, r.Account.Describe(), r.Planned, why)
}

// Blocker is why a pod cannot be evicted.
type Blocker struct {
	Kind BlockerKind
	// Detail is the mode, the pods of a guarantee, the pod that is stuck, or the API server's words.
	Detail string
}

// BlockerKind is ordered: first none, then one that passes, then those that last.
type BlockerKind int

// The kinds of blocker.
const (
	NotBlocked BlockerKind = iota
	WorkloadChanging
	ModeLenient
	ResizeNever
	PoolerPod
	Unlabelled
	RunsToCompletion
	NoController
	NotPlanned
	BeyondGuarantee
	PodsMissing
	ReplacementCouldNotStart
	LastEvictionUnreplaced
	RolloutWaits
	SiblingNotReady
	OnlyReadyPod
	OnlyReadyPodOfRevision
	DisruptionBudget
	EvictionRefused
)

var blockers = map[BlockerKind]string{
	ModeLenient:              "mode is $",
	ResizeNever:              "resize is Never",
	PoolerPod:                "it is a pooler's, whose clients would be cut off",
	Unlabelled:               "it is from before its workload joined, and no rollout is replacing it",
	RunsToCompletion:         "it runs to completion, and would lose its work",
	NoController:             "no controller would replace it",
	NotPlanned:               "the plan counts no pods for its owner, so nothing would replace it",
	BeyondGuarantee:          "it is beyond its workload's guarantee of $",
	PodsMissing:              "its workload has fewer pods than it wants, so a replacement may not be created",
	ReplacementCouldNotStart: "its replacement could not start",
	LastEvictionUnreplaced:   "the last pod evicted from its workload has no ready replacement",
	RolloutWaits:             "its workload is in the middle of a rollout, which waits for the room that it holds",
	SiblingNotReady:          "$ of the same workload is not ready",
	OnlyReadyPod:             "it is its workload's only ready pod",
	OnlyReadyPodOfRevision:   "it is its revision's only ready pod",
	DisruptionBudget:         "its PodDisruptionBudget does not allow it ($)",
	EvictionRefused:          "the API server refuses it ($)",
}

// Lasts reports whether the blocker will not end by itself.
func (b Blocker) Lasts() bool { return b.Kind > WorkloadChanging }

func (b Blocker) String() string {
	return strings.Replace(blockers[b.Kind], "$", bounded.Text(strings.TrimSuffix(b.Detail, "."), 400), 1)
}

// Outlook says how a limit that lacks room will get it.
type Outlook struct {
	// Lacking is the room that will still lack once all leaving pods have gone.
	Lacking int
	// Evictions is set when so many will make it. Else an autoscaler or a pod is in the way, or an unfinished rollout, or nothing that can be named.
	Evictions int
	Steps     *StepsInTheWay
	InTheWay  *InTheWay
	Rollout   *UnfinishedRollout
	// Stalled is set when it takes a person.
	Stalled bool
	// Observing is set in Observe, where a pod's replacement would hold just as much.
	Observing bool
}

// InTheWay is a pod above its planned size that the operator cannot evict.
type InTheWay struct {
	Holds, Planned int
	Blocker        Blocker
	Remedy
}

func (p InTheWay) String() string {
	return fmt.Sprintf("%s holds %d where the plan gives it %d, and cannot be evicted: %s. %s", p.Pod, p.Holds, p.Planned, p.Blocker, p.Remedy)
}

// UnfinishedRollout keeps a workload's guarantee at its former floor.
type UnfinishedRollout struct {
	Workload workload.Ref
	Floor    int
	// ScaledFrom is set if it waits for a scale-up, which the overdraft holds back.
	ScaledFrom int
}

// Namespace is that of what the outlook names; empty if it names nothing.
func (o Outlook) Namespace() string {
	switch {
	case o.Evictions > 0:
	case o.Steps != nil:
		return o.Steps.Member.Namespace
	case o.InTheWay != nil:
		return o.InTheWay.Pod.Namespace
	case o.Rollout != nil:
		return o.Rollout.Workload.Namespace
	}
	return ""
}

func (o Outlook) String() string {
	lacks := fmt.Sprintf("%d more must come free", o.Lacking)
	switch pod := o.InTheWay; {
	case o.Lacking == 0:
		return "The room comes from pods that are draining, shrinking or being rolled out."
	case o.Observing:
		return lacks + ". In Observe, pods keep their own sizes and count at max: they get the planned sizes only in Warn or Enforce."
	case o.Evictions > 0:
		return fmt.Sprintf("%s: the operator evicts %s above the planned size, one at a time, as disruption budgets allow.", lacks, count(o.Evictions, "pod"))
	case o.Steps != nil:
		return fmt.Sprintf("%s. %s", lacks, o.Steps)
	case pod != nil:
		return fmt.Sprintf("%s. %s", lacks, pod)
	case o.Rollout == nil:
		return lacks + ", and no further pod is above its planned size: scale a workload down, or raise the capacity."
	}
	text := fmt.Sprintf("%s: %s keeps its former floor of %d until its rollout ends.", lacks, o.Rollout.Workload, o.Rollout.Floor)
	if o.Stalled && o.Rollout.ScaledFrom > 0 {
		text += " That rollout waits for a scale-up, which waits for room. Scale it back: " + scaling(o.Rollout.Workload, o.Rollout.ScaledFrom)
	} else if o.Stalled {
		text += " That rollout has stopped: fix it, or undo it."
	}
	return text
}

// Remedy is how a person can have a pod replaced.
type Remedy struct {
	Pod      *workload.Pod
	Workload workload.Ref
	// Outdated is a pod at the gate that must go first, or nil.
	Outdated *workload.Pod
	// Restart is set when a rollout would do it, and Partitioned when the pod would come back as it is.
	Restart, Partitioned bool
	// Pooler is set for the pod of a pooler that is only counted.
	Pooler bool
	// JoinsByRollout is set when the successor of a pod without the label would lack it too.
	JoinsByRollout bool
}

func (r Remedy) String() string {
	switch {
	case r.Outdated != nil:
		return fmt.Sprintf("First remove %s, which is left from an earlier revision and holds up its workload: %s", r.Outdated, removal(r.Outdated))
	case r.Pooler:
		return fmt.Sprintf("Run RECONNECT on its console, if the budget reads that. Or replace it: kubectl -n %s delete pod %s", r.Pod.Namespace, r.Pod.Name)
	case r.Pod.Declaration == nil && r.JoinsByRollout && r.Partitioned:
		return fmt.Sprintf("Let the rollout of %s finish: lower its partition, or scale it down.", r.Workload)
	case r.Pod.Declaration == nil && r.JoinsByRollout:
		return fmt.Sprintf("Let the rollout of %s finish: resume it, or take back a scale-up. Or do without the pod: %s", r.Workload, removal(r.Pod))
	case r.Pod.Batch:
		return "Wait for it to finish, or delete it: " + removal(r.Pod)
	case r.Restart:
		return fmt.Sprintf("Replace it: kubectl -n %s rollout restart %s/%s", r.Workload.Namespace, strings.ToLower(r.Workload.Kind), r.Workload.Name)
	}
	return fmt.Sprintf("Replace it: kubectl -n %s delete pod %s", r.Pod.Namespace, r.Pod.Name)
}

// removal is the command after which no pod like this one comes back. A Job would make another, and so would an unlabelled ReplicaSet.
func removal(pod *workload.Pod) string {
	kind, name := "pod", pod.Name
	if owner := pod.Owner.Traits(); pod.Owner.Known() && (owner.Batch || pod.Declaration == nil && !owner.Restartable) {
		kind, name = strings.ToLower(owner.Name), pod.Owner.Name
	}
	return fmt.Sprintf("kubectl -n %s delete %s %s", pod.Namespace, kind, name)
}
