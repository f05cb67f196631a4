package gate

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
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
	// One pod whose patches hang or fail must not hold up all others. After this
	// long, the API server has given up on the previous leader's requests too.
	fencing, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_ = insist(fencing, g.touchGatedPods)
	if err := insist(ctx, g.cache.RelistPods); err != nil {
		return err
	}
	return insist(ctx, g.surveyAdopting)
}

// insist repeats a step until it succeeds or ctx ends.
func insist(ctx context.Context, step func(context.Context) error) error {
	return wait.PollUntilContextCancel(ctx, RetryPeriod, true, func(ctx context.Context) (bool, error) {
		err := step(ctx)
		if err != nil {
			log.FromContext(ctx).Error(err, "A step of taking over as the leader failed")
		}
		return err == nil, nil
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
	if denied(err) { // what a policy refuses this leader, it refused the last one
		log.FromContext(ctx).Error(err, "A gated pod cannot be patched", "pod", namespace+"/"+name)
		return nil
	}
	if err != nil {
		return fmt.Errorf("touch pod %s/%s: %w", namespace, name, err)
	}
	return nil
}
