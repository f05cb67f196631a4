package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// takeOver fences the previous leader. Its grants name the version of the pod
// that they apply to, so once every gated pod has been touched, each of them
// has either landed, and shows in a fresh list, or never will.
func (g *Gate) takeOver(ctx context.Context) error {
	select {
	case <-g.cache.Synced():
	case <-ctx.Done():
		return ctx.Err()
	}
	return wait.PollUntilContextCancel(ctx, RetryPeriod, true, func(ctx context.Context) (bool, error) {
		for _, step := range []func(context.Context) error{g.touchGatedPods, g.cache.RelistPods, g.surveyAdopting} {
			if err := step(ctx); err != nil {
				log.FromContext(ctx).Error(err, "Taking over as the leader failed; trying again")
				return false, nil
			}
		}
		return true, nil
	})
}

func (g *Gate) touchGatedPods(ctx context.Context) error {
	var touches errgroup.Group
	touches.SetLimit(16)
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return g.clientset.CoreV1().Pods("").List(ctx, options)
	})
	unscheduled := metav1.ListOptions{LabelSelector: v1alpha1.BudgetLabel, FieldSelector: "spec.nodeName="}
	err := pages.EachListItem(ctx, unscheduled, func(object runtime.Object) error {
		if pod := object.(*corev1.Pod); workload.HasGate(&pod.Spec) {
			touches.Go(func() error { return g.touch(ctx, pod.Namespace, pod.Name) })
		}
		return nil
	})
	return cmp.Or(touches.Wait(), err)
}

func (g *Gate) touch(ctx context.Context, namespace, name string) error {
	err := client.IgnoreNotFound(g.patchPod(ctx, namespace, name, podPatch{
		Metadata: patchMetadata{Annotations: map[string]string{v1alpha1.LeaderAnnotation: g.lease.Identity()}},
	}))
	// What a policy refuses this leader it refused the last one, and one such pod must not hold up all others.
	var refusal apierrors.APIStatus
	if errors.As(err, &refusal) && !apierrors.IsTooManyRequests(err) && !apierrors.IsServerTimeout(err) && !apierrors.IsTimeout(err) {
		log.FromContext(ctx).Error(err, "A gated pod cannot be patched", "pod", namespace+"/"+name)
		return nil
	}
	if err != nil {
		return fmt.Errorf("touch pod %s/%s: %w", namespace, name, err)
	}
	return nil
}
