package leader_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/claimstatus"
	"github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/resize"
	"github.com/poolbudget/poolbudget/internal/wakeup"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func (c *anyCluster) claim(metadata metav1.ObjectMeta) *v1alpha1.PoolClaim {
	metadata.Generation = int64(c.version)
	claim := &v1alpha1.PoolClaim{ObjectMeta: metadata, Spec: v1alpha1.PoolClaimSpec{Budget: anyOf(c.t, leadertest.Orders, leadertest.Orders, "standby"), MaxPods: anyOf[int32](c.t, 0, 3)}}
	selector := anyOf(c.t, "app=api", "app in (api, web)", "app=web,tier", "tier,app notin (web)", "!tier", v1alpha1.BudgetLabel)
	parsed, err := metav1.ParseToLabelSelector(selector)
	if err == nil {
		claim.Spec.Selector = *parsed
		err = yaml.Unmarshal([]byte(anyOf(c.t, c.pool(), c.pool(), c.pool(), "[]")), &claim.Spec.Pools)
	}
	if err != nil {
		c.t.Fatal(err)
	}
	if c.oneIn(8) {
		claim.Spec.Pools, claim.Spec.Pooler = nil, "main"
	}
	return claim
}

func (c *anyCluster) putClaim() { c.putObject(workload.ClaimKind) }

func (c *anyCluster) putClaimable() {
	if len(c.claimable) > 0 && c.oneIn(3) {
		c.DeleteClaimable(c.claimable[0].Namespace, c.claimable[0].UID)
		c.claimable = c.claimable[1:]
		return
	}
	pod := c.pod()
	pod.UID, pod.Spec.SchedulingGates = types.UID("claimable-"+pod.ResourceVersion), nil
	pod.Name, pod.Labels = string(pod.UID), map[string]string{"app": anyOf(c.t, "api", "web"), "tier": "db"}
	c.claimable = append(c.claimable, workload.ReadPod(pod))
	c.PutClaimable(c.claimable[len(c.claimable)-1])
}

// checkClaims holds the cache to what a search of all claims finds, and each claim's status to its own namespace.
func (c *anyCluster) checkClaims() {
	claims := slices.SortedFunc(slices.Values(c.Claims()), cache.OlderClaim)
	first := func(namespace string, labels workload.Labels) *workload.Object {
		if i := slices.IndexFunc(claims, func(claim *workload.Object) bool { return claim.Namespace == namespace && claim.Selects(labels) }); i >= 0 {
			return claims[i]
		}
		return nil
	}
	for _, put := range c.objects {
		if object := c.Object(put.Ref); object != nil && object.Claim == nil {
			if claim := first(object.Namespace, object.Labels); (claim == nil) != (len(object.Claims) == 0) || claim != nil && !claim.Declaration.Equal(object.Declaration) {
				c.t.Fatalf("%s is under %v, and not under %v", object.Ref, object.Claims, claim)
			}
		}
	}
	for _, pod := range c.claimable {
		var want, got *workload.Declaration
		if claim := first(pod.Namespace, pod.Labels); claim != nil {
			want = cmp.Or(claim.Claim.Earlier, claim.Declaration)
		}
		if counted := c.Pod(pod.UID); counted != nil {
			got = counted.Declaration
		}
		if !got.Equal(want) {
			c.t.Fatalf("%s counts as %v, want %v", pod, got, want)
		}
	}
	for _, claim := range claims {
		in := claimstatus.Input{Claim: claim, Budget: func(name string) *claimstatus.Budget {
			if s := c.Leader.Snapshot(name); s != nil {
				return &claimstatus.Budget{Snapshot: s, Review: resize.Preview(s, c.Now)}
			}
			return nil
		}}
		in.Terms, in.Selections = c.TermsOf(claim), claimstatus.ByClaim(c.Selections(claim.Namespace))[claim.Name]
		status := claimstatus.Of(in, &wakeup.Clock{Now: c.Now})
		for _, other := range []string{"shop", "preview", "outside"} {
			if text := fmt.Sprint(status.Conditions, status.Workloads); strings.Contains(text, "PANIC") || other != claim.Namespace && strings.Contains(text, " "+other+"/") && claim.Declaration.Pooler == "" {
				c.t.Fatalf("the status of %s is %.2000s", claim.Ref, text)
			}
		}
		c.isAnAnswer(leadertest.DryRun(c.Cache, claim.AsDeleted(), c.Now))
	}
}
