package e2e

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/company"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// Every pool opens all that it may, and every role is limited, so any grant too many is a refusal.
func TestACompanySharesItsServerThroughASpike(t *testing.T) {
	t.Parallel()
	c := company.Start(t, cluster, company.Options{Autoscaling: v1alpha1.AutoscalingShared})
	autoscaled, storefront, checkout := company.Autoscaled(), company.Services[0], company.Services[1]
	c.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	usual := c.WaitBudget(func(b *v1alpha1.DatabaseBudget) error {
		return harness.Equal(fmt.Sprint(b.Status.Held, " held is 45% of the capacity"), b.Status.Held*100 >= 45*company.Capacity, true)
	}).Status.Held
	history, before := c.Follow(), c.Events()

	t.Log("The pooler's user spikes alone, and reaches its max in both pods. That is given back when others need it.")
	var loads []*pgtest.Load
	for _, pod := range c.Pods(company.Pooler) {
		loads = append(loads, c.DB.StartLoad(t, kube.PoolerURL(pod, "reports"), 25, 200*time.Millisecond))
	}
	harness.Eventually(t, func() error { return harness.Equal("connections of reports", c.DB.Connections("reports"), 2*20) })

	t.Logf("At usual load, pods may open %d. The storefront spikes alone, and then two more do.", usual)
	spike(c, storefront)
	kube.AtMost(t, "13, to the storefront's replicas", 13, c.Replicas(storefront))
	spike(c, autoscaled[1:3]...)
	for _, service := range autoscaled[1:3] {
		kube.AtMost(t, "one more than usual, to the replicas of "+service.Name, service.Replicas+1, c.Replicas(service))
	}

	for _, load := range loads {
		load.Finish()
	}

	t.Log("All spike at once.")
	spike(c, autoscaled...)
	for _, service := range company.Services {
		t.Log(service.Name, c.Replicas(service))
		kube.AtMost(t, "the guaranteed replicas, to those of "+service.Name, service.Replicas, c.Replicas(service))
	}
	for _, event := range c.Events() {
		if slices.Contains(before, event) || strings.Contains(event, "has borrowed the room") {
			continue
		}
		if reason, _, _ := strings.Cut(event, " "); slices.Contains([]string{"WaitingForConnections", "WaitingForRoom", "OverBudget", "Overdraft", "Resized"}, reason) {
			t.Errorf("a pod was held back: %s", event)
		}
	}
	harness.Must(t, errors.Join(history.NoEvictions(), c.IsReady()))
	harness.Eventually(t, func() error {
		message := c.WaitCondition(v1alpha1.ConditionScalingLimited, metav1.ConditionTrue).Message
		return harness.Equal("workloads that are held, in "+message, strings.Count(message, " is held at "), 5)
	})
	explained, err := harness.Output(exec.Command(harness.Path("bin/kubectl-poolbudget"), "explain", "deployment/storefront", "--namespace", c.Name))
	harness.Must(t, err)
	kube.Says(t, strings.Join(strings.Fields(explained), " "), "held: Deployment "+c.Name+"/storefront cannot scale", "3 are guaranteed")

	t.Log("A hotfix rolls out, and its pods are evicted as a node drain would, under a disruption budget.")
	replicas := c.Replicas(storefront)
	c.Apply(kube.DisruptionBudget(storefront.Name, "maxUnavailable: 25%"))
	c.Restart(storefront.Name)
	c.WaitRollout(storefront.Name)
	for _, pod := range c.Pods(storefront.Name) {
		harness.Eventually(t, func() error {
			return client.IgnoreNotFound(cluster.Clientset.CoreV1().Pods(c.Name).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}))
		})
	}
	c.WaitRollout(storefront.Name)
	kube.AtMost(t, "the replicas before, to those after", replicas, c.Replicas(storefront))

	t.Log("A new service is admitted, and runs once the spike has ended. The room then goes to whoever asks.")
	c.Apply(c.Scope.Deployment(kube.App{Name: "newcomer", Replicas: 2, Pools: kube.Pool(2, 2), URL: c.DB.URL(pgtest.App)}))
	c.Calm()
	c.WaitRollout("newcomer")
	c.WaitCondition(v1alpha1.ConditionScalingLimited, metav1.ConditionFalse)
	c.Spike(checkout)
	harness.Eventually(t, func() error {
		return errors.Join(harness.Equal("checkout has over 8 replicas", c.Replicas(checkout) > 8, true), c.RolledOut(checkout.Name))
	})

	harness.Must(t, harness.Equal("refusals", c.DB.Refusals(), 0))
	kube.AtMost(t, "connections granted at once, the previews' aside", history.Extremes().MostGranted, company.Capacity)
}

// spike waits until each service runs at its maximum, or at what there is room for while its HPA says why.
func spike(c *company.Company, services ...company.Service) {
	c.T.Helper()
	c.Spike(services...)
	for _, service := range services {
		harness.Eventually(c.T, func() error {
			var hpa autoscalingv2.HorizontalPodAutoscaler
			harness.Must(c.T, c.Client.Get(c.T.Context(), client.ObjectKey{Name: service.Name}, &hpa))
			held := slices.ContainsFunc(hpa.Status.Conditions, func(condition autoscalingv2.HorizontalPodAutoscalerCondition) bool {
				return condition.Reason == "FailedUpdateScale" && strings.Contains(condition.Message, "each pod above its")
			})
			return errors.Join(harness.Equal(service.Name+" is held or at its maximum", held || c.Replicas(service) == service.MaxReplicas, true), c.RolledOut(service.Name))
		})
	}
}
