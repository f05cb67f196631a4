package workload

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/poolspec"
)

// LostAfter is how long past its grace period a pod still counts. By then its
// node is lost, and waiting longer would block the replacement for nothing.
const LostAfter = 30 * time.Second

// BarePodKind is the Owner kind of a pod that no controller owns.
const BarePodKind = "Pod"

// Pod is a pod that holds connections, or waits for them. It is never changed once read.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	Version         Version
	Owner           Ref
	// Declaration is nil for a pod from before its workload joined a budget.
	Declaration *Declaration
	// Labels are kept only where a template may not show them: with no declaration or a claim's, or under an unknown kind of owner.
	Labels Labels

	// Grant is empty for a pod that waits, or that started without one.
	Grant []Charge
	// Wanted is what the grant would add up to, had the operator not made it smaller; else 0.
	Wanted int
	// Borrowed is the part of a pooler pod's grant that is on loan.
	Borrowed int
	// Sizes are those of the declaration's pools; 0 where none was injected.
	Sizes []int
	// Unsized are the indices of a gated pod's pools that were in Observe when it was created, and that no grant can size.
	Unsized []int
	// IP is its primary address, and OtherIP that of the other family on a dual-stack network.
	IP, OtherIP string

	// Created and Changed are in Unix seconds; Changed is its deletion, or the last change of any condition.
	Created, Changed int64
	// Seen is when this operator first saw the pod.
	Seen time.Time
	// Deadline is the end of the grace period of a terminating pod.
	Deadline time.Time

	Gated, Ready, HostNetwork bool
	// Queued is set while another scheduling gate holds it too. It asks for nothing until that is open.
	Queued bool
	// Unlabelled is set for a pod that has no declaration of its own, even under a claim.
	Unlabelled bool
	// Started is set once any of its containers, init containers aside, has run.
	Started bool
	// Stopped is set once its containers have ended for good.
	Stopped bool
	// Evicted is set while an eviction, anyone's, ends it.
	Evicted bool
	// Batch is set for a pod that runs to completion, and would lose its work if evicted.
	Batch bool
}

func (p *Pod) String() string { return "Pod " + p.Key() }

// Key is the pod as Kubernetes' logs name it.
func (p *Pod) Key() string { return p.Namespace + "/" + p.Name }

// Terminating reports whether the pod has been deleted and is draining.
func (p *Pod) Terminating() bool { return !p.Deadline.IsZero() }

// Waiting reports whether the pod needs a grant.
func (p *Pod) Waiting() bool { return p.Gated && !p.Queued && !p.Terminating() && !p.Stopped }

// Replaceable reports whether an eviction only makes way for another pod. A Job takes it for a failure, and nothing replaces a bare pod.
func (p *Pod) Replaceable() bool { return !p.Batch && p.Owner.Kind != BarePodKind }

// Older orders pods by age.
func (p *Pod) Older(other *Pod) int {
	return cmp.Or(cmp.Compare(p.Created, other.Created), p.Seen.Compare(other.Seen), cmp.Compare(p.Name, other.Name))
}

// Granted is the pod as it is once the patch with this grant has landed.
func (p *Pod) Granted(grant []Charge, sizes []int) *Pod {
	granted := *p
	granted.Gated, granted.Unsized, granted.Grant, granted.Sizes = false, nil, grant, sizes
	return &granted
}

