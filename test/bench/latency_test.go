package bench

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

const (
	rounds    = 5
	burstPods = 500
)

// stage is an arm with one budget of so many workloads.
type stage struct {
	*arm
	workloads int
	// large is the one workload whose pods are created.
	large *appsv1.ReplicaSet
}

var works = []struct {
	name, unit string
	// targets are at 200 workloads and at 2,000.
	targets [2]string
	measure func(*stage) float64
}{
	{"Update that changes no demand, p50, 1 client", " ms", [2]string{"≤ 1.25×", "≤ 1.25×"}, func(s *stage) float64 { return s.update(200, 1) }},
	{"The same, 16 clients", " ms", [2]string{"≤ 1.25×", "≤ 1.25×"}, func(s *stage) float64 { return s.update(500, 16) }},
	{"Create that reserves, p50, 1 client", " ms", [2]string{"≤ 2×", "≤ 3.5×"}, func(s *stage) float64 { times, _ := s.create(80, 1); return median(times) }},
	{"The same, 16 clients, throughput", "/s", [2]string{"≥ 0.5×", "≥ 0.35×"}, func(s *stage) float64 { _, rate := s.create(320, 16); return rate }},
	{"Pod create until ungated, p50", " ms", [2]string{"≤ 2.5×", "≤ 3×"}, func(s *stage) float64 { times, _ := s.start(80, 1); return median(times) }},
	{"Burst of 500 pods until all are ungated", " ms", [2]string{"≤ 4×", "≤ 4×"}, func(s *stage) float64 { _, total := s.start(burstPods, 16); return total }},
}

func BenchmarkLatency(b *testing.B) {
	for size, workloads := range []int{200, 2000} {
		b.Run(strconv.Itoa(workloads), func(b *testing.B) {
			results := newTable(b, fmt.Sprintf("Work, with %d workloads in the budget", workloads), "Floor", "poolbudget", "Ratio", "Target")
			floor, operator := newStage(b, false, workloads), newStage(b, true, workloads)
			for _, work := range works {
				var floors, ours []float64
				for range rounds {
					floors, ours = append(floors, work.measure(floor)), append(ours, work.measure(operator))
				}
				show := func(values []float64) string {
					return fmt.Sprintf("%.4g%s", float64(int(median(values)*10))/10, work.unit)
				}
				results.row(work.name, show(floors), show(ours), ratio(median(ours), median(floors)), work.targets[size])
			}
			harness.Must(b, harness.Equal("admission calls that failed open", operator.apiServerMetric("apiserver_admission_webhook_fail_open_count"), 0))
		})
	}
}

func newStage(b *testing.B, operator bool, workloads int) *stage {
	s := &stage{arm: startArm(b, operator), workloads: workloads}
	s.createBudget("bench")
	s.populate(workloads-1, 3, func(int) string { return "bench" })
	s.large = s.populate(1, burstPods, func(int) string { return "bench" })[0]
	s.settle("bench", workloads)
	return s
}

func (s *stage) update(count, clients int) float64 {
	var list appsv1.DeploymentList
	harness.Must(s.b, s.Client.List(s.b.Context(), &list, client.Limit(clients)))
	const reservationWrites = `apiserver_request_total\{.*resource="configmaps".*verb="(?:PUT|POST)"`
	before := s.apiServerMetric(reservationWrites)
	times, _ := s.each(count, clients, func(ctx context.Context, client, _ int) error {
		owned := &list.Items[client]
		owned.Spec.Template.Spec.Containers[0].Image = s.name("app:v")
		return s.Client.Update(ctx, owned)
	})
	harness.Must(s.b, harness.Equal("writes for updates that change no demand", s.apiServerMetric(reservationWrites)-before, 0))
	return median(times)
}

// create fails on any refusal: all of them fit.
func (s *stage) create(count, clients int) (times []float64, rate float64) {
	passing := map[string]string{"passing": "true"}
	times, rate = s.each(count, clients, func(ctx context.Context, _, _ int) error {
		created := deployment(s.name("created"), "bench", 3)
		created.Labels = passing
		return s.Client.Create(ctx, created)
	})
	harness.Must(s.b, s.Client.DeleteAllOf(s.b.Context(), &appsv1.Deployment{}, client.InNamespace(namespace), client.MatchingLabels(passing)))
	s.settle("bench", s.workloads)
	return times, rate
}

// start creates pods and returns, in milliseconds, how long it took until a watch showed each without a gate, and all.
// One client waits for each pod before it creates the next.
func (s *stage) start(count, clients int) (times []float64, total float64) {
	ungated := s.watchUngated()
	began := time.Now()
	times, _ = s.each(count, clients, func(ctx context.Context, _, _ int) error {
		if err := s.Client.Create(ctx, s.pod(s.large)); err != nil || clients > 1 {
			return err
		}
		return ungated(1)
	})
	if clients > 1 {
		harness.Must(s.b, ungated(count))
	}
	total = milliseconds(time.Since(began))
	harness.Must(s.b, s.Client.DeleteAllOf(s.b.Context(), &corev1.Pod{}, client.InNamespace(namespace)))
	s.settle("bench", s.workloads)
	return times, total
}

// watchUngated returns a function that waits for so many more labelled pods to be without a gate.
func (a *arm) watchUngated() (await func(count int) error) {
	var existing corev1.PodList
	harness.Must(a.b, a.Client.List(a.b.Context(), &existing, client.Limit(1)))
	// The API server ends a watch that falls behind.
	source := toolscache.NewFilteredListWatchFromClient(a.Clientset.CoreV1().RESTClient(), "pods", namespace,
		func(options *metav1.ListOptions) { options.LabelSelector = v1alpha1.BudgetLabel })
	events, err := watchtools.NewRetryWatcherWithContext(a.b.Context(), existing.ResourceVersion, source)
	harness.Must(a.b, err)
	started := make(chan *corev1.Pod, 1<<15)
	go func() {
		defer events.Stop()
		for event := range events.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			if !ok || event.Type == watch.Deleted {
				return
			}
			if !kube.Gated(pod) {
				started <- pod
			}
		}
	}()
	return func(count int) error {
		for range count {
			select {
			case pod := <-started:
				if a.operator && pod.Annotations[v1alpha1.GrantAnnotation] == "" {
					return fmt.Errorf("pod %s started without a grant", pod.Name)
				}
			case <-time.After(harness.Timeout):
				budgets, _ := a.Kubectl("get", "databasebudgets")
				return fmt.Errorf("a pod was not ungated:\n%s%s", harness.Tail(budgets, 5), harness.Tail(a.process.Log(), 10))
			}
		}
		return nil
	}
}
