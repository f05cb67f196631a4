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
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/disruption"
	"github.com/poolbudget/poolbudget/internal/metrics"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// +kubebuilder:rbac:groups="",resources=pods/eviction,verbs=create
// +kubebuilder:rbac:groups="",resources=pods,verbs=delete
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list

func (g *Gate) evict(ctx context.Context, eviction decide.Eviction) {
	pod := eviction.Pod
	err := g.lease.Check()
	if err == nil {
		preconditions := &metav1.Preconditions{UID: &pod.UID}
		err = g.clientset.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
			Body(&policyv1.Eviction{
				ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Labels: map[string]string{v1alpha1.BudgetLabel: eviction.Budget}}, // the admission policy asks for it
				DeleteOptions: &metav1.DeleteOptions{Preconditions: preconditions},
			}).Timeout(requestTimeout).MaxRetries(0).Do(ctx).Error()
	}
	if apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) {
		err = g.deleteDespiteGated(ctx, pod, err)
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

// deleteDespiteGated deletes a pod whose disruption budget only gated pods have used up. Else it returns the refusal.
func (g *Gate) deleteDespiteGated(ctx context.Context, pod *workload.Pod, refusal error) error {
	var gated bool
	g.cache.With(func(index *demand.Index) { gated = index.WaitingIn(pod.Namespace) > 0 })
	if !gated {
		return refusal
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if allowed, err := g.allowedWithoutGated(ctx, pod); !allowed {
		if err != nil {
			log.FromContext(ctx).Error(err, "Reading a disruption budget failed", "pod", pod.String())
		}
		return refusal
	}
	// The next leader knows it by this, as it knows an evicted pod by its condition.
	mark := podPatch{Metadata: patchMetadata{UID: pod.UID, Annotations: map[string]string{v1alpha1.EvictedAnnotation: "true"}}}
	if err := g.patchPod(ctx, pod.Namespace, pod.Name, mark); err != nil {
		return err
	}
	return g.clientset.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}})
}

// allowedWithoutGated reads from the API server, as an eviction would.
func (g *Gate) allowedWithoutGated(ctx context.Context, pod *workload.Pod) (bool, error) {
	pods := g.clientset.CoreV1().Pods(pod.Namespace)
	found, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + pod.Name})
	if err != nil || len(found.Items) == 0 {
		return false, err
	}
	victim := &found.Items[0]
	budgets, err := g.clientset.PolicyV1().PodDisruptionBudgets(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	// The API server has answered for exactly one.
	for i := range budgets.Items {
		selector, err := metav1.LabelSelectorAsSelector(budgets.Items[i].Spec.Selector)
		if err != nil || !selector.Matches(labels.Set(victim.Labels)) {
			continue
		}
		selected, err := pods.List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
		return err == nil && disruption.AllowsWithoutGated(&budgets.Items[i], selected.Items, victim), err
	}
	return false, nil
}

// refusalOf says why the API server will not evict a pod; empty if the request merely failed.
func refusalOf(err error) string {
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return fmt.Sprintf("its PodDisruptionBudget does not allow it (%.400s)", strings.TrimSuffix(cause.Message, "."))
	}
	var status apierrors.APIStatus
	if errors.As(err, &status) && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && !apierrors.IsTimeout(err) {
		return fmt.Sprintf("the API server refuses it (%.200s)", strings.TrimSuffix(status.Status().Message, "."))
	}
	return ""
}
