package explain

import (
	"fmt"
	"strings"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// The API server passes on only a warning's text, so the plugin knows PoolsShrink and Overrides by these words.
const (
	WillShrink = " will shrink: "
	WinsOver   = " wins over "
)

// Invalid is an object that cannot be used, or with a Budget one that cannot join that.
type Invalid struct {
	Object  fmt.Stringer
	Budget  *demand.Budget
	Problem error
}

func (r Invalid) String() string {
	problem := r.Problem.Error()
	if ref, ok := r.Object.(workload.Ref); ok {
		problem = strings.TrimPrefix(problem, fmt.Sprintf("%s %q: ", ref.Kind, ref.Name)) // a claim's faults name it
	}
	if !strings.HasSuffix(problem, "?") {
		problem += "."
	}
	if r.Budget == nil {
		return fmt.Sprintf("%s: %s", r.Object, problem)
	}
	return fmt.Sprintf("%s cannot join %s: %s", r.Object, r.Budget, problem)
}

// Doubtful is a template whose pools may not be sized as its author means.
type Doubtful struct {
	Workload workload.Ref
	Doubt    string
}

func (r Doubtful) String() string { return r.Workload.String() + ": " + r.Doubt }

// Tolerated is a refusal that the budget's mode turns into a warning.
type Tolerated struct {
	Refusal Reason
	Mode    v1alpha1.Mode
}

func (r Tolerated) String() string {
	return fmt.Sprintf("%s This passes because its mode is %s.", r.Refusal, r.Mode)
}

// Unchecked is a change that passes since it could not be judged.
type Unchecked struct{ Cause error }

func (r Unchecked) String() string {
	return "poolbudget could not check this change: " + r.Cause.Error()
}

// NoSuchBudget is a workload or a pod that names one which does not exist.
type NoSuchBudget BudgetMissing

func (r NoSuchBudget) String() string {
	return fmt.Sprintf("DatabaseBudget %q does not exist. Until it does, each pod waits %s and then starts with its smallest pools.", r.Budget, r.Timeout)
}

// Crowded is a namespace with the most pods that may be at the gate.
type Crowded struct {
	Namespace string
	Pods      int
}

func (r Crowded) String() string {
	return fmt.Sprintf("Namespace %s has %d pods that wait for connections, which is the limit. Delete some, or let them start first.", r.Namespace, r.Pods)
}

// ScalesWhileJoining is a change that would add pods without the label.
type ScalesWhileJoining struct {
	Workload                       workload.Ref
	Limit                          demand.Limit
	PodCost, Needs, Room, Replicas int
}

func (r ScalesWhileJoining) String() string {
	return fmt.Sprintf("%s cannot add replicas while it joins %s: Kubernetes would add them to its old revision, "+
		"whose pods have no label and cannot be made to wait. With those at %d each it could hold %d connections, and there is room for %d. "+
		"Do it in two steps: join with %s %d, and raise that once the rollout has ended.",
		r.Workload, &r.Limit, r.PodCost, r.Needs, r.Room, workload.KindNamed(r.Workload.Kind).ReplicasField, r.Replicas)
}

// LeftWithoutPod is a change that stops all pods, with no room for the first new one.
type LeftWithoutPod struct {
	Workload    workload.Ref
	Limit       demand.Limit
	Needs, Room int
	// RollingHelps and InjectingHelps are set for the further ways out.
	RollingHelps, InjectingHelps bool
}

func (r LeftWithoutPod) String() string {
	ways := count(r.Needs-r.Room, "connection") + " more there"
	if r.RollingHelps {
		ways += ", or the strategy RollingUpdate"
	}
	if r.InjectingHelps {
		ways += ", or a driver or an env through which the operator can keep the pool at its present size meanwhile"
	}
	return fmt.Sprintf("%s would be left with no pod: it stops its pods before it starts one, that one needs %s of %s, "+
		"and there is room for %d until other workloads' pods have been replaced. It would pass with %s.", r.Workload, count(r.Needs, "connection"), &r.Limit, r.Room, ways)
}

// BreaksWorkload is a spec of a budget under which a workload's new pods cannot start.
type BreaksWorkload struct {
	Budget   *demand.Budget
	Workload workload.Ref
	Problem  error
	// InUse is set when the spec takes away something that the workload names.
	InUse bool
}

func (r BreaksWorkload) String() string {
	text := fmt.Sprintf("With this spec of %s, new pods of %s cannot start: %v.", r.Budget, r.Workload, r.Problem)
	if r.InUse {
		text += " Change the workload first."
	}
	return text
}

// BelowFloors is a spec of a budget that the floors do not fit.
type BelowFloors struct{ First DoesNotFit }

func (r BelowFloors) String() string {
	return fmt.Sprintf("%s. Running pods stay, but nothing can grow. %s", floorsAbove(&r.First.Limit), r.First)
}

// PoolsShrink is a change after which other pools are planned smaller.
type PoolsShrink struct {
	Budget *demand.Budget
	First  []Shrink
	More   int
}

// Shrink is one such pool.
type Shrink struct {
	Workload workload.Ref
	// User is set for a pooler's.
	User     string
	From, To int
}

func (r PoolsShrink) String() string {
	var pools []string
	for _, pool := range r.First {
		name := pool.Workload.String()
		if pool.User != "" {
			name = fmt.Sprintf("user %q of %s", pool.User, name)
		}
		pools = append(pools, fmt.Sprintf("%s from %d to %d", name, pool.From, pool.To))
	}
	if r.More > 0 {
		pools = append(pools, "and "+count(r.More, "more pool"))
	}
	return fmt.Sprintf("Pools in %s"+WillShrink+"%s.", r.Budget, strings.Join(pools, ", "))
}

// PodsWillWait is a change whose guarantee must wait for room.
type PodsWillWait struct{ Shortage Shortage }

func (r PodsWillWait) String() string { return "Some pods will wait: " + r.Shortage.String() }

// PodWillWait is a pod of no workload that is larger than the floors leave room for.
type PodWillWait struct {
	Needs int
	Limit demand.Limit
}

func (r PodWillWait) String() string {
	return fmt.Sprintf("The pod will wait: it needs %d connections, and the floors leave %d of %s. Give its pool a reserve.", r.Needs, max(0, r.Limit.Capacity-r.Limit.Floor), &r.Limit)
}

// DeadlineAtGate is a Job whose pods may wait, while its deadline runs.
type DeadlineAtGate struct {
	Member *demand.Member
	// Reserve is the one that it may queue in, if that is why.
	Reserve string
}

func (r DeadlineAtGate) String() string {
	waits := "wait for their connections"
	if r.Reserve != "" {
		waits = fmt.Sprintf("queue in reserve %q", r.Reserve)
	}
	return fmt.Sprintf("%s may fail before it starts: its activeDeadlineSeconds of %d run while its pods %s. Move that field into the pod template, where it counts from each pod's start.",
		r.Member.Ref, r.Member.Peak.Deadline, waits)
}

// ReserveTooSmall is a workload whose pods keep running, and do not all fit their reserve.
type ReserveTooSmall struct {
	Member   *demand.Member
	Request  *demand.Request
	Capacity int
}

func (r ReserveTooSmall) String() string {
	peak := r.Member.Guaranteed()
	if r.Request.Greatest > peak.Pods {
		peak = r.Member.Peak
	}
	return fmt.Sprintf("Some pods will wait for good, and a rollout may never finish: %s needs %d connections of %s (%s × %d: %s), which has %d. Raise the reserve, or take the pool out of it.",
		r.Member.Ref, peak.Pods*r.Request.FloorCost(), r.Request.Account.Describe(), count(peak.Pods, "pod"), r.Request.FloorCost(), peak, r.Capacity)
}
