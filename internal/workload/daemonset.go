package workload

import (
	"maps"
	"slices"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"
)

// +kubebuilder:rbac:groups=apps,resources=daemonsets,verbs=list;watch

var _ = register(Kind{
	Name:          "DaemonSet",
	Restartable:   true,
	Resource:      appsv1.SchemeGroupVersion.WithResource("daemonsets"),
	ReplicasField: "nodes",
	reader: reads(func(set *appsv1.DaemonSet, into *Object) *corev1.PodTemplateSpec {
		strategy := set.Spec.UpdateStrategy
		if into.OnDelete = strategy.Type == appsv1.OnDeleteDaemonSetStrategyType; !into.OnDelete {
			rolling := ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
			into.Surge = ptr.Deref(rolling.MaxSurge, intstr.FromInt32(0))
			into.Unavailable = ptr.Deref(rolling.MaxUnavailable, intstr.FromInt32(1))
		}
		pod := &set.Spec.Template.Spec
		into.Placement = &Placement{
			NodeSelector: pod.NodeSelector,
			Affinity:     ptr.Deref(pod.Affinity, corev1.Affinity{}).NodeAffinity,
			Tolerations:  pod.Tolerations,
			Misplaced:    int(set.Status.NumberMisscheduled),
		}
		if into.Placement.size() > longestPlacement {
			into.Placement = &Placement{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
		}
		into.Selector, into.CopyOf = selectorText(set.Spec.Selector), originalOf(into)
		return &set.Spec.Template
	}, func(set *appsv1.DaemonSet) field.ErrorList {
		rolling := ptr.Deref(set.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		return countOrPercent(rolling.MaxSurge, specPath.Child("updateStrategy", "rollingUpdate", "maxSurge"))
	}),
})

// Placement says which nodes a DaemonSet runs on.
type Placement struct {
	NodeSelector map[string]string    `json:"nodeSelector,omitempty"`
	Affinity     *corev1.NodeAffinity `json:"affinity,omitempty"`
	Tolerations  []corev1.Toleration  `json:"tolerations,omitempty"`
	// Misplaced is the pods that run on other nodes.
	Misplaced int `json:"misplaced,omitempty"`
}

// longestPlacement is in bytes. A DaemonSet with a longer one counts on every node.
const longestPlacement = 16 << 10

func (p *Placement) size() int {
	return (&corev1.PodSpec{NodeSelector: p.NodeSelector, Affinity: &corev1.Affinity{NodeAffinity: p.Affinity}, Tolerations: p.Tolerations}).Size()
}

func (p *Placement) equal(other *Placement) bool {
	return p == other || equality.Semantic.DeepEqual(p, other)
}

// Count is the number of the nodes that should run a pod, or still do.
func (p *Placement) Count(nodes map[string]*Node) int {
	required := nodeaffinity.NewRequiredNodeAffinity(p.NodeSelector, &corev1.Affinity{NodeAffinity: p.Affinity})
	count, closed := 0, 0
	var candidate corev1.Node
	for name, node := range nodes {
		candidate.ObjectMeta = metav1.ObjectMeta{Name: name, Labels: node.Labels}
		if matches, _ := required.Match(&candidate); !matches {
			continue
		}
		switch {
		case p.barredBy(node, corev1.TaintEffectNoExecute):
		case p.barredBy(node, corev1.TaintEffectNoSchedule):
			closed++
		default:
			count++
		}
	}
	// Only a NoSchedule taint lets a misplaced pod stay; the controller deletes the others.
	return count + min(closed, p.Misplaced)
}

func (p *Placement) barredBy(node *Node, effect corev1.TaintEffect) bool {
	_, barred := corehelpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Taints, p.Tolerations,
		func(taint *corev1.Taint) bool { return taint.Effect == effect }, true)
	return barred
}

// Node is what decides whether a DaemonSet runs on a node.
type Node struct {
	Labels map[string]string
	Taints []corev1.Taint
}

// The DaemonSet controller tolerates these, or they pass; a count that followed
// them would make guarantees fall and rise with the nodes' health.
var passingTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable,
	corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure,
	corev1.TaintNodeNetworkUnavailable,
}

// ReadNode reduces a node.
func ReadNode(node *corev1.Node) *Node {
	read := &Node{Labels: node.Labels}
	for _, taint := range node.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.Contains(passingTaints, taint.Key) {
			read.Taints = append(read.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	return read
}

// Equal reports whether the same DaemonSets run on both nodes.
func (n *Node) Equal(other *Node) bool {
	return maps.Equal(n.Labels, other.Labels) && slices.Equal(n.Taints, other.Taints)
}
