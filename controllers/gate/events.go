package gate

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/metrics"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch

// The reasons of the events for what the gate did to a pod.
const (
	// ReasonGranted: the pod was started, with these sizes.
	ReasonGranted = "Granted"
	// ReasonResized: the pod was evicted so that its replacement gets another size.
	ReasonResized = "Resized"
)

// newRecorder sends one event at a time, so that events never slow a burst of grants down.
func newRecorder(clientset kubernetes.Interface, scheme *runtime.Scheme) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{LRUCacheSize: 256}))
	broadcaster.StartRecordingToSink(&typedcore.EventSinkImpl{Interface: clientset.CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme, corev1.EventSource{Component: "poolbudget"})
}

func podReference(pod *workload.Pod) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

func (g *Gate) granted(grant *decide.Grant) {
	kind := corev1.EventTypeNormal
	if grant.Unbudgeted != "" {
		kind = corev1.EventTypeWarning
	}
	if grant.Unbudgeted != grant.Pod.Declaration.Budget {
		metrics.Granted(grant.Pod)
	}
	g.events.Event(podReference(grant.Pod), kind, ReasonGranted, bounded.Message(grant.Message()))
}

func (g *Gate) notify(notice decide.Notice) {
	kind := corev1.EventTypeNormal
	switch notice.Reason {
	case decide.ReasonRefused, decide.ReasonBudgetMissing, v1alpha1.ReasonOverBudget, v1alpha1.ReasonInternalError:
		kind = corev1.EventTypeWarning
	}
	g.events.Event(podReference(notice.Pod), kind, notice.Reason, notice.Message)
}
