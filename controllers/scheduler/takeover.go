package scheduler

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/apiserver"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// listPace spreads out the lists of unlabelled pods that no pod waits for.
const listPace = 100 * time.Millisecond

// Run takes over, and then feeds the queues until the term ends. The cache must have been filled.
func (r *Reconciler) Run(ctx context.Context) {
	if r.TakeOver(ctx) != nil {
		return // only the end of the term ends a takeover
	}
	go wait.UntilWithContext(ctx, func(context.Context) {
		if ref, found := r.Cache.AnyUnlisted(); found {
			r.Unlisted.AddAfter(ref, 0)
		}
	}, listPace)
	for {
		r.Dispatch()
		select {
		case <-ctx.Done():
			return
		case <-r.Cache.Changed():
		}
	}
}

// TakeOver fences the previous leader. Its grants name the version of the pod
// that they apply to, so once every gated pod has been touched, each of them
// has either landed, and shows in a fresh list, or never will.
func (r *Reconciler) TakeOver(ctx context.Context) error {
	// One pod whose patches hang or fail must not hold up all others. After this
	// long, the API server has given up on the previous leader's requests too.
	fencing, cancel := context.WithTimeout(ctx, apiserver.RequestTimeout)
	defer cancel()
	_ = retry(fencing, r.touchGatedPods)
	if err := retry(ctx, r.Watcher.RelistPods); err != nil {
		return err
	}
	return retry(ctx, r.listAdopting)
}

// retry repeats a step until it succeeds or ctx ends.
func retry(ctx context.Context, step func(context.Context) error) error {
	return wait.PollUntilContextCancel(ctx, apiserver.RetryPeriod, true, func(ctx context.Context) (bool, error) {
		err := step(ctx)
		if err != nil {
			log.FromContext(ctx).Error(err, "A step of taking over as the leader failed")
		}
		return err == nil, nil
	})
}

func (r *Reconciler) touchGatedPods(ctx context.Context) error {
	var touches errgroup.Group
	touches.SetLimit(16)
	err := r.API.EachGatedPod(ctx, func(pod *workload.Pod) {
		touches.Go(func() error {
			err := client.IgnoreNotFound(r.API.Annotate(ctx, pod, v1alpha1.LeaderAnnotation, r.Identity))
			if apiserver.Denied(err) { // what a policy refuses this leader, it refused the last one
				log.FromContext(ctx).Error(err, "A gated pod cannot be patched", "pod", pod.Key())
				return nil
			}
			return err
		})
	})
	return cmp.Or(touches.Wait(), err)
}

// listAdopting counts the unlabelled pods that the last leader knew of, before their room could be granted.
func (r *Reconciler) listAdopting(ctx context.Context) (err error) {
	for _, name := range r.Cache.BudgetNames() {
		if budget := r.Cache.Budget(name); budget != nil {
			for _, ref := range budget.Unlabelled {
				err = cmp.Or(err, r.Watcher.ListUnlabelled(ctx, ref))
			}
		}
	}
	return err
}
