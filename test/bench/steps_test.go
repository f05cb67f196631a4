package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/company"
	"github.com/poolbudget/poolbudget/test/harness/node"
)

// BenchmarkCompanySteps applies the company as one release, and takes the storefront up in steps.
func BenchmarkCompanySteps(b *testing.B) {
	cluster, err := node.Connect()
	harness.Must(b, err)
	harness.Must(b, cluster.InstallChart())
	results := newTable(b, "Sizing", "Pods may open, at usual load", "A step of 4 pods: until scheduled", "Until ready", "To no operator")
	var without float64
	arm := func(sizing string, policy v1alpha1.AutoscalingPolicy) {
		b.Run(sizing, func(b *testing.B) {
			c, held := company.Start(b, cluster, company.Options{Autoscaling: policy, Lazy: true, AllAtOnce: true}), ""
			if policy != "" {
				pods := c.Kubectl("get", "pods", "--all-namespaces", "--output=jsonpath={..annotations.poolbudget\\.io/grant}")
				held = fmt.Sprintf("%d of %d", grantedIn(pods, c.Name), company.Capacity)
			}
			var scheduled, ready []float64
			for range 6 {
				for _, replicas := range []int{7, 11} {
					first, second := step(c, replicas)
					scheduled, ready = append(scheduled, first), append(ready, second)
				}
				c.Calm()
			}
			// The kubelet looks once a second, so the mean says more than the median.
			var total float64
			for _, took := range ready {
				total += took
			}
			without = cmp.Or(without, total)
			results.row(sizing, held, fmt.Sprintf("%.0f ms", median(scheduled)), fmt.Sprintf("%.0f ms", total/float64(len(ready))), ratio(total, without))
			c.Kubectl("delete", "hpa,deployments", "--all")
			c.Kubectl("delete", "pods", "--all", "--grace-period=1")
		})
	}
	arm("No operator", "")
	arm("Shared", v1alpha1.AutoscalingShared)
}

// grantedIn adds up the server's connections in a series of grants.
func grantedIn(grants, budget string) (total int) {
	for decoder := json.NewDecoder(strings.NewReader(grants)); ; {
		var grant v1alpha1.Grant
		if decoder.Decode(&grant) != nil {
			return total
		}
		total += grant.Connections[budget]
	}
}

// step sends the HPA's step itself, so that the HPA's period is not in the times, which are in milliseconds.
func step(c *company.Company, replicas int) (scheduled, ready float64) {
	storefront, began := company.Services[0], time.Now()
	storefront.MaxReplicas = replicas
	c.Spike(storefront)
	_, err := c.Scale(storefront.Name, replicas)
	harness.Must(c.T, err)
	await := func(reached func(corev1.Pod) bool) float64 {
		harness.Must(c.T, wait.PollUntilContextTimeout(c.T.Context(), 20*time.Millisecond, harness.Timeout, true, func(context.Context) (bool, error) {
			pods := c.Pods(storefront.Name)
			return len(pods) == replicas && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !reached(pod) }), nil
		}))
		return milliseconds(time.Since(began))
	}
	return await(func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" }),
		await(func(pod corev1.Pod) bool {
			return len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready
		})
}
