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

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	results := newTable(b, "Sizing", "Pods may open, at usual load", "A step of 4 pods, until they are ready", "To no operator")
	var without time.Duration
	arm := func(sizing string, policy v1alpha1.AutoscalingPolicy) {
		b.Run(sizing, func(b *testing.B) {
			c, held := company.Start(b, cluster, company.Options{Autoscaling: policy, Lazy: true, AllAtOnce: true}), ""
			if policy != "" {
				pods := c.Kubectl("get", "pods", "--all-namespaces", "--output=jsonpath={..annotations.poolbudget\\.io/grant}")
				held = fmt.Sprintf("%d of %d", grantedIn(pods, c.Name), company.Capacity)
			}
			var steps []time.Duration
			for range 4 {
				steps = append(steps, step(c, 7), step(c, 11))
				c.Calm()
			}
			slices.Sort(steps)
			took := steps[len(steps)/2]
			without = cmp.Or(without, took)
			results.row(sizing, held, fmt.Sprintf("%.2f s", took.Seconds()), ratio(took.Seconds(), without.Seconds()))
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

// step sends the HPA's step itself, so that the HPA's period is not in the time.
func step(c *company.Company, replicas int) time.Duration {
	storefront, began := company.Services[0], time.Now()
	storefront.MaxReplicas = replicas
	c.Spike(storefront)
	_, err := c.Scale(storefront.Name, replicas)
	harness.Must(c.T, err)
	harness.Must(c.T, wait.PollUntilContextTimeout(c.T.Context(), 20*time.Millisecond, harness.Timeout, false, func(ctx context.Context) (bool, error) {
		var deployment appsv1.Deployment
		err := c.Client.Get(ctx, client.ObjectKey{Name: storefront.Name}, &deployment)
		return int(deployment.Status.ReadyReplicas) == replicas, err
	}))
	return time.Since(began)
}
