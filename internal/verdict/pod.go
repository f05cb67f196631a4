package verdict

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/inject"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/workload"
)

var errNodeName = errors.New("spec.nodeName bypasses the scheduler, so the pod could not wait for its connections; select the node with nodeSelector kubernetes.io/hostname instead")

// Injection is what a new pod is given.
type Injection struct {
	// Declared is set when its declaration can be used.
	Declared bool
	// Gate is set when the pod must wait for a grant.
	Gate bool
	// Targets are the pools to size.
	Targets []inject.Target
}

// Pod judges a new pod. It counts nothing, so any replica can answer, any number of times.
func Pod(pod *corev1.Pod, budgets Budgets) (Injection, Verdict) {
	var v Verdict
	declaration := workload.DeclareOnPod(&pod.ObjectMeta)
	if declaration == nil {
		return Injection{}, v
	}
	name := workload.Ref{Kind: "Pod", Namespace: pod.Namespace, Name: cmp.Or(pod.Name, pod.GenerateName)}
	pools := workload.PoolsToInject(pod.Annotations)
	if err := checkPod(pod, declaration, pools); err != nil {
		v.refuseOrWarn(budgets(declaration.Budget), explain.ReasonInvalid, explain.Invalid{Object: name, Problem: err})
		return Injection{}, v
	}

	injection := Injection{Declared: true, Targets: injectedTargets(declaration, pools, budgets)}
	for _, budget := range declaration.Budgets {
		b := budgets(budget)
		switch {
		case !injects(b):
		case pod.Spec.NodeName == "":
			injection.Gate = true
		case b != nil:
			v.refuseOrWarn(b, explain.ReasonInvalid, explain.Invalid{Object: name, Budget: b, Problem: errNodeName})
		}
		if b == nil {
			v.warnOfMissing(budget)
		}
	}
	return injection, v
}

// MaxWaitingPods is the most pods of one namespace at the gate, which bounds the memory that they take.
const MaxWaitingPods = 5000

// Crowded refuses a pod in a namespace that has MaxWaitingPods at the gate.
func Crowded(pod *workload.Pod, budgets Budgets) (v Verdict) {
	v.refuseOrWarn(budgets(pod.Declaration.Budget), explain.ReasonInvalid, explain.Crowded{Namespace: pod.Namespace, Pods: MaxWaitingPods})
	return v
}

// Unplanned judges a pod whose owner never came before admission. A large one may wait, as for a budget that is about to grow.
func Unplanned(c *cache.Cache, pod *workload.Pod) (v Verdict) {
	for _, name := range pod.Declaration.Budgets {
		b, member := c.Budget(name), c.Resolve(pod.Owner, pod.Declaration, name)
		switch {
		case b == nil || member.NamespaceDenied: // it waits, and its events say why
		case member.Problem != nil:
			v.refuseOrWarn(b, explain.ReasonInvalid, explain.Invalid{Object: pod.Owner, Budget: b, Problem: member.Problem})
		case pod.StandIn() == nil:
			for _, limit := range b.Limits(c.Input(name).Members) {
				if request := limit.RequestOf(member); request != nil && request.FloorCost() > limit.Capacity-limit.Floor {
					v.warnIfEnforced(b, explain.PodWillWait{Needs: request.FloorCost(), Limit: limit})
				}
			}
		}
	}
	return v
}

// checkPod leaves the timeouts out: a change to a budget must never make a workload's pods invalid.
func checkPod(pod *corev1.Pod, declaration *workload.Declaration, pools []poolspec.Pool) error {
	if declaration.Err != nil || inject.Injected(&pod.Spec) {
		return declaration.Err
	}
	if err := inject.CheckPod(pools, &pod.Spec); err != nil && !errors.As(err, new(inject.EnvFromError)) {
		return declaration.Fault(v1alpha1.PoolsAnnotation, err)
	}
	return nil
}

func injectedTargets(declaration *workload.Declaration, pools []poolspec.Pool, budgets Budgets) []inject.Target {
	return slices.DeleteFunc(targetsOf(declaration, pools, budgets), func(target inject.Target) bool {
		return !injects(budgets(declaration.BudgetOf(target.Pool)))
	})
}
