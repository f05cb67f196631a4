package cache_test

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cache"
	fixture "github.com/poolbudget/poolbudget/internal/leader/leadertest"
	"github.com/poolbudget/poolbudget/internal/workload"
)

var selectors = []string{"app=a", "app=b", "app in (a,b)", "app", "tier=web", "app=a,tier=web", "app=a,!tier"}

func claim(name, selector string) *workload.Object {
	parsed, _ := metav1.ParseToLabelSelector(selector)
	read, _ := workload.ClaimKind.Read(&v1alpha1.PoolClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
		Spec:       v1alpha1.PoolClaimSpec{Budget: fixture.Orders, Selector: *parsed, Pools: []v1alpha1.Pool{{Size: 1}}},
	})
	return read.Object
}

func TestAClaimSelectsWhatHasItsLabelsNow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, labelsOf, version := cache.New(), map[workload.Ref]workload.Labels{}, workload.Version(0)
		name := func(prefix string) string { return fmt.Sprint(prefix, rapid.IntRange(0, 2).Draw(t, prefix)) }
		labels := rapid.SampledFrom([]workload.Labels{"app=a", "app=b", "app=a,tier=web", "tier=web", "other=x"})
		pod := func(prefix string) *workload.Pod {
			name := name(prefix)
			version++
			pod := &workload.Pod{Namespace: "shop", Name: name, UID: types.UID(name), Version: version, Labels: labels.Draw(t, "labels")}
			pod.Owner = workload.Ref{Kind: "Pod", Namespace: "shop", Name: name}
			labelsOf[pod.Owner] = pod.Labels
			return pod
		}
		t.Repeat(map[string]func(*rapid.T){
			"claim":   func(t *rapid.T) { c.Put(claim(name("claim"), rapid.SampledFrom(selectors).Draw(t, "selector"))) },
			"unclaim": func(*rapid.T) { c.Delete(workload.ClaimNamed("shop", name("claim"))) },
			"deploy": func(t *rapid.T) {
				object := fixture.Deployment(name("api"), 1, "size: 1")
				object.Labels = labels.Draw(t, "labels")
				labelsOf[object.Ref] = object.Labels
				c.Put(object)
			},
			"start a labelled pod": func(*rapid.T) {
				labelled := pod("labelled")
				labelled.Declaration = fixture.Declare("size: 1")
				c.PutPod(labelled)
			},
			"start another": func(*rapid.T) {
				other := pod("other")
				other.Unlabelled = true
				c.PutClaimable(other)
			},
			"delete": func(*rapid.T) {
				deployment, labelled, other := fixture.Deployment(name("api"), 1).Ref, pod("labelled"), pod("other")
				c.Delete(deployment)
				c.DeletePod(labelled.UID)
				c.DeleteClaimable("shop", other.UID)
				for _, ref := range []workload.Ref{deployment, labelled.Owner, other.Owner} {
					delete(labelsOf, ref)
				}
			},
			"": func(t *rapid.T) {
				for _, selector := range selectors {
					asked, want := claim("asked", selector), []workload.Ref{}
					for ref, labels := range labelsOf {
						if asked.Selects(labels) {
							want = append(want, ref)
						}
					}
					got, pods := c.SelectedBy(asked)
					for _, pod := range pods {
						got = append(got, pod.Owner)
					}
					slices.SortFunc(got, workload.Ref.Compare)
					if slices.SortFunc(want, workload.Ref.Compare); !slices.Equal(got, want) {
						t.Fatalf("%s selects %v, want %v", selector, got, want)
					}
				}
			},
		})
	})
}

func TestAForkAndItsCacheDoNotSeeEachOthersClaims(t *testing.T) {
	c, tried := cache.New(), claim("tried", "app=a")
	c.Put(claim("first", "app=a"))
	fork := c.Fork(tried)
	c.Put(claim("later", "app=a"))
	fork.Put(tried)
	names := func(of *cache.Cache) (names []string) {
		for _, found := range of.ClaimsOf("shop", "app=a") {
			names = append(names, found.Name)
		}
		return names
	}
	fixture.Equal(t, names(c), []string{"first", "later"})
	fixture.Equal(t, names(fork), []string{"first", "tried"})
}
