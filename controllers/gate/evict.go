package gate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/metrics"
)

// +kubebuilder:rbac:groups="",resources=pods/eviction,verbs=create

func (g *Gate) evict(ctx context.Context, eviction decide.Eviction) {
	pod := eviction.Pod
	err := g.lease.Check()
	if err == nil {
		preconditions := &metav1.Preconditions{UID: &pod.UID}
		err = g.clientset.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
			Body(&policyv1.Eviction{
				ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
				DeleteOptions: &metav1.DeleteOptions{Preconditions: preconditions},
			}).Timeout(requestTimeout).MaxRetries(0).Do(ctx).Error()
	}
	if err == nil {
		metrics.Evicted(eviction.Budget)
		g.events.Event(podReference(pod), corev1.EventTypeNormal, ReasonResized, eviction.Message)
		return
	}
	reason := refusalOf(err)
	if reason == "" {
		log.FromContext(ctx).Error(err, "Evicting a pod failed", "pod", pod.String())
	}
	g.tell(eviction.Budget, func(d *decide.Decider) { d.EvictionRefused(eviction, reason, time.Now()) })
}

// refusalOf says why the API server will not evict a pod; empty if the request merely failed.
func refusalOf(err error) string {
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return fmt.Sprintf("its PodDisruptionBudget does not allow it (%s)", strings.TrimSuffix(cause.Message, "."))
	}
	var status apierrors.APIStatus
	if errors.As(err, &status) && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && !apierrors.IsTimeout(err) {
		return fmt.Sprintf("the API server refuses it (%.200s)", strings.TrimSuffix(status.Status().Message, "."))
	}
	return ""
}