// ReadPod reduces a pod.
func ReadPod(pod *corev1.Pod) *Pod {
	read := &Pod{
		Namespace:   pod.Namespace,
		Name:        pod.Name,
		UID:         pod.UID,
		Version:     ParseVersion(pod.ResourceVersion),
		Owner:       controllerOf(pod),
		Declaration: DeclareOnPod(&pod.ObjectMeta),
		IP:          pod.Status.PodIP,
		HostNetwork: pod.Spec.HostNetwork,
		Created:     pod.CreationTimestamp.Unix(),
		Changed:     pod.CreationTimestamp.Unix(),
		Gated:       HasGate(&pod.Spec),
		Started:     slices.ContainsFunc(pod.Status.ContainerStatuses, hasRun),
		Stopped:     pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed,
		Batch:       pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure,
	}
	read.Queued = read.Gated && len(pod.Spec.SchedulingGates) > 1
	if read.Owner.IsZero() {
		read.Owner = Ref{BarePodKind, pod.Namespace, cmp.Or(pod.GenerateName, pod.Name)}
	}
	if read.Unlabelled = read.Declaration == nil; read.Unlabelled || read.Declaration.Claim != "" || !read.Owner.Known() {
		read.Labels = ReadLabels(pod.Labels)
	}
	if len(pod.Status.PodIPs) > 1 {
		read.OtherIP = pod.Status.PodIPs[1].IP
	}
	if pod.DeletionTimestamp != nil {
		read.Deadline = pod.DeletionTimestamp.Time
		if grace := pod.DeletionGracePeriodSeconds; grace != nil {
			read.Changed = max(read.Changed, read.Deadline.Unix()-*grace)
		}
		_, read.Evicted = pod.Annotations[v1alpha1.EvictedAnnotation]
	}
	for _, condition := range pod.Status.Conditions {
		read.Changed = max(read.Changed, condition.LastTransitionTime.Unix())
		if condition.Status == corev1.ConditionTrue {
			read.Ready = read.Ready || condition.Type == corev1.PodReady
			read.Evicted = read.Evicted || condition.Type == corev1.DisruptionTarget && read.Terminating()
		}
	}
	if read.Declaration != nil && !read.Gated {
		read.Grant, read.Wanted, read.Borrowed = readGrant(&pod.ObjectMeta)
		for index := range read.Declaration.Pools {
			size, _ := strconv.Atoi(pod.Annotations[v1alpha1.SizeAnnotation(index)])
			read.Sizes = append(read.Sizes, min(max(0, size), poolspec.MaxPodConnections))
		}
	}
	if read.Declaration != nil && read.Gated && len(read.Declaration.Budgets) > 1 {
		read.Unsized = unsizedPools(read.Declaration, pod.Annotations)
	}
	return read
}

func hasRun(container corev1.ContainerStatus) bool {
	return container.State.Running != nil || container.State.Terminated != nil || container.LastTerminationState.Terminated != nil
}

// HasGate reports whether the pod carries poolbudget's scheduling gate.
func HasGate(spec *corev1.PodSpec) bool {
	return slices.Contains(spec.SchedulingGates, corev1.PodSchedulingGate{Name: v1alpha1.SchedulingGate})
}

// BelongsTo reports whether an unlabelled pod is the workload's. Selectors
// overlap, and its ReplicaSet is not kept, but that is named after the workload.
func (p *Pod) BelongsTo(workload Ref) bool {
	if rollout, found := rolloutOfExperiment(p.Owner); p.Owner == workload || found && rollout == workload {
		return true
	}
	hash, prefixed := strings.CutPrefix(p.Owner.Name, workload.Name+"-")
	return p.Owner.Kind == replicaSetKind.Name && workload.Traits().Runs != "" && prefixed && !strings.Contains(hash, "-")
}

// StandIn is the workload that a pod with max-pods makes of an owner whose kind is unknown; else nil.
func (p *Pod) StandIn() *Object {
	if p.Declaration == nil || p.Declaration.MaxPods == 0 || p.Owner.Known() {
		return nil
	}
	return &Object{Ref: p.Owner, Created: p.Created, Declaration: p.Declaration}
}

// Under is the pod with the declaration that its successor would get from the first of these claims, if there is any.
func (p *Pod) Under(claims []*Object) *Pod {
	if len(claims) == 0 {
		return p
	}
	claimed := *p
	claimed.Declaration = claims[0].Declaration
	return &claimed
}

// ManifestOf takes a running pod for its owner's template.
func ManifestOf(pod *corev1.Pod) Manifest {
	read, template := ReadPod(pod), &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	template.Spec.NodeName = ""
	object := &Object{Ref: read.Owner, Labels: read.Labels}
	if read.Declaration != nil && read.Declaration.Claim == "" {
		object.Declaration = read.Declaration
	}
	return Manifest{object, template}
}
