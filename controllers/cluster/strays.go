package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Survey finds a workload's strays: its pods that carry no budget label,
// because they are older than its joining. If it has any, they are watched
// until none has been left for a minute, or ctx ends.
func (c *Cache) Survey(ctx context.Context, ref workload.Ref) error {
	var text string
	c.With(func(index *demand.Index) {
		if !index.Surveyed(ref) {
			text = index.Memberships(ref)[0].Selector + ",!" + v1alpha1.BudgetLabel
		}
	})
	if text == "" {
		return nil
	}
	selector, err := labels.Parse(text)
	if err != nil {
		c.update(func() { c.index.SetStrays(ref, nil) })
		return nil //nolint:nilerr // It selects nothing, for its controller either.
	}
	options := []client.ListOption{client.InNamespace(ref.Namespace), client.MatchingLabelsSelector{Selector: selector}}

	// Strays have run for a while, so the API server's own cache is fresh enough.
	var pods corev1.PodList
	if err := c.client.List(ctx, &pods, append(options, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})...); err != nil {
		return fmt.Errorf("list the unlabelled pods of %s: %w", ref, err)
	}
	strays := map[types.UID]*workload.Pod{}
	for i := range pods.Items {
		if pod := readStray(&pods.Items[i], ref); pod != nil {
			strays[pod.UID] = pod
		}
	}
	c.update(func() {
		c.index.SetStrays(ref, slices.Collect(maps.Values(strays)))
		if len(strays) > 0 {
			c.watchStrays(ctx, ref, options, strays)
		}
	})
	return nil
}

// AwaitSurvey is for admission, which any replica answers: it surveys a workload that the leader alone may have.
func (c *Cache) AwaitSurvey(ctx context.Context, ref workload.Ref) {
	var surveyed bool
	if c.With(func(index *demand.Index) { surveyed = index.Surveyed(ref) }); surveyed {
		return
	}
	go func() { _ = c.Survey(context.WithoutCancel(ctx), ref) }() // its watch outlives the request
	_ = c.Await(ctx, func(index *demand.Index) bool { return index.Surveyed(ref) })
}

func readStray(object *corev1.Pod, of workload.Ref) *workload.Pod {
	if pod := workload.ReadPod(object); pod.BelongsTo(of) && !pod.Stopped {
		pod.Gated = false // a gate without the label is not this operator's to open
		return pod
	}
	return nil
}

// watchStrays is called under the lock.
func (c *Cache) watchStrays(ctx context.Context, ref workload.Ref, options []client.ListOption, strays map[types.UID]*workload.Pod) {
	if stop := c.surveys[ref]; stop != nil {
		stop()
	}
	ctx, stop := context.WithCancel(ctx)
	c.surveys[ref] = stop

	lastSeen := time.Now()
	publish := func() {
		if lastSeen = time.Now(); ctx.Err() == nil {
			c.index.SetStrays(ref, slices.Collect(maps.Values(strays)))
		}
	}
	f := c.newFeed(feed{
		kind: "stray Pod", list: &corev1.PodList{}, options: options,
		reduce: func(object client.Object) func() {
			pod := readStray(object.(*corev1.Pod), ref)
			if pod == nil {
				return nil
			}
			return func() { strays[pod.UID] = pod; publish() }
		},
		forget: func(_ types.NamespacedName, uid types.UID, _ workload.Version) { delete(strays, uid); publish() },
	})
	for uid, pod := range strays {
		f.kept[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = uid
	}
	f.run(ctx)

	// An old ReplicaSet may be between losing a pod and creating the next.
	const quiet = time.Minute
	go wait.UntilWithContext(ctx, func(context.Context) {
		c.With(func(index *demand.Index) {
			if ctx.Err() == nil && (len(index.Memberships(ref)) == 0 || len(strays) == 0 && time.Since(lastSeen) > quiet) {
				stop()
				delete(c.surveys, ref)
			}
		})
	}, quiet/4)
}
